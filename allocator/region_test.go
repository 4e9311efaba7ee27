package allocator_test

import (
	"errors"
	"math"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

const regionIDs = 1 << 48

func TestRunningProcessesMoveIntoTheirRegion(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		app, operator := open(t, db), open(t, db)
		tickets, err := autoinc.New(t.Context(), app, autoinc.Config{})
		expect.NoError(t, err)
		flakes, err := snowflake.Lease(t.Context(), app, snowflake.Config{Logger: quiet.Logger})
		expect.NoError(t, err)
		defer flakes.Close()
		take := func(gen allot.Generator) int64 {
			id, err := gen.Next(t.Context())
			expect.NoError(t, err)
			return id
		}
		expect.Equal(t, "the first IDs", next(t, app, "t")+take(tickets), 2)

		expect.NoError(t, operator.SetRegion(t.Context(), allocator.Region{Number: 3, FirstWorker: 96, LastWorker: 127}))
		expect.Eventually(t, "the buffer moves", func() bool { return app.TagStats("t").Reservations > 1 })
		expect.Equal(t, "a buffered ID", next(t, app, "t"), 3*regionIDs+1)
		expect.Equal(t, "an ordered ID", take(app.Ordered("t")), 3*regionIDs+11)
		expect.Equal(t, "a ticket", take(tickets), 3*regionIDs+1)
		expect.Eventually(t, "the lease moves", func() bool {
			parts, err := flakes.Layout().Decode(take(flakes))
			return err == nil && parts.Worker == 96
		})
		expect.NoError(t, app.EnsureTag(t.Context(), allocator.Tag{Name: "new", Start: 10_001, Limit: 1<<53 - 1}))
		expect.Equal(t, "a new tag's ID", next(t, app, "new"), 3*regionIDs+1)
		expect.Equal(t, "failovers", app.Stats().Failovers, 0)
	})
}

func TestNothingLeavesItsRegion(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "int", Limit: math.MaxInt32}))
		for _, bad := range []allocator.Region{{Number: 32}, {Number: -1}, {FirstWorker: 5, LastWorker: 4}} {
			expect.Error(t, a.SetRegion(t.Context(), bad), allot.ErrInvalid)
		}
		expect.NoError(t, a.SetRegion(t.Context(), allocator.Region{Number: 1, FirstWorker: 1000, LastWorker: 1024}))
		expect.Error(t, nextErr(t, a, "int"), allot.ErrUnsafe, "does not reach region 1")
		expect.Error(t, a.CreateTag(t.Context(), allocator.Tag{Name: "short", Limit: 999}), allot.ErrUnsafe, "does not reach region 1")
		_, err := snowflake.Lease(t.Context(), a, snowflake.Config{})
		expect.Error(t, err, allot.ErrUnsafe, "1000-1024", "0-1023")

		expect.Error(t, a.AdvanceTag(t.Context(), "t", 2*regionIDs+1), allot.ErrInvalid, "another region")
		expect.NoError(t, a.AdvanceTag(t.Context(), "t", 2*regionIDs-1))
		expect.Equal(t, "the region's last ID", next(t, a, "t"), 2*regionIDs)
		expect.Error(t, nextErr(t, a, "t"), allot.ErrExhausted, "region 1")
		expect.Error(t, a.SetRegion(t.Context(), allocator.Region{LastWorker: 9}), allot.ErrUnsafe, `"t"`, "never lowered")
		db.PretendFailover(t)
		_, err = open(t, db).Reserve(t.Context(), "t", 1)
		expect.Error(t, err, allot.ErrExhausted)
	})
}

func TestASeriesOutsideRegionZeroMustShowItsRegion(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		plain, err := serial.New(t.Context(), a, serial.Config{Tag: "plain", Format: "A{n}"})
		expect.NoError(t, err)
		expect.NoError(t, a.SetRegion(t.Context(), allocator.Region{Number: 7, LastWorker: 9}))
		_, err = plain.Next(t.Context())
		expect.Error(t, err, allot.ErrUnsafe, "region 7", "{region}")
		_, err = gapless.New(t.Context(), db.DB, gapless.Config{Name: "plain", Format: "A{n}"})
		expect.Error(t, err, allot.ErrUnsafe, "region 7", "{region}")

		shown, err := serial.New(t.Context(), a, serial.Config{Tag: "shown", Format: "B{region}-{n}"})
		expect.NoError(t, err)
		text, err := shown.Next(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "a serial", text, "B7-1")
		invoices, err := gapless.New(t.Context(), db.DB, gapless.Config{Name: "plain", Format: "C{region:2}{n:3}"})
		expect.NoError(t, err)
		expect.NoError(t, a.Close()) // so that the transaction has a SQLite file to itself
		tx, err := db.Begin()
		expect.NoError(t, err)
		number, err := invoices.Next(t.Context(), tx, "")
		expect.NoError(t, errors.Join(err, tx.Commit()))
		expect.Equal(t, "a gapless number", number.Text, "C07001")
	})
}
