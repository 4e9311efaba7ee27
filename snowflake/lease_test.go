package snowflake

import (
	"fmt"
	"log/slog"
	"slices"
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

func openAllocator(t *testing.T, db *testdb.DB) *allocator.Allocator {
	a := expect.Value(allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func eachDatabase(t *testing.T, f func(*testing.T, *testdb.DB, *allocator.Allocator), kinds ...testdb.Kind) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		f(t, db, openAllocator(t, db))
	}, kinds...)
}

func leased(t *testing.T, a *allocator.Allocator, cfg Config) *Generator {
	g := expect.Value(Lease(t.Context(), a, quiet(cfg)))
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// nextOnTime takes an ID and checks that its time is not ahead.
func nextOnTime(t *testing.T, g *Generator) Parts {
	t.Helper()
	p := next(t, g)
	if time.Until(p.Time) > time.Second {
		t.Fatalf("worker %d is %v ahead", p.Worker, time.Until(p.Time))
	}
	return p
}

// nextOnASpare takes an ID, checks that it is a spare's and no further ahead than a
// spare's can be, and returns its worker.
func nextOnASpare(t *testing.T, g *Generator) int {
	t.Helper()
	p := next(t, g)
	if p.Worker < 768 || time.Until(p.Time) > maxSpareLead*time.Millisecond+time.Second {
		t.Fatalf("worker %d is %v ahead", p.Worker, time.Until(p.Time))
	}
	return p.Worker
}

func latestReservation(g *Generator) reservation {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.latest
}

// renewNow returns once a renewal that began after the call has ended.
func renewNow(t *testing.T, g *Generator) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for range 2 {
		g.requestRenewal()
		expect.NoError(t, g.awaitRenewal(t.Context()))
	}
}

func TestAFreshDatabaseLeasesWorkerZeroAndACloseHandsItBack(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		holder := "it's 工人\x00" + strings.Repeat("é", 200)
		g := leased(t, a, Config{Holder: holder})
		p := nextOnTime(t, g)
		list := expect.Value(Leases(t.Context(), a))
		if p.Worker != 0 || len(list) != 1 || list[0].Holder != "it's 工人"+strings.Repeat("é", 121) || list[0].Until.Sub(p.Time) < 9*time.Minute {
			t.Errorf("got %+v under %+v", p, list)
		}
		expect.NoError(t, g.Close())
		if until := db.Int(t, "SELECT until_ms FROM allot_leases"); until != p.Time.UnixMilli() || len(expect.Value(Leases(t.Context(), a))) != 0 {
			t.Errorf("the worker is kept until %d, after an ID at %d", until, p.Time.UnixMilli())
		}
	})
}

func TestProcessesThatStartAtOnceGetDifferentWorkers(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, _ *allocator.Allocator) {
		workers := make([][]int, 8)
		var wg sync.WaitGroup
		for i := range workers {
			a := openAllocator(t, db)
			wg.Go(func() { workers[i] = latestReservation(leased(t, a, Config{Workers: 2, Holder: "the same"})).workers })
		}
		wg.Wait()
		if got := slices.Compact(slices.Sorted(slices.Values(slices.Concat(workers...)))); len(got) != 16 {
			t.Errorf("got workers %v", workers)
		}
	})
}

func TestMoreHoldersThanWorkersNeverOverlap(t *testing.T) {
	eachDatabase(t, func(t *testing.T, _ *testdb.DB, a *allocator.Allocator) {
		var held []reservation
		for range 10 {
			g := leased(t, a, Config{Layout: Layout{TimeBits: 41, WorkerBits: 2, SequenceBits: 12}})
			s := latestReservation(g)
			if at := next(t, g).Time.UnixMilli(); at < s.from || at > s.until {
				t.Errorf("an ID at %d is outside %v", at, s)
			}
			for _, other := range held {
				if other.workers[0] == s.workers[0] && other.until >= s.from {
					t.Errorf("%v overlaps %v", s, other)
				}
			}
			held = append(held, s)
		}
	})
}

