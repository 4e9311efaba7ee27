package allocator_test

import (
	"math"
	"sync/atomic"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/coalesce/ordertest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestOrderedIDsTakeTurnsAcrossAllocatorsAndAvoidSegments(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a, b := open(t, db), open(t, db)
		ordertest.Gives(t, a.Ordered("t"), 1)
		ordertest.Gives(t, b.Ordered("t"), 2, 3)
		expect.Equal(t, "a buffered ID", next(t, b, "t"), 4)
		ordertest.Gives(t, a.Ordered("t"), 14)
		expect.Equal(t, "the last of a large batch", ordertest.Above(t, b.Ordered("t"), 100_000, 14), 100_014)
	})
}

func TestOrderedIDsFollowAnAdvanceAtOnceAndStopAtTheLimit(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a, operator := open(t, db), open(t, db)
		gen := a.Ordered("t")
		ordertest.Gives(t, gen, 1)
		expect.NoError(t, operator.AdvanceTag(t.Context(), "t", 500))
		expect.NoError(t, operator.SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(502))}))
		ordertest.Gives(t, gen, 501, 502)
		ordertest.Refuses(t, gen, allot.ErrExhausted)

		expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "top", Start: math.MaxInt64 - 1}))
		ordertest.Gives(t, a.Ordered("top"), math.MaxInt64-1, math.MaxInt64)
		ordertest.Refuses(t, a.Ordered("top"), allot.ErrExhausted)

		ordertest.Refuses(t, a.Ordered("T"), allot.ErrUnknownTag, "did you mean")
		expect.NoError(t, a.Close())
		ordertest.Refuses(t, gen, allot.ErrClosed)
	})
}

func TestOrderedHandlesOfOneTagShareReservations(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		handles := make([]allot.Generator, 64)
		for i := range handles {
			handles[i] = a.Ordered("t")
		}
		calls, err := ordertest.Record(t.Context(), new(atomic.Int64), 1, func(made int) bool { return made < 10 }, handles...)
		expect.NoError(t, err)
		expect.NoError(t, ordertest.Check(calls))
		if reservations := a.Stats().Reservations; reservations > int64(len(calls)/2) {
			t.Fatalf("%d calls took %d reservations", len(calls), reservations)
		}
	}, testdb.Postgres)
}

func TestAStreamOfOrderedIDsSurvivesACrashWithSynchronousCommitOff(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, testdb.Postgres, "--synchronous_commit=off", "--wal_writer_delay=10s")
	db := server.NewDB(t)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	a := open(t, db)
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "t"}))
	expect.Equal(t, "the last ID", ordertest.Above(t, ordertest.Singly(a.Ordered("t")), 20, 0), 20)
	server.Restart()
	expect.Equal(t, "max_id", maxID(t, db.Via(t, server.Addr)), 20)
}

func TestAStreamOfOrderedIDsStopsAtALimitSetByHand(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		gen := ordertest.Singly(open(t, db).Ordered("t"))
		ordertest.Gives(t, gen, 1, 2, 3)
		db.MustExec(t, "UPDATE id_generator SET id_limit = 3")
		ordertest.Refuses(t, gen, allot.ErrExhausted)
	})
}
