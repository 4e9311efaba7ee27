package faults

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/redisid"
)

// A scheme is one way to get IDs. Each client process uses several.
type scheme struct {
	name        string
	requestSize int  // IDs in one request
	bulk        bool // the long pass asks for 100 times as many
	strict      bool // its IDs rise across processes too

	// tag, if it has a name, is created before any client starts.
	tag  allocator.Tag
	open func(context.Context, *process) (allot.Generator, error)
	// reserved returns the highest ID that is reserved in db. A scheme that has no such
	// number sets writes instead, which counts its commits on db.
	reserved, writes func(*testing.T, *testdb.DB) int64
	// check, if set, tests the history for more than uniqueness.
	check func(*testing.T, *History)
}

var (
	// Default settings hold minutes of traffic, so they seldom reserve.
	buffered = segments(allocator.Tag{Name: "buffered"}, 100, true)
	// A fixed step reserves during every request, so that faults hit reservations.
	fixed = segments(allocator.Tag{Name: "fixed", Step: 10, MaxStep: 10}, 30, false)
	// A declared rate replaces the default budget.
	rated = segments(allocator.Tag{Name: "rated", MaxStep: 50_000, MaxRate: 1_000_000}, 100, false)

	ordered = sharedRange("ordered", func(_ context.Context, p *process) (allot.Generator, error) {
		return p.allocator.Ordered("ordered"), nil
	})
	tickets = sharedRange(autoinc.Tag, func(ctx context.Context, p *process) (allot.Generator, error) {
		return autoinc.New(ctx, p.allocator, autoinc.Config{})
	})
	viaRedis = sharedRange("redis", func(_ context.Context, p *process) (allot.Generator, error) {
		return redisid.New(p.allocator, redis.NewClient(&redis.Options{Addr: p.redis}), redisid.Config{}).Sequence("redis"), nil
	})

	allSchemes = []*scheme{buffered, fixed, rated, ordered, tickets, viaRedis, snowflakes, serials}
)

// These serve a scenario or two each.
var (
	quiet = segments(allocator.Tag{Name: "quiet"}, 100, false)
	// Its budget is a burst of 600,000 IDs, and 1,000 a second after that.
	slow = segments(allocator.Tag{Name: "slow", MaxRate: 1000}, 20, false)
	// It feeds an INT column. After a jump its budget allows 107 IDs a second.
	narrow = segments(allocator.Tag{Name: "narrow", Step: 10, MaxStep: 10, Limit: math.MaxInt32}, 4, false)

	// The client creates these tags, as an app does at each start.
	ensured = createdByClient(onTag(allocator.Tag{Name: "ensured"}, 100, func(ctx context.Context, p *process) (allot.Generator, error) {
		return p.allocator.Sequence("ensured"), p.allocator.EnsureTag(ctx, allocator.Tag{Name: "ensured"})
	}))
	ensuredTickets = createdByClient(tickets)
)

// schemeNamed is how a client process finds the scheme of a request.
func schemeNamed(name string) *scheme {
	all := append(withControl(), quiet, slow, narrow, ensured, regionalSerials)
	return all[slices.IndexFunc(all, func(s *scheme) bool { return s.name == name })]
}

func createdByClient(s *scheme) *scheme {
	lazy := *s
	lazy.tag = allocator.Tag{}
	return &lazy
}

// withControl returns every scheme and the control.
func withControl() []*scheme { return append(slices.Clone(allSchemes), control) }

func segments(tag allocator.Tag, requestSize int, bulk bool) *scheme {
	s := onTag(tag, requestSize, func(_ context.Context, p *process) (allot.Generator, error) {
		return p.allocator.Sequence(tag.Name), nil
	})
	s.bulk = bulk
	return s
}

// sharedRange describes a scheme whose processes share one range. The range is kept
// small, so that faults hit its renewals.
func sharedRange(name string, open func(context.Context, *process) (allot.Generator, error)) *scheme {
	s := onTag(allocator.Tag{Name: name, Step: 20, MaxStep: 20}, 6, open)
	s.strict = true
	return s
}

// onTag describes a scheme whose IDs are first reserved in a tag's row.
func onTag(tag allocator.Tag, requestSize int, open func(context.Context, *process) (allot.Generator, error)) *scheme {
	return &scheme{
		name: tag.Name, requestSize: requestSize, tag: tag, open: open,
		reserved: func(t *testing.T, db *testdb.DB) int64 {
			return db.Int(t, "SELECT COALESCE(MAX(max_id), 0) FROM id_generator WHERE biz_tag = ?", tag.Name)
		},
	}
}

// count is the number of IDs in one request.
func (s *scheme) count() int {
	if s.bulk {
		return s.requestSize * byPass(1, 100)
	}
	return s.requestSize
}

// withAllocator runs one operator's command, on an allocator that is closed at
// once, so that it cannot notice a later fault.
func withAllocator(t *testing.T, db *testdb.DB, command func(*allocator.Allocator, context.Context) error) {
	t.Helper()
	a := openAllocator(t, db)
	expect.NoError(t, command(a, t.Context()))
	expect.NoError(t, a.Close())
}

func openAllocator(t *testing.T, db *testdb.DB) *allocator.Allocator {
	t.Helper()
	a, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}
