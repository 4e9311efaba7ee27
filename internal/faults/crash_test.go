package faults

import (
	"os"
	"testing"
	"time"

	"github.com/allot/allot/internal/testdb"
)

// A jump skips at least this many IDs. The fixed scheme never loses as many to
// dropped segments.
const smallestJump = 100_000

func (f *fleet) requireNoJump() {
	f.t.Helper()
	if ids, highest := f.histories[fixed].Issued(); highest-ids >= smallestJump {
		f.t.Errorf("the counter jumped: it reached %d in %d IDs", highest, ids)
	}
}

func TestADurableServerCrashesAndRestartsWithoutAJump(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), allSchemes...)
		clients := []*client{f.start(), f.start()}
		f.draw(clients...)
		for range byPass(1, 3) {
			l := f.load(clients...)
			time.Sleep(pace)
			server.Restart()
			injected(t, "database killed")
			_ = l.stop()
			f.recover(append(clients, f.start())...)
		}
		server.Stop()
		server.Restart()
		f.recover(f.start())
		f.requireNoJump()
	})
}

func TestPostgresWithAsynchronousCommitLosesNoReservationInACrash(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		server := startServer(t, testdb.Postgres, "--synchronous_commit=off", "--wal_writer_delay=10s", "--autovacuum=off")
		f := newFleet(t, server.NewDB(t), withControl()...)
		f.db.MustExec(t, "CHECKPOINT")
		f.crashUntilTheControlForgets(server)
		f.requireNoJump()
	})
}

func TestInnoDBThatDoesNotWriteAtCommitIsRefusedOrRepeatsNoIDAfterACrash(t *testing.T) {
	onEach(t, []testdb.Kind{testdb.MySQL, testdb.MariaDB}, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k, "--skip-log-bin", "--loose-innodb-log-writer-threads=OFF", "--innodb-flush-log-at-timeout=60")
		f := newFleet(t, server.NewDB(t), withControl()...)
		f.draw(f.start())
		server.Stop()
		server.Restart("--innodb-flush-log-at-trx-commit=0")
		if refused(t, f.db, "innodb_flush_log_at_trx_commit") {
			return
		}
		f.crashUntilTheControlForgets(server)
	})
}

// crashUntilTheControlForgets kills the server and its clients until that loses a
// commit, which a background flush can prevent by chance.
func (f *fleet) crashUntilTheControlForgets(server *node) {
	for range 5 {
		c := f.start()
		f.draw(c)
		f.draw(c)
		must(f.t, c.draw(control, control.count())) // last, so that no durable commit flushes it
		server.Kill()
		c.kill()
		server.Restart()
		injected(f.t, "database killed with commits unwritten")
		f.drawPast(f.issued(), f.start())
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
		f.draw(c)
		f.db.MustExec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 2")
		if refused(t, f.db, "innodb_flush_log_at_trx_commit") {
			return
		}
		f.recover(c)
		image := t.TempDir()
		server.Pause()
		must(t, os.CopyFS(image, os.DirFS(server.Data)))
		server.Resume()
		f.recover(c)
		server.Kill()
		c.kill()
		must(t, os.RemoveAll(server.Data))
		must(t, os.CopyFS(server.Data, os.DirFS(image)))
		server.Restart()
		injected(t, "power cut with commits unsynced")
		f.drawPast(f.issued(), f.start())
		f.requireControlDuplicates(0)
	})
}

func TestWarmClientsDoNotNoticeAnOutage(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), buffered)
		clients := []*client{f.start(), f.start()}
		// Time is counted in draws, so that a slow machine stretches every phase.
		traffic := func(d time.Duration) {
			for range d / pace {
				next := time.After(pace)
				f.together(clients, func(c *client, s *scheme) error { return c.draw(s, 200) })
				<-next
			}
		}
		outage := byPass(4*time.Second, 2*time.Minute)
		traffic(outage / 2)
		server.Kill()
		injected(t, "outage of "+outage.String())
		traffic(outage) // a call that waited for the database would fail
		server.Restart()
		traffic(time.Second)
		f.recover(clients...)
	})
}
