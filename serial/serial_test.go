package serial

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func openAllocator(t *testing.T, db *testdb.DB, dsn string) *allocator.Allocator {
	a := expect.Value(allocator.Open(t.Context(), db.Driver, dsn, allocator.Config{Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func eachDatabase(t *testing.T, f func(*testing.T, *testdb.DB, *allocator.Allocator), kinds ...testdb.Kind) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		f(t, db, openAllocator(t, db, db.DSN))
	}, kinds...)
}

// yearly opens a series that midnight will not restart under a test.
func yearly(t *testing.T, a *allocator.Allocator, digits int) *Series {
	return expect.Value(New(t.Context(), a, Config{Tag: "it's 单", Format: fmt.Sprintf("{yyyy}-{n:%d}", digits)}))
}

func next(t *testing.T, s *Series) int {
	return expect.Value(strconv.Atoi(expect.Value(s.Next(t.Context()))[5:]))
}

func TestAFreshDatabaseCountsFromOneWithNoGapAcrossProcesses(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, _ *allocator.Allocator) {
		got := make([][]int, 4*8)
		var wg sync.WaitGroup
		for process := range 4 {
			wg.Go(func() {
				s := yearly(t, openAllocator(t, db, db.DSN), 6)
				for caller := process * 8; caller < process*8+8; caller++ {
					wg.Go(func() {
						for range 10 {
							got[caller] = append(got[caller], next(t, s))
						}
					})
				}
			})
		}
		wg.Wait()
		for i, n := range slices.Sorted(slices.Values(slices.Concat(got...))) {
			if n != i+1 {
				t.Fatalf("serial %d is %d", i+1, n)
			}
		}
		if tags := db.Int(t, "SELECT count(*) FROM id_generator"); tags != 0 {
			t.Errorf("there are %d tags", tags)
		}
	})
}

// A process's clock is never read. MySQL lets each session have a time of its
// own, which is how the nodes of a cluster can disagree.
func TestThreeClocksTwoSecondsApartCrossMidnight(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		expect.NoError(t, a.Close()) // its heartbeat, on the true time, would take these clocks for a rewind
		var got []string
		zone := expect.Value(time.LoadLocation("Asia/Shanghai"))
		y, m, d := time.Now().In(zone).Date()
		midnight := time.Date(y, m, d, 0, 0, 0, 0, zone)
		for _, second := range []int64{-5, -3, -1, -3, -1, 1, -1, 1, 3} {
			a := openAllocator(t, db, db.With(fmt.Sprint("timestamp=", midnight.Unix()+second)))
			s := expect.Value(New(t.Context(), a, Config{Tag: "order", Format: "{date}-{n:2}", Zone: "Asia/Shanghai"}))
			got = append(got, expect.Value(s.Next(t.Context())))
			expect.NoError(t, a.Close())
		}
		want := strings.NewReplacer("before", midnight.Add(-time.Second).Format("20060102"), "after", midnight.Format("20060102")).
			Replace("before-01 before-02 before-03 before-04 before-05 after-01 after-02 after-03 after-04")
		if strings.Join(got, " ") != want || db.Int(t, "SELECT count(*) FROM allot_serials") != 1 {
			t.Errorf("got %v", got)
		}
	}, testdb.MySQL, testdb.MariaDB)
}

func TestOutgrowingTheDigitsIsAnErrorUntilTheyAreWidened(t *testing.T) {
	eachDatabase(t, func(t *testing.T, _ *testdb.DB, a *allocator.Allocator) {
		s, batch := yearly(t, a, 2), make([]string, 100)
		expect.Error(t, s.Fill(t.Context(), batch), allot.ErrExhausted, "99 of its 2-digit")
		expect.NoError(t, s.Fill(t.Context(), batch[:49]))
		expect.NoError(t, s.Resume(t.Context(), 99))
		expect.Error(t, expect.ErrorOf(s.Next(t.Context())), allot.ErrExhausted, "{n:3}")
		if n := next(t, yearly(t, a, 3)); batch[0][5:] != "01" || batch[48][5:] != "49" || n != 100 {
			t.Errorf("got %v, then %d", batch, n)
		}
		if got := expect.Value(s.Next(t.Context())); got[5:] != "101" {
			t.Errorf("the series that was opened with two digits gave %q", got)
		}
	})
}

