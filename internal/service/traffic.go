package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
)

// maxTrafficEntries bounds the memory of the traffic counts, to about 2 MB.
const maxTrafficEntries = 10_000

// Traffic is what a server has issued in one scheme for one tag, over both protocols.
type Traffic struct {
	Scheme Scheme

	// Tag is empty for tickets, Snowflake IDs and UUIDs. For the other schemes, the
	// entry with an empty Tag sums the tags that came after the first 10,000 entries.
	Tag string

	Issued int64 // since the server started

	// Err is the error of the latest request, and FailedAt its time. Both are zero if
	// that request succeeded.
	Err      error
	FailedAt time.Time
}

// Traffic returns the counts, sorted by tag and then by scheme. It leaves out the
// scheme [Segment], which Allocator.Stats counts already.
func (s *Service) Traffic() []Traffic {
	s.traffic.mu.RLock()
	all := make([]Traffic, 0, len(s.traffic.entries))
	for key, entry := range s.traffic.entries {
		t := Traffic{Scheme: key.scheme, Tag: key.tag, Issued: entry.issued.Load()}
		if failure := entry.failure.Load(); failure != nil {
			t.Err, t.FailedAt = failure.err, failure.at
		}
		all = append(all, t)
	}
	s.traffic.mu.RUnlock()
	slices.SortFunc(all, func(a, b Traffic) int { return cmp.Or(cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Scheme, b.Scheme)) })
	return all
}

// trafficCounts counts IDs by scheme and tag. The zero value is ready.
type trafficCounts struct {
	mu      sync.RWMutex // guards the map, but not its entries
	entries map[trafficKey]*trafficEntry
}

type trafficKey struct {
	scheme Scheme
	tag    string
}

type trafficEntry struct {
	issued  atomic.Int64
	failure atomic.Pointer[failedRequest]
}

type failedRequest struct {
	err error
	at  time.Time
}

// record counts a request for n IDs, which ended with err.
func (t *trafficCounts) record(key trafficKey, n int, err error) {
	if errors.Is(err, context.Canceled) {
		return // the caller went away, which says nothing about the tag
	}
	t.mu.RLock()
	entry := t.entries[key]
	t.mu.RUnlock()
	if entry == nil {
		// Other errors do not prove that the tag exists. In an outage any name gets
		// one, and callers could fill the map with names.
		if err != nil && !errors.Is(err, allot.ErrExhausted) && key.scheme.HasTags() {
			return
		}
		entry = t.add(key)
	}
	if err != nil {
		entry.failure.Store(&failedRequest{err, time.Now()})
		return
	}
	entry.issued.Add(int64(n))
	if entry.failure.Load() != nil {
		entry.failure.Store(nil)
	}
}

func (t *trafficCounts) add(key trafficKey) *trafficEntry {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = map[trafficKey]*trafficEntry{}
	}
	if t.entries[key] == nil && len(t.entries) >= maxTrafficEntries {
		key.tag = ""
	}
	if t.entries[key] == nil {
		key.tag = strings.Clone(key.tag) // or it would keep the whole request line in memory
		t.entries[key] = new(trafficEntry)
	}
	return t.entries[key]
}

// countedGenerator adds what a generator issues to the traffic counts.
type countedGenerator struct {
	generator allot.Generator
	traffic   *trafficCounts
	key       trafficKey
}

func (g *countedGenerator) Next(ctx context.Context) (int64, error) {
	id, err := g.generator.Next(ctx)
	g.traffic.record(g.key, 1, err)
	return id, err
}

func (g *countedGenerator) Fill(ctx context.Context, ids []int64) error {
	err := g.generator.Fill(ctx, ids)
	g.traffic.record(g.key, len(ids), err)
	return err
}
