package allocator_test

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestACallerWhoOutrunsTheBudgetWaitsAndThenHearsOfMaxRate(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "slow", MaxRate: 100}))
		for name, gen := range map[string]allot.Generator{"segments": a.Sequence("slow"), "ordered": a.Ordered("slow")} {
			err := gen.Fill(t.Context(), make([]int64, 100_000))
			expect.Error(t, err, allot.ErrOverBudget, "--max-rate", "100 IDs a second")
			expect.Error(t, err, allot.ErrUnavailable)
			if err := gen.Fill(t.Context(), make([]int64, 20)); err != nil {
				t.Fatalf("%s: a small call did not wait for the refill: %v", name, err)
			}
		}
		info, err := a.Tag(t.Context(), "slow")
		expect.NoError(t, err)
		expect.Equal(t, "about ten minutes of the rate were reserved", info.MaxID > 49_000 && info.MaxID < 66_000, true)
	})
}

func TestAnInt32TagSurvivesAHundredPromptFailovers(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "int", Limit: math.MaxInt32}))
		var last int64
		for range 100 {
			db.PretendFailover(t)
			id, err := a.Ordered("int").Next(t.Context())
			expect.NoError(t, err)
			expect.Equal(t, "rises", id > last, true)
			last = id
		}
		expect.Equal(t, "failovers", a.Stats().Failovers, 100)
		expect.Equal(t, "under half of the range is gone", last < math.MaxInt32/2, true)
	}, testdb.MariaDB, testdb.Postgres, testdb.SQLite)
}

func TestFiftyColdProcessesShareAnEmptyBucketWithNoError(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		expect.NoError(t, a.SetTag(t.Context(), "t", allocator.TagChange{Step: new(int64(1000)), MaxStep: new(int64(0)), MaxRate: new(int64(1000))}))
		db.PretendFailover(t)
		takeConcurrently(t, 5, many(50, func() *allocator.Allocator { return open(t, db) })...)
	}, testdb.MariaDB, testdb.Postgres)
}

func TestAnOrderedFillThatIsCancelledStopsTakingIDs(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := openWith(t, db, db.DSN, allocator.Config{Timeout: 10 * time.Minute, Logger: quiet.Logger})
		expect.NoError(t, a.SetTag(t.Context(), "t", allocator.TagChange{MaxRate: new(int64(100))}))
		ctx, cancel := context.WithCancel(t.Context())
		var (
			filling sync.WaitGroup
			err     error
		)
		filling.Go(func() { err = a.Ordered("t").Fill(ctx, make([]int64, 1e6)) })
		expect.Eventually(t, "the budget runs out", func() bool { return maxID(t, db) > 49_000 })
		cancel()
		filling.Wait()
		expect.Error(t, err, context.Canceled)
		expect.Error(t, err, allot.ErrUnavailable)

		// The abandoned call would have waited for a minute.
		ctx, cancel = context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		id, err := a.Ordered("t").Next(ctx)
		expect.NoError(t, err)
		expect.Equal(t, "the next ID", id, 3*16384+1)
	})
}

func TestATagThatIsCreatedSoonAfterAFailoverStartsPastALostOne(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.PretendFailover(t)
		a := open(t, db)
		expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "lost"}))
		expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "new", NeverUsed: true}))
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) VALUES ('by hand', 0)")
		expect.Equal(t, "a tag that may be lost starts high", next(t, a, "lost") > 9.8e9 && next(t, a, "by hand") > 9.8e9, true)
		expect.Equal(t, "a new tag's first ID", next(t, a, "new"), 1)
		expect.NoError(t, a.Close())

		overADay := (25 * time.Hour).Milliseconds()
		db.MustExec(t, "UPDATE allot_failovers SET from_ms = from_ms - ?, to_ms = to_ms - ?", overADay, overADay)
		db.MustExec(t, "UPDATE allot_history SET failover_ms = failover_ms - ?", overADay)
		a = open(t, db)
		expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "later"}))
		expect.Equal(t, "the first ID of a tag from a day later", next(t, a, "later"), 1)
	})
}

func TestASealedDatabaseServesBuffersAndTakesTailsBackButReservesNothing(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		app, operator := open(t, db), open(t, db)
		next(t, app, "t")
		expect.NoError(t, operator.Seal(t.Context()))
		expect.Equal(t, "a buffered ID", next(t, app, "t"), 2)
		_, err := app.Ordered("t").Next(t.Context())
		expect.Error(t, err, allot.ErrUnavailable, "allot db unseal")
		expect.Error(t, app.Check(t.Context()), allot.ErrUnavailable, "sealed")
		expect.Error(t, app.CreateTag(t.Context(), allocator.Tag{Name: "new"}), allot.ErrUnavailable, "sealed")
		expect.NoError(t, app.EnsureTag(t.Context(), allocator.Tag{Name: "t"}))
		expect.NoError(t, app.Close())

		db.PretendFailover(t) // the move
		moved := open(t, db)
		expect.Error(t, nextErr(t, moved, "t"), allot.ErrUnavailable, "sealed")
		expect.NoError(t, moved.Unseal(t.Context()))
		expect.NoError(t, moved.Check(t.Context()))
		expect.Equal(t, "failovers", moved.Stats().Failovers, 0)
		// The call that met the seal may have left a gap of one.
		expect.Equal(t, "nothing was skipped", next(t, moved, "t") <= 12, true)
	})
}

func TestAPartialRestoreIsRefusedUntilItIsDeclared(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		next(t, open(t, db), "t")
		db.MustExec(t, "DELETE FROM allot_history")
		a := open(t, db)
		expect.Error(t, nextErr(t, a, "t"), allot.ErrUnavailable, "allot db restored")
		expect.NoError(t, a.Restored(t.Context()))
		expect.Equal(t, "jumped", next(t, a, "t") > 9.8e9, true)
	})
}

func TestARetiredTagStopsInEveryProcess(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		app, operator := open(t, db), open(t, db)
		next(t, app, "t")
		expect.NoError(t, operator.RetireTag(t.Context(), "t"))
		expect.Eventually(t, "the buffer is dropped", func() bool { return app.TagStats("t").Current == 0 })
		expect.Error(t, nextErr(t, app, "t"), allot.ErrExhausted, "retired")
		expect.NoError(t, operator.ReviveTag(t.Context(), "t"))
		expect.Equal(t, "the next ID", next(t, app, "t"), 11)
	})
}
