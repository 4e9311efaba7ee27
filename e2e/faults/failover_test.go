package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestPromotingALaggingReplicaRepeatsNoID(t *testing.T) {
	repeatOnEach(t, servers, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		replica := primary.addReplica()
		s := newWarmCluster(t, primary)
		s.lag(replica)
		s.promote(replica, "lagging replica promoted")
	})
}

func TestPromotingAStalledReplicaRepeatsNoID(t *testing.T) {
	repeatOnEach(t, byPass([]testdb.Kind{testdb.MariaDB}, servers), func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		replica := primary.addReplica()
		s := newWarmCluster(t, primary)
		s.stall(replica)
		for _, c := range s.fleets() { // a tenfold burst that the replica never hears of
			c.inParallel(c.clients[:1], func(c *client, s *scheme) error { return c.take(s, 10*s.count()) })
		}
		s.promote(replica, "stalled replica promoted")
	})
}

func TestTwoFailoversInARowRepeatNoID(t *testing.T) {
	repeatOnEach(t, byPass([]testdb.Kind{testdb.Postgres}, servers), func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		second := primary.addReplica()
		third := second.addReplica()
		s := newWarmCluster(t, primary)
		for _, successor := range []*node{second, third} {
			s.stall(successor)
			s.promote(successor, "replica promoted, one of two in a row")
		}
	})
}

// The third server holds an older copy than the second, and never hears of the
// second's jump or of what it issued.
func TestAReplicaThatMissedABurstAndAFailoverRepeatsNoID(t *testing.T) {
	repeatOnEach(t, servers, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		second, third := primary.addReplica(), primary.addReplica()
		s := newWarmCluster(t, primary)
		third.stall(primary)
		s.stall(second)
		for _, c := range s.fleets() {
			burst := c.start()
			expect.NoError(t, burst.take(buffered, byPass(100_000, 2_000_000)))
			expect.NoError(t, burst.take(rated, byPass(100_000, 2_000_000)))
			burst.kill()
			c.runShortLivedClient() // its IDs lie above all that the burst reserved
		}
		s.promote(second, "stalled replica promoted")
		s.promote(third, "replica promoted that missed a failover")
	})
}

// Each case has a database of its own, and one failover loses the work of all.
func TestWhatOnlyTheLostPrimaryKnewIsNotIssuedAgain(t *testing.T) {
	cases := []struct {
		fault   string
		schemes []*scheme
		lose    func(*fleet) // runs while the replica hears nothing
	}{
		{"burst on a quiet tag lost", []*scheme{quiet}, func(f *fleet) {
			c := f.start()
			for range 10 {
				expect.NoError(f.t, c.take(quiet, 10_000))
				time.Sleep(100 * time.Millisecond)
			}
			c.kill() // its buffer has grown, so the next client's IDs lie far higher
		}},
		{"three million IDs in one request lost", []*scheme{quiet}, func(f *fleet) {
			ids := make([]int64, 3_000_000)
			withAllocator(f.t, f.db, func(a *allocator.Allocator, ctx context.Context) error { return a.Fill(ctx, quiet.name, ids) })
			f.histories[quiet].Record(int(clientIDs.Add(1)), runsOf(ids...))
		}},
		{"creation of tags and a series lost", []*scheme{ensured, ensuredTickets, serials}, func(*fleet) {}},
		{"advance under a max rate lost", []*scheme{slow}, func(f *fleet) {
			withAllocator(f.t, f.db, func(a *allocator.Allocator, ctx context.Context) error { return a.AdvanceTag(ctx, slow.name, 590_000) })
			c := f.start()
			f.take(c)
			_, _ = c.takeWithin(slow, 100_000, time.Second) // whatever the budget still allows
			c.kill()
		}},
	}
	repeatOnEach(t, servers, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		replica := primary.addReplica()
		fleets := make([]*fleet, len(cases))
		for i, c := range cases {
			fleets[i] = newFleet(t, primary.NewDB(t), append(c.schemes, control)...)
			if len(fleets[i].tags()) > 0 {
				fleets[i].runShortLivedClient()
			}
		}
		replica.stall(primary)
		for i, c := range cases {
			c.lose(fleets[i])
			fleets[i].runShortLivedClient()
		}
		primary.Kill()
		replica.promote()
		for i, c := range cases {
			fleets[i].moveTo(replica)
			fleets[i].requireLoss()
			fleets[i].resumeAfter(c.fault)
		}
	})
}

