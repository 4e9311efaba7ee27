package httpapi

import (
	"fmt"
	"testing"

	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/serial"
)

func TestBothKindsOfSeriesAreListedAndOneThatFailsHasAProblem(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := openOn(t, db, 0).with(Config{})
		expect.Value(gapless.New(t.Context(), db.DB, gapless.Config{Name: "invoice", Format: "INV-{n:5}"}))
		expect.Value(serial.New(t.Context(), s.alloc, serial.Config{Tag: "parcel", Format: "P{n:1}"}))
		s.do("GET /v1/serials/parcel?count=9").is(200)
		s.do("GET /v1/serials/parcel").is(409)

		var series []seriesStatus
		expect.Eventually(t, "the series", func() bool { series = s.status("").Series.Items; return len(series) == 2 })
		describe := func(s seriesStatus) string { return fmt.Sprintln(s.Tag, s.Kind, s.Format, s.Last, s.Problem != nil) }
		expect.Equal(t, "the gapless series", describe(series[0]), "invoice gapless INV-{n:5}  false\n")
		expect.Equal(t, "the serials", describe(series[1]), "parcel serial P{n:1} P9 true\n")
	})
}
