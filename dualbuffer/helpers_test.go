package dualbuffer_test

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A slowSource reserves at once, and then delays its reply.
type slowSource struct {
	*allottest.Source
	delay time.Duration
	calls atomic.Int64
}

func (s *slowSource) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	s.calls.Add(1)
	seg, err := s.Source.Reserve(ctx, tag, want)
	select {
	case <-time.After(s.delay):
		return seg, err
	case <-ctx.Done():
		return allot.Segment{}, ctx.Err()
	}
}

// setUp returns a pool over a source that has the tag "t".
func setUp(t *testing.T, tag allottest.Tag, delay time.Duration) (*dualbuffer.Pool, *slowSource) {
	tag.Name = "t"
	src := &slowSource{Source: allottest.NewSource(tag), delay: delay}
	return newPool(t, src, dualbuffer.Config{}), src
}

func newPool(t *testing.T, src allot.Source, cfg dualbuffer.Config) *dualbuffer.Pool {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	pool, err := dualbuffer.New(src, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// takeIDs takes n IDs of "t" one by one, and returns the last.
func takeIDs(t *testing.T, pool *dualbuffer.Pool, n int) int64 {
	t.Helper()
	var last int64
	for range n {
		id, err := pool.Next(t.Context(), "t")
		if err != nil || id <= last {
			t.Fatalf("got %d, %v after %d", id, err, last)
		}
		last = id
	}
	return last
}