// Server A comes back under its old identity, with B's data. Only one tag was used
// on B, so every other row is as A last replicated it.
func TestFailingBackToARebuiltPrimaryRepeatsNoID(t *testing.T) {
	repeatOnEach(t, byPass([]testdb.Kind{testdb.MySQL}, servers), func(t *testing.T, k testdb.Kind) {
		var flags []string
		if k == testdb.MySQL {
			flags = []string{"--plugin-load-add=mysql_clone.so"}
		}
		a := startPrimary(t, k, flags...)
		b := a.addReplica(flags...)
		f := newFleet(t, a.NewDB(t), withControl()...)
		f.runShortLivedClient()
		b.stall(a)
		f.runShortLivedClient()
		f.failOver(a, b)
		countFault(t, "stalled replica promoted")
		f.requireLoss()
		c := f.start()
		expect.NoError(t, c.take(fixed, fixed.count()))
		c.stop()

		a.rebuildFrom(b)
		b.Stop()
		f.moveTo(a)
		f.resumeAfter("failed back to a rebuilt primary")
	})
}

// rebuildFrom replaces the data of n, which is down, with the source's.
func (n *node) rebuildFrom(source *node) {
	switch n.Kind {
	case testdb.Postgres:
		n.RestartOn(source.BaseBackup())
	case testdb.MariaDB:
		n.RestartOn(source.coldCopy())
	default:
		n.Restart()
		n.admin.MustExec(n.t, "SET GLOBAL clone_valid_donor_list = '"+source.Addr+"'")
		// The statement ends in an error even if it works: the server shuts down,
		// and leaves it to a supervisor to start it on the new data.
		_, err := n.admin.Exec(fmt.Sprintf("CLONE INSTANCE FROM 'root'@'127.0.0.1':%d IDENTIFIED BY ''", source.Port))
		if e, ok := errors.AsType[*mysql.MySQLError](err); !ok || e.Number != errRestartFailed {
			n.t.Fatalf("CLONE INSTANCE: %v\n%s", err, n.Log())
		}
		n.Stop()
		n.Restart()
	}
}

// errRestartFailed is MySQL's ER_RESTART_SERVER_FAILED.
const errRestartFailed = 3707

// With no promotion there is no new timeline, so the copy has the primary's identity.
func TestAPostgresCopyStartedWithoutStandbySignalRepeatsNoID(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		primary := startPrimary(t, testdb.Postgres)
		standby := primary.addReplica()
		f := newFleet(t, primary.NewDB(t), withControl()...)
		f.runShortLivedClient()
		standby.stall(primary)
		f.loseCommitsAndResume("lagging standby started without standby.signal", func() {
			primary.Kill()
			standby.Stop()
			expect.NoError(t, os.Remove(filepath.Join(standby.Data, "standby.signal")))
			standby.Restart()
			f.moveTo(standby)
		})

		backup := standby.BaseBackup()
		f.loseCommitsAndResume("base backup started without standby.signal", func() {
			standby.Kill()
			f.moveTo(newNode(t, testdb.StartOn(t, testdb.Postgres, backup)))
		})
	})
}

func TestAPostgresDSNWithSeveralHostsFindsAndFollowsThePrimary(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t, testdb.Postgres)
	standby := primary.addReplica()
	f := newFleet(t, primary.NewDB(t), fixed, ordered, control)
	standby.stall(primary)
	c := f.startAt(standby.Addr + "," + primary.Addr)
	expect.NoError(t, c.take(fixed, fixed.count()))
	expect.NoError(t, c.take(ordered, ordered.count()))

	f.loseCommitsAndResume("stalled replica promoted", func() { f.failOver(primary, standby) })
	f.requireRecovery(c)
}

func TestSemiSynchronousMySQLThatTurnedAsynchronousRepeatsNoID(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		primary := startPrimary(t, testdb.MySQL, "--plugin-load-add=semisync_source.so")
		replica := primary.addReplica("--plugin-load-add=semisync_replica.so", "--rpl-semi-sync-replica-enabled=1")
		primary.admin.MustExec(t, "SET GLOBAL rpl_semi_sync_source_enabled = 1")
		replica.catchUp(primary)
		s := newWarmCluster(t, primary)
		if primary.status("Rpl_semi_sync_source_yes_tx") == "0" {
			t.Fatal("no commit was semi-synchronous")
		}
		primary.admin.MustExec(t, "SET GLOBAL rpl_semi_sync_source_timeout = ?", byPass(500, 10_000))
		s.stall(replica)
		if primary.status("Rpl_semi_sync_source_status") != "OFF" {
			t.Fatal("the primary is still semi-synchronous")
		}
		s.promote(replica, "replica of a semi-synchronous primary promoted")
	})
}

func TestPgBouncerInTransactionModeShowsNoErrorAndHidesNoFailover(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		primary := startPrimary(t, testdb.Postgres)
		replica := primary.addReplica()
		s := newCluster(t, primary, withControl()...)
		bouncer := testdb.StartPgBouncer(t, s.living.db.Via(t, s.address.Addr).As(t, appUser, appPassword))
		s.living.addr, s.dying.addr = bouncer.Addr, bouncer.Addr
		s.warm()
		s.lag(replica)
		s.promote(replica, "replica promoted behind PgBouncer")
	})
}