func TestALeaseIsRenewedInTheBackground(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
		leased(t, a, Config{Runway: 2 * time.Second})
		const query = "SELECT until_ms FROM allot_leases"
		first := db.Int(t, query)
		expect.Eventually(t, "a renewal", func() bool { return db.Int(t, query) != first })
	}, testdb.Postgres)
}

func TestASecondLayoutIsRefused(t *testing.T) {
	eachDatabase(t, func(t *testing.T, _ *testdb.DB, a *allocator.Allocator) {
		expect.NoError(t, leased(t, a, Config{Layout: Twitter()}).Close())
		expect.Error(t, expect.ErrorOf(Lease(t.Context(), a, Config{})), allot.ErrUnsafe, "epoch=2010-11-04T01:42:54.657Z")
		if got := expect.Value(LayoutOf(t.Context(), a)); got != Twitter() {
			t.Errorf("got %v", got)
		}
	}, testdb.SQLite)
}

func TestLostLeasesAreNotLeasedAgain(t *testing.T) {
	forget := []string{"DELETE FROM allot_leases", "DELETE FROM allot_snowflake"}
	for name, c := range map[string]struct {
		loss    []string
		noticed bool          // by the holder, before anyone else leases
		kinds   []testdb.Kind // all, if none is named
	}{
		"the first lease":     {loss: forget, kinds: []testdb.Kind{testdb.MySQL, testdb.SQLite}},
		"renewals":            {loss: []string{"UPDATE allot_leases SET until_ms = 1"}, kinds: []testdb.Kind{testdb.MariaDB, testdb.Postgres}},
		"rows, on one server": {loss: forget, noticed: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachDatabase(t, func(t *testing.T, db *testdb.DB, a *allocator.Allocator) {
				old := []*Generator{leased(t, a, Config{}), leased(t, a, Config{})}
				for _, statement := range c.loss {
					db.MustExec(t, statement)
				}
				if c.noticed {
					renewNow(t, old[0])
				} else {
					db.PretendFailover(t)
				}
				fresh := nextOnASpare(t, leased(t, a, Config{}))
				renewNow(t, old[1])
				if moved := next(t, old[1]).Worker; moved == fresh || (c.noticed && moved < 768) {
					t.Errorf("the newcomer has worker %d, and an old holder %d", fresh, moved)
				}
			}, c.kinds...)
		})
	}
}

func TestAPromotedReplicaThatMissedTheFirstLeaseGivesAnotherWorker(t *testing.T) {
	primary := testdb.Start(t, testdb.Postgres)
	db := primary.NewDB(t)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	standby := primary.StartStandby(fmt.Sprintf("--primary_conninfo=host=127.0.0.1 port=%d", testdb.Port(t)))
	lost := nextOnTime(t, leased(t, openAllocator(t, db), Config{}))
	standby.Admin(t).MustExec(t, "SELECT pg_promote()")
	promoted := db.Via(t, standby.Addr)
	if n := promoted.Int(t, "SELECT count(*) FROM allot_leases"); n != 0 {
		t.Fatal("the replica saw the lease")
	}
	if worker := nextOnASpare(t, leased(t, openAllocator(t, promoted), Config{})); worker == lost.Worker {
		t.Errorf("both have worker %d", worker)
	}
}

func TestLeasingNeedsOnlySelectInsertAndUpdate(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB, _ *allocator.Allocator) {
		user, password := db.NewUser(t)
		for _, table := range []string{"id_generator", "allot_snowflake", "allot_leases"} {
			db.MustExec(t, "GRANT SELECT, INSERT, UPDATE ON "+table+" TO "+user)
		}
		db.GrantRequired(t, user)
		g := leased(t, openAllocator(t, db.As(t, user, password)), Config{})
		if p := nextOnTime(t, g); p.Worker != 0 {
			t.Errorf("got worker %d", p.Worker)
		}
		expect.NoError(t, g.Close())
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}
