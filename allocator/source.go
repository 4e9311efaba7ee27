package allocator

import (
	"context"
	"sync"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/counter"
)

// source gives the pool its segments from the store. With each reservation it reports
// how many IDs the pool has issued, for the advice of "allot tune".
type source struct {
	allocator *Allocator // for TagOf
	store     *counter.Store
	pool      *dualbuffer.Pool

	mu       sync.Mutex
	reported map[string]int64 // each tag's issued count as of its last reservation
}

func (s *source) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	stats := s.pool.TagStats(tag)
	seg, err := s.store.Reserve(ctx, tag, counter.Request{
		Want: want, Need: stats.Needed, Preload: stats.Needed == 0, Start: stats.Reservations == 0, Issued: s.unreported(stats),
	})
	if err == nil && stats.Issued > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reported[tag] = stats.Issued
	}
	return seg, err
}

func (s *source) ReserveMany(ctx context.Context, tags []string) (map[string]allot.Segment, error) {
	return s.store.ReserveMany(ctx, tags)
}

func (s *source) ReleaseMany(ctx context.Context, tails []dualbuffer.Tail) (int, error) {
	reports := make([]counter.Tail, len(tails))
	for i, tail := range tails {
		reports[i] = counter.Tail{Tag: tail.Tag, Unused: tail.Unused, Issued: s.unreported(s.pool.TagStats(tail.Tag))}
	}
	return s.store.HandBack(ctx, reports...)
}

func (s *source) unreported(stats dualbuffer.Stats) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return stats.Issued - s.reported[stats.Tag]
}
