package faults

import (
	"context"
	"slices"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/testdb"
)

// A scheme is one way to get IDs. Each client process draws from several.
type scheme struct {
	name  string
	batch int           // IDs in one draw
	bulk  bool          // the long pass draws far more
	kinds []testdb.Kind // where it works; nil means everywhere

	create func(*testing.T, *testdb.DB)
	open   func(context.Context, *process) (allot.Generator, error)
	// reserved returns the highest ID that db knows may have been issued.
	reserved func(*testing.T, *testdb.DB) int64
}

var (
	// Default settings hold minutes of traffic, so they seldom reserve.
	buffered = segments(allocator.Tag{Name: "buffered"}, 2000, true)
	// A fixed step reserves in every draw, so that faults strike reservations.
	fixed = segments(allocator.Tag{Name: "fixed", Step: 10, MaxStep: 10}, 30, false)
	// A declared rate makes the ceiling a proof.
	rated = segments(allocator.Tag{Name: "rated", MaxStep: 50_000, MaxRate: 1_000_000}, 2000, false)

	allSchemes = []*scheme{buffered, fixed, rated}
)

// schemesOn returns every scheme that works on k, and more.
func schemesOn(k testdb.Kind, more ...*scheme) []*scheme {
	return append(slices.DeleteFunc(slices.Clone(allSchemes), func(s *scheme) bool {
		return s.kinds != nil && !slices.Contains(s.kinds, k)
	}), more...)
}

func segments(tag allocator.Tag, batch int, bulk bool) *scheme {
	s := onTag(tag, batch, func(_ context.Context, p *process) (allot.Generator, error) {
		return p.allocator.Sequence(tag.Name), nil
	})
	s.bulk = bulk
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
		return s.batch * byPass(1, 25)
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