func TestACallUnderADatabaseClockThatIsAYearAheadStoresNothing(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		s := yearly(t, a, 6)
		next(t, s)
		ahead := db.With(fmt.Sprint("timestamp=", time.Now().AddDate(1, 0, 0).Unix()))
		expect.Error(t, expect.ErrorOf(allocator.Open(t.Context(), db.Driver, ahead, allocator.Config{})), allot.ErrUnavailable, "clock is 87")
		if got, want := expect.Value(s.Next(t.Context())), fmt.Sprint(time.Now().UTC().Year(), "-000002"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}, testdb.MySQL, testdb.MariaDB)
}

func TestASeriesKeepsItsDefinition(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		expect.Error(t, expect.ErrorOf(New(t.Context(), a, Config{Tag: "é"})), allot.ErrUnknownTag, "giving a format")
		expect.Value(New(t.Context(), a, Config{Tag: "é", Format: "A{date}{n:4}", Zone: "Europe/Paris"}))
		for _, cfg := range []Config{{Zone: "UTC"}, {Reset: Month}, {Reset: Never}, {YearStarts: time.April}, {Format: "A{date}{n}"}, {Format: "A{yyyy}{dd}{mm}{n:4}"}, {Format: "a{date}{n:4}"}} {
			cfg.Tag = "é"
			expect.Error(t, expect.ErrorOf(New(t.Context(), a, cfg)), allot.ErrUnsafe, `"A{date}{n:4}" in zone Europe/Paris`)
		}
		expect.Error(t, expect.ErrorOf(New(t.Context(), a, Config{Tag: "É", Format: "A{date}{n:4}"})), allot.ErrUnknownTag, "only by case")
		expect.Error(t, expect.ErrorOf(New(t.Context(), a, Config{Tag: "e", Format: "{yyyy}{mm}{n:4}", Reset: Day})), allot.ErrInvalid, "shows no day")
		expect.Error(t, expect.ErrorOf(New(t.Context(), a, Config{Tag: "e", Format: "{date}{n:4}", Reset: "week"})), allot.ErrInvalid, "day, month, year or never")
		expect.Error(t, expect.ErrorOf(New(t.Context(), a, Config{Tag: "e", Format: "{scope}-{n:4}"})), allot.ErrInvalid, "gapless")
		expect.Error(t, expect.ErrorOf(New(t.Context(), a, Config{Tag: "e", Format: "{n:12}"})), allot.ErrInvalid, "1 to 11")

		s := expect.Value(New(t.Context(), a, Config{Tag: "é"}))
		if got := expect.Value(s.Next(t.Context())); len(got) != 13 || !strings.HasSuffix(got, "0001") {
			t.Errorf("got %q", got)
		}
		db.MustExec(t, "UPDATE allot_serials SET last_number = -1")
		expect.Error(t, expect.ErrorOf(s.Next(t.Context())), allot.ErrUnsafe, "out of range")
	})
}

func TestLostSerialsAreNotIssuedAgain(t *testing.T) {
	some, others := []testdb.Kind{testdb.MySQL, testdb.SQLite}, []testdb.Kind{testdb.MariaDB, testdb.Postgres}
	for name, c := range map[string]struct {
		loss  string
		alive bool          // no failover is recorded, and the process that issued them is still running
		kinds []testdb.Kind // all, if none is named
	}{
		"numbers":                {loss: "UPDATE allot_serials SET last_number = 1", kinds: some},
		"the period's start":     {loss: "UPDATE allot_serials SET last_date = 20200101, last_number = 5", kinds: others},
		"the series":             {loss: "DELETE FROM allot_serials", kinds: some},
		"numbers, on one server": {loss: "UPDATE allot_serials SET last_number = 1", alive: true, kinds: others},
		"the row, on one server": {loss: "DELETE FROM allot_serials", alive: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
				s := yearly(t, a, 8)
				expect.NoError(t, s.Fill(t.Context(), make([]string, 1000)))
				db.MustExec(t, c.loss)
				if !c.alive {
					db.PretendFailover(t)
					s = yearly(t, a, 8)
				}
				if first, second := next(t, s), next(t, yearly(t, a, 8)); first < 9_999_000 || first > 10_002_000 || second != first+1 {
					t.Errorf("got %d and %d", first, second)
				}
			}, c.kinds...)
		})
	}
}

