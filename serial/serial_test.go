package serial

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func fails(t *testing.T, err, want error, words string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q with %q", err, want, words)
	}
}

func connect(t *testing.T, db *testdb.DB, dsn string) *allocator.Allocator {
	a := must(allocator.Open(t.Context(), db.Driver, dsn, allocator.Config{Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func each(t *testing.T, f func(*testing.T, *testdb.DB, *allocator.Allocator), kinds ...testdb.Kind) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		must(0, migrations.Up(t.Context(), db.DB))
		f(t, db, connect(t, db, db.DSN))
	}, kinds...)
}

// yearly opens a series that midnight will not restart under a test.
func yearly(t *testing.T, a *allocator.Allocator, digits int) *Series {
	return must(New(t.Context(), a, Config{Tag: "it's 单", Format: fmt.Sprintf("{yyyy}-{n:%d}", digits)}))
}

func next(t *testing.T, s *Series) int { return must(strconv.Atoi(must(s.Next(t.Context()))[5:])) }

func TestAFreshDatabaseCountsFromOneWithNoGapAcrossProcesses(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB, _ *allocator.Allocator) {
		got := make([][]int, 4*8)
		var wg sync.WaitGroup
		for process := range 4 {
			wg.Go(func() {
				s := yearly(t, connect(t, db, db.DSN), 6)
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
	each(t, func(t *testing.T, db *testdb.DB, _ *allocator.Allocator) {
		var got []string
		for _, second := range []int64{-5, -3, -1, -3, -1, 1, -1, 1, 3} {
			a := connect(t, db, db.With(fmt.Sprint("timestamp=", at("2027-01-02T16:00:00Z")/1000+second)))
			s := must(New(t.Context(), a, Config{Tag: "order", Format: "{date}-{n:2}", Zone: "Asia/Shanghai"}))
			got = append(got, must(s.Next(t.Context())))
		}
		const want = "20270102-01 20270102-02 20270102-03 20270102-04 20270102-05 20270103-01 20270103-02 20270103-03 20270103-04"
		if strings.Join(got, " ") != want || db.Int(t, "SELECT count(*) FROM allot_serials") != 1 {
			t.Errorf("got %v", got)
		}
	}, testdb.MySQL, testdb.MariaDB)
}

func TestOutgrowingTheDigitsIsAnErrorUntilTheyAreWidened(t *testing.T) {
	each(t, func(t *testing.T, _ *testdb.DB, a *allocator.Allocator) {
		s, batch := yearly(t, a, 2), make([]string, 100)
		fails(t, s.Fill(t.Context(), batch), allot.ErrExhausted, "99 of its 2-digit")
		must(0, s.Fill(t.Context(), batch[:99]))
		fails(t, errOf(s.Next(t.Context())), allot.ErrExhausted, "{n:3}")
		if n := next(t, yearly(t, a, 3)); batch[0][5:] != "01" || batch[98][5:] != "99" || n != 100 {
			t.Errorf("got %v, then %d", batch, n)
		}
		fails(t, errOf(s.Next(t.Context())), allot.ErrExhausted, "has 0 of")
	})
}

func TestASeriesKeepsItsDefinition(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		fails(t, errOf(New(t.Context(), a, Config{Tag: "é"})), allot.ErrUnknownTag, "giving a format")
		must(New(t.Context(), a, Config{Tag: "é", Format: "A{date}{n:4}", Zone: "Europe/Paris"}))
		for _, cfg := range []Config{{Zone: "UTC"}, {Reset: Month}, {Format: "A{yyyy}{dd}{mm}{n:4}"}, {Format: "a{date}{n:4}"}} {
			cfg.Tag = "é"
			fails(t, errOf(New(t.Context(), a, cfg)), allot.ErrUnsafe, `"A{date}{n:4}" in zone Europe/Paris`)
		}
		fails(t, errOf(New(t.Context(), a, Config{Tag: "É", Format: "A{date}{n:4}"})), allot.ErrUnknownTag, "only by case")
		fails(t, errOf(New(t.Context(), a, Config{Tag: "e", Format: "{yyyy}{mm}{n:4}", Reset: Day})), allot.ErrInvalid, "does not show the day")
		fails(t, errOf(New(t.Context(), a, Config{Tag: "e", Format: "{date}{n:4}", Reset: "week"})), allot.ErrInvalid, "day, month or year")

		s := must(New(t.Context(), a, Config{Tag: "é"}))
		if got := must(s.Next(t.Context())); len(got) != 13 || !strings.HasSuffix(got, "0001") {
			t.Errorf("got %q", got)
		}
		db.MustExec(t, "UPDATE allot_serials SET last_number = -1")
		fails(t, errOf(s.Next(t.Context())), allot.ErrUnsafe, "out of range")
	})
}

func TestLostSerialsAreNotIssuedAgain(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		const fresh, moved = "UPDATE allot_server SET since_ms = 0", "UPDATE allot_server SET server_identity = 'old'"
		for name, c := range map[string]struct {
			loss  []string
			alive bool
		}{
			"numbers":                {loss: []string{"UPDATE allot_serials SET last_number = 1", moved}},
			"the period's start":     {loss: []string{"UPDATE allot_serials SET last_date = 20200101, last_number = 5", moved}},
			"the series":             {loss: []string{"DELETE FROM allot_serials", moved + ", since_ms = -1"}},
			"numbers, on one server": {loss: []string{"UPDATE allot_serials SET last_number = 1"}, alive: true},
			"the row, on one server": {loss: []string{"DELETE FROM allot_serials"}, alive: true},
		} {
			db.MustExec(t, "DELETE FROM allot_serials")
			s := yearly(t, a, 6)
			must(0, s.Resume(t.Context(), 1000))
			db.MustExec(t, fresh)
			db.MustExec(t, "UPDATE allot_serials SET since_ms = 0")
			for _, statement := range c.loss {
				db.MustExec(t, statement)
			}
			if !c.alive {
				s = yearly(t, a, 6)
			}
			if first, second := next(t, s), next(t, yearly(t, a, 6)); first <= 500_000 || first > 900_001 || second != first+1 {
				t.Errorf("losing %s: got %d and %d", name, first, second)
			}
		}
	})
}

func TestResumeTakesThePlaceOfAJumpAndNeverLowers(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		db.MustExec(t, "UPDATE allot_server SET server_identity = 'old'")
		s := yearly(t, a, 6)
		fails(t, s.Resume(t.Context(), 1_000_000), allot.ErrInvalid, "0 to 999999")
		must(0, s.Resume(t.Context(), 41))
		must(0, s.Resume(t.Context(), 7))
		if n := next(t, s); n != 42 {
			t.Errorf("got %d", n)
		}
	})
}

func TestARestartLeavesNoGapAndAPromotedReplicaThatMissedTheSeriesJumps(t *testing.T) {
	primary := testdb.Start(t, testdb.Postgres)
	db := primary.NewDB(t)
	must(0, migrations.Up(t.Context(), db.DB))
	standby := primary.StartStandby(fmt.Sprintf("--primary_conninfo=host=127.0.0.1 port=%d", testdb.Port(t)))
	for want := 1; want <= 2; want++ {
		primary.Restart()
		if n := next(t, yearly(t, connect(t, db, db.DSN), 6)); n != want {
			t.Errorf("got %d, want %d", n, want)
		}
	}
	standby.Admin(t).MustExec(t, "SELECT pg_promote()")
	if n := next(t, yearly(t, connect(t, db, db.Via(t, standby.Addr).DSN), 6)); n <= 500_000 {
		t.Errorf("got %d", n)
	}
}
