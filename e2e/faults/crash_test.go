package faults

import (
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestADurableServerThatCrashesRepeatsNoIDAndJumpsAtMostOnce(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), allSchemes...)
		clients := []*client{f.start(), f.start()}
		f.take(clients...)
		for i := range byPass(1, 3) {
			l := f.load(clients...)
			time.Sleep(requestInterval)
			server.Restart()
			countFault(t, "database killed")
			_ = l.stop()
			f.requireRecovery(append(clients, f.start())...)
			f.requireAFailoverAtMostFor(i + 1)
		}
	})
}

func TestPostgresWithAsynchronousCommitLosesNoReservationInACrash(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		server := startServer(t, testdb.Postgres, "--synchronous_commit=off", "--wal_writer_delay=10s", "--autovacuum=off")
		f := newFleet(t, server.NewDB(t), withControl()...)
		f.db.MustExec(t, "CHECKPOINT")
		f.crashUntilTheControlForgets(server, func() {
			issued := f.issued()
			for s, mark := range f.marks(f.db) {
				if s != control && mark < issued[s] {
					t.Errorf("%s issued %d, but only %d survived the crash", s.name, issued[s], mark)
				}
			}
		})
	})
}

func TestInnoDBThatDoesNotWriteAtCommitIsRefusedOrRepeatsNoIDAfterACrash(t *testing.T) {
	onEach(t, []testdb.Kind{testdb.MySQL, testdb.MariaDB}, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k, "--skip-log-bin", "--loose-innodb-log-writer-threads=OFF", "--innodb-flush-log-at-timeout=60")
		f := newFleet(t, server.NewDB(t), withControl()...)
		f.take(f.start())
		server.Stop()
		server.Restart("--innodb-flush-log-at-trx-commit=0")
		if refused(t, f.db, "innodb_flush_log_at_trx_commit") {
			return
		}
		f.crashUntilTheControlForgets(server, func() {})
	})
}

// crashUntilTheControlForgets kills the server and its clients until that loses a
// commit, which a background flush can prevent by chance. After each restart it
// calls inspect, before any client connects.
func (f *fleet) crashUntilTheControlForgets(server *node, inspect func()) {
	for range 5 {
		c := f.start()
		f.take(c)
		f.take(c)
		expect.NoError(f.t, c.take(control, control.count())) // last, so that no durable commit flushes it
		server.Kill()
		c.kill()
		server.Restart()
		countFault(f.t, "database killed with commits unwritten")
		inspect()
		f.takeUntilAbove(f.issued(), f.start())
		if f.controlDuplicates() > 0 {
			break
		}
	}
	f.requireControlDuplicates(0)
}

// With this setting a commit reaches only the kernel's cache. Putting back an
// earlier image of the disk stands for the power cut that loses it.
func TestInnoDBThatDoesNotSyncAtCommitIsRefusedOrRepeatsNoIDAfterAPowerCut(t *testing.T) {
	onEach(t, []testdb.Kind{testdb.MySQL, testdb.MariaDB}, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), withControl()...)
		c := f.start()
		f.take(c)
		f.db.MustExec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 2")
		if refused(t, f.db, "innodb_flush_log_at_trx_commit") {
			return
		}
		f.requireRecovery(c)
		image := server.CopyData()
		f.requireRecovery(c)
		server.Kill()
		c.kill()
		server.putBack(image)
		f.resumeAfter("power cut with commits unsynced")
	})
}

func TestWarmClientsDoNotNoticeAnOutage(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), buffered)
		clients := []*client{f.start(), f.start()}
		// Time is counted in requests, so that a slow machine intervals every phase.
		traffic := func(d time.Duration) {
			for range d / requestInterval {
				next := time.After(requestInterval)
				f.inParallel(clients, func(c *client, s *scheme) error { return c.take(s, 200) })
				<-next
			}
		}
		outage := byPass(4*time.Second, 2*time.Minute)
		traffic(outage / 2)
		server.Kill()
		countFault(t, "outage of "+outage.String())
		traffic(outage) // a call that waited for the database would fail
		server.Restart()
		traffic(time.Second)
		f.requireRecovery(clients...)
	})
}