// A Series first writes on the assumption that the row is as it left it. Here the row has
// the same number after as many writes, but in a later period.
func TestAProcessThatWasIdleSinceALossDoesNotTakeAnotherRowForItsOwn(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		idle := yearly(t, a, 6)
		for range 3 {
			next(t, idle)
		}
		// Those three were last year's, and were lost. A failover then causes no jump this year.
		idle.written.Date -= 1_00_00
		db.MustExec(t, "DELETE FROM allot_serials")

		busy := yearly(t, a, 6)
		for range 3 {
			next(t, busy)
		}
		expect.Equal(t, "the idle process's number", next(t, idle), 4)
	}, testdb.SQLite)
}

func TestEachKindOfSeriesIsStoredListedAndSurvivesAFailover(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		// A fiscal year that began months ago, and so will not end under the test.
		began := time.Now().UTC().AddDate(0, -5, 0)
		kinds := []struct {
			Config
			third string
		}{
			{Config{Tag: "a", Format: "{fy}/{n}", YearStarts: began.Month()}, fmt.Sprint(began.Year(), "/3")},
			{Config{Tag: "b", Format: "T{n}"}, "T3"},
			{Config{Tag: "c", Format: "{n:8}{luhn}"}, "000000034"},
			{Config{Tag: "d", Format: "{n:8}/{fy}", Reset: Never, YearStarts: began.Month()}, fmt.Sprint("00000003/", began.Year())},
		}
		for _, kind := range kinds {
			expect.NoError(t, expect.Value(New(t.Context(), a, kind.Config)).Fill(t.Context(), make([]string, 2)))
			if got := expect.Value(expect.Value(New(t.Context(), a, Config{Tag: kind.Tag})).Next(t.Context())); got != kind.third {
				t.Errorf("%s gave %s, want %s", kind.Format, got, kind.third)
			}
		}
		list := expect.Value(List(t.Context(), a))
		for i, kind := range kinds {
			if got := list[i]; got.Tag != kind.Tag || got.Format != kind.Format || got.Last != kind.third {
				t.Errorf("listed %+v for %+v", got, kind)
			}
		}

		db.MustExec(t, "DELETE FROM allot_serials")
		db.PretendFailover(t)
		for _, kind := range kinds {
			expect.Value(expect.Value(New(t.Context(), a, kind.Config)).Next(t.Context()))
		}
		if lowest := db.Int(t, "SELECT MIN(last_number) FROM allot_serials"); lowest <= 100_000 {
			t.Errorf("a series that was lost went on from %d", lowest)
		}
	})
}

func TestResumeTakesThePlaceOfAJumpAndNeverLowers(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		db.PretendFailover(t)
		s := yearly(t, a, 6)
		expect.Error(t, s.Resume(t.Context(), 1_000_000), allot.ErrInvalid, "0 to 999999")
		expect.NoError(t, s.Resume(t.Context(), 41))
		expect.NoError(t, s.Resume(t.Context(), 7))
		if n := next(t, s); n != 42 {
			t.Errorf("got %d", n)
		}
	}, testdb.SQLite)
}

func TestARestartLeavesNoGapAndAPromotedReplicaThatMissedTheSeriesJumps(t *testing.T) {
	primary := testdb.Start(t, testdb.Postgres)
	db := primary.NewDB(t)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	standby := primary.StartStandby(fmt.Sprintf("--primary_conninfo=host=127.0.0.1 port=%d", testdb.Port(t)))
	for want := 1; want <= 2; want++ {
		primary.Stop()
		primary.Restart()
		if n := next(t, yearly(t, openAllocator(t, db, db.DSN), 6)); n != want {
			t.Errorf("got %d, want %d", n, want)
		}
	}
	standby.Admin(t).MustExec(t, "SELECT pg_promote()")
	if n := next(t, yearly(t, openAllocator(t, db, db.Via(t, standby.Addr).DSN), 6)); n <= 100_000 {
		t.Errorf("got %d", n)
	}
}
