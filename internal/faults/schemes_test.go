package faults

import (
	"context"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/redisid"
)

// A scheme is one way to get IDs. Each client process draws from several.
type scheme struct {
	name   string
	batch  int  // IDs in one draw
	bulk   bool // the long pass draws far more
	strict bool // its IDs rise across processes too

	create func(*testing.T, *testdb.DB)
	open   func(context.Context, *process) (allot.Generator, error)
	// reserved returns the highest ID that db knows may have been issued. A scheme
	// with no such number has writes, which counts its commits on db.
	reserved, writes func(*testing.T, *testdb.DB) int64
	// check, if set, holds the history to more than uniqueness.
	check func(*testing.T, *History)
}

var (
	// Default settings hold minutes of traffic, so they seldom reserve.
	buffered = segments(allocator.Tag{Name: "buffered"}, 100, true)
	// A fixed step reserves in every draw, so that faults strike reservations.
	fixed = segments(allocator.Tag{Name: "fixed", Step: 10, MaxStep: 10}, 30, false)
	// A declared rate makes the ceiling a proof.
	rated = segments(allocator.Tag{Name: "rated", MaxStep: 50_000, MaxRate: 1_000_000}, 100, false)

	ordered = dispenser("ordered", func(_ context.Context, p *process) (allot.Generator, error) {
		return p.allocator.Ordered("ordered"), nil
	})
	tickets = dispenser(autoinc.Tag, func(ctx context.Context, p *process) (allot.Generator, error) {
		return autoinc.New(ctx, p.allocator, autoinc.Config{})
	})
	viaRedis = dispenser("redis", func(_ context.Context, p *process) (allot.Generator, error) {
		return redisid.New(p.allocator, redis.NewClient(&redis.Options{Addr: p.redis}), redisid.Config{}).Sequence("redis"), nil
	})

	allSchemes = []*scheme{buffered, fixed, rated, ordered, tickets, viaRedis, snowflakes, serials}
)

// withControl returns every scheme and the control.
func withControl() []*scheme { return append(slices.Clone(allSchemes), control) }

func segments(tag allocator.Tag, batch int, bulk bool) *scheme {
	s := onTag(tag, batch, func(_ context.Context, p *process) (allot.Generator, error) {
		return p.allocator.Sequence(tag.Name), nil
	})
	s.bulk = bulk
	return s
}

// dispenser describes a scheme whose processes share one range. The range is kept
// small, so that faults strike its renewals.
func dispenser(name string, open func(context.Context, *process) (allot.Generator, error)) *scheme {
	s := onTag(allocator.Tag{Name: name, Step: 20, MaxStep: 20}, 6, open)
	s.strict = true
	return s
}

// onTag describes a scheme whose IDs are first reserved in a tag's row.
func onTag(tag allocator.Tag, batch int, open func(context.Context, *process) (allot.Generator, error)) *scheme {
	return &scheme{
		name: tag.Name, batch: batch, open: open,
		create: func(t *testing.T, db *testdb.DB) {
			a := openAllocator(t, db)
			must(t, a.CreateTag(t.Context(), tag))
			must(t, a.Close())
		},
		reserved: func(t *testing.T, db *testdb.DB) int64 {
			return db.Int(t, "SELECT max_id FROM id_generator WHERE biz_tag = ?", tag.Name)
		},
	}
}

// count is the size of one draw.
func (s *scheme) count() int {
	if s.bulk {
		return s.batch * byPass(1, 100)
	}
	return s.batch
}

func openAllocator(t *testing.T, db *testdb.DB) *allocator.Allocator {
	t.Helper()
	a, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{})
	must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}
