package faults

import (
	"cmp"
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/snowflake"
)

func TestUpgradingFromTheReleasedCommit(t *testing.T) {
	t.Parallel()
	released := buildReleased(t)
	for _, k := range databases {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			server, newDB := startHost(t, k)
			t.Run("skips nothing and keeps every counter, series and lease", func(t *testing.T) {
				upgradeAHealthyDatabase(newReleasedFleet(t, released, newDB(t), allSchemes...))
			})
			t.Run("released processes that go on running repeat no ID", func(t *testing.T) {
				schemes := withControl()
				if k == testdb.SQLite { // no dump is loaded there
					schemes = allSchemes
				}
				upgradeUnderLoad(newReleasedFleet(t, released, newDB(t), schemes...), server)
			})
			if k != testdb.SQLite { // the released commit cannot tell that a SQLite file is a copy
				t.Run("an old dump still jumps", func(t *testing.T) {
					upgradeAnOldDump(newReleasedFleet(t, released, newDB(t), withControl()...), server)
				})
			}
		})
	}
}

// upgrade runs the migrations. Clients that start from now on are of this commit.
func (f *fleet) upgrade() {
	db, err := sql.Open(f.db.Driver, waitingForLocks(f.db.Driver, f.db.DSN))
	expect.NoError(f.t, err)
	defer func() { _ = db.Close() }()
	expect.NoError(f.t, migrations.Up(f.t.Context(), db))
	f.released = ""
}

func upgradeAHealthyDatabase(f *fleet) {
	t := f.t
	for range 2 {
		c := f.start()
		expect.NoError(t, c.take(snowflakes, snowflakes.count()))
		c.kill() // so that its lease stands
	}
	f.runShortLivedClient()
	marks := f.marks(f.db)
	leaseEnds := f.db.Int(t, "SELECT COALESCE(SUM(until_ms), 0) FROM allot_leases WHERE token <> ''")

	f.upgrade()
	withAllocator(t, f.db, func(a *allocator.Allocator, ctx context.Context) error {
		for _, want := range f.tags() {
			got, err := a.Tag(ctx, want.Name)
			expect.NoError(t, err)
			if got.Step != cmp.Or(want.Step, allocator.DefaultStep) || got.MaxStep != want.MaxStep || got.MaxRate != want.MaxRate {
				t.Errorf("tag %+v has become %+v", want, got)
			}
		}
		leases, err := snowflake.Leases(ctx, a)
		var ends int64
		for _, lease := range leases {
			ends += lease.Until.UnixMilli()
		}
		if len(leases) != 2 || ends != leaseEnds {
			t.Errorf("the two leases have become %+v", leases)
		}
		return err
	})
	f.requireResumesAt(marks, f.start())
	f.requireFailovers(0, 0)
}

func upgradeUnderLoad(f *fleet, server *node) {
	released := f.released
	old := []*client{f.start(), f.start()}
	f.take(old...)
	for _, c := range old {
		c.mayFail.Store(true)
	}
	traffic := f.load(old...)
	f.upgrade()

	takeFromOld := func(requests int) {
		f.inParallel(old, func(c *client, s *scheme) error {
			_, _ = c.takeWithin(s, requests*s.requestSize, time.Second)
			return nil
		})
	}
	// runBoth has the released clients use up their buffers beside a new client.
	runBoth := func(current *client) {
		for range 3 {
			f.takeRetrying(current)
			takeFromOld(20)
		}
	}
	current := f.start()
	f.released = released // as when a supervisor restarts the old program
	old = append(old, f.start())
	old[2].mayFail.Store(true)
	f.released = ""
	runBoth(current)
	countFault(f.t, "upgrade under released processes")
	_ = traffic.stop()

	if server != nil {
		// The released clients know nothing of the failover history.
		dump := server.dump(f.db.Name)
		runBoth(current)
		current.kill()
		server.reload(f.db.Name, dump)
		countFault(f.t, "old dump loaded under released processes")
		takeFromOld(1)
		current = f.start()
		f.takeUntilAbove(f.issued(), current)
		runBoth(current)
		f.requireControlDuplicates(0)
	}

	// What they hand back must not be issued twice either.
	for _, c := range old {
		c.stop()
	}
	f.runShortLivedClient()
	f.take(current)
}

func upgradeAnOldDump(f *fleet, server *node) {
	f.runShortLivedClient()
	dump := server.dump(f.db.Name)
	f.runShortLivedClient()
	server.reload(f.db.Name, dump)
	f.requireLoss()
	f.upgrade()
	f.resumeAfter("released commit's dump loaded and upgraded")
}
