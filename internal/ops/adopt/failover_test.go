package adopt_test

import (
	"math"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/testdb"
)

func TestAFailoverAtAnyStageKeepsTheTagOnItsSideAndInsideTheColumn(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, "CREATE TABLE orders (id "+f.pick("INT AUTO_INCREMENT", "SERIAL")+" PRIMARY KEY, n INT)")
		for _, step := range []func(...adopt.Request) adopt.Status{f.begin, f.finish, f.undo, f.begin} {
			s := step(orders)
			before := f.row("orders").JumpedAt
			f.PretendFailover(t)
			id := f.next("orders")
			wantBelow := s.Stage == adopt.Undone || (s.Stage == adopt.Begun && f.store.Dialect.IsMySQL())
			if f.row("orders").JumpedAt == before || id > math.MaxInt32 || (id < s.Fence) != wantBelow {
				t.Errorf("%s, with the fence at %d, a failover took the tag from %d to %d", s.Stage, s.Fence, s.Allot.Counter, id)
			}
			f.MustExec(t, "INSERT INTO orders (id) VALUES (?)", id)
			f.PretendFailover(t) // the next step finds this jump still due
		}
	}, oneOfEachFamily...)
}

func TestTheFenceDoesNotThrottleABusyTable(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		// The first reservation empties the budget. At the default rate for a limit of 100
		// million, the second would then wait 100 s, which is past the store's timeout.
		reserve := func(s adopt.Status) {
			for _, n := range []int64{min(f.row("orders").Available(), 1e6), 10_000} {
				seg, err := f.store.Reserve(t.Context(), "orders", counter.Request{Want: n, Need: n, Exact: true})
				if err != nil || seg.Len() != n {
					t.Fatalf("%s: got %d of %d IDs (%v)", s.Stage, seg.Len(), n, err)
				}
			}
		}
		reserve(f.begin(orders))
		reserve(f.undo(orders))
		f.begin(orders)
		reserve(f.finish(orders))
		if row := f.row("orders"); row.MaxRate != 0 || row.Limit != 0 {
			t.Errorf("after the move the tag has %+v", row.Settings)
		}

		f.create("items")
		expect.NoError(t, f.allocator().CreateTag(t.Context(), allocator.Tag{Name: "items", MaxRate: 10_000}))
		for _, step := range []func(...adopt.Request) adopt.Status{f.begin, f.finish, f.undo} {
			if s := step(adopt.Request{Table: "items"}); f.row("items").MaxRate != 10_000 {
				t.Errorf("%s, the operator's max rate became %d", s.Stage, f.row("items").MaxRate)
			}
		}
	}, oneOfEachFamily...)
}

func TestANarrowTableJustAfterAFailoverNeedsATagThatIsKnownToBeNew(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, "CREATE TABLE orders (id "+f.pick("SMALLINT AUTO_INCREMENT", "SMALLSERIAL")+" PRIMARY KEY)")
		f.PretendFailover(t)
		expect.Error(t, beginStep(t, orders)(f.mover()), allot.ErrUnsafe, "allot tag create --never-used")
		expect.NoError(t, f.allocator().CreateTag(t.Context(), allocator.Tag{Name: "orders", NeverUsed: true}))
		f.begin(orders)
		f.finish(orders)
		f.MustExec(t, "INSERT INTO orders VALUES (?)", f.next("orders"))
		if limit := f.row("orders").Limit; limit != math.MaxInt16 {
			t.Errorf("the limit is %d", limit)
		}
	}, oneOfEachFamily...)
}

func TestARetiredTagIsRefused(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		a := f.allocator()
		expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "orders"}))
		expect.NoError(t, a.RetireTag(t.Context(), "orders"))
		expect.Error(t, beginStep(t, orders)(f.mover()), allot.ErrInvalid, "is retired")
	}, testdb.Postgres)
}

func TestAutoIncrementIsNotFencedOutsideRegionZero(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		expect.NoError(t, f.allocator().SetRegion(t.Context(), allocator.Region{Number: 1, FirstWorker: 32, LastWorker: 63}))
		expect.Error(t, beginStep(t, orders)(f.mover()), allot.ErrInvalid, "in region 0")
		if n := f.Int(t, "SELECT COUNT(*) FROM allot_adoptions"); n != 0 {
			t.Errorf("the refusal left %d records", n)
		}
	}, testdb.MariaDB)
}

func TestUndoKeepsTheNativeCounterInsideTheRegion(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		const regionEnd = 3 << 48
		f.create("orders")
		expect.NoError(t, f.allocator().SetRegion(t.Context(), allocator.Region{Number: 2, FirstWorker: 64, LastWorker: 95}))
		f.begin(orders)
		f.undo(orders)
		if id := f.Int(t, "INSERT INTO orders (n) VALUES (1) RETURNING id"); id <= f.row("orders").Highest() || id > regionEnd {
			t.Errorf("the sequence gives %d; want an ID after the tag's and up to %d", id, int64(regionEnd))
		}
	}, testdb.Postgres)
}
