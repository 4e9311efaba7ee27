package faults

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestLoadingAnOldDumpOnANewServerRepeatsNoID(t *testing.T) {
	repeatOnEach(t, servers, func(t *testing.T, k testdb.Kind) {
		fresh := startServer(t, k)
		newWarmCluster(t, startServer(t, k)).restore(fresh, func() {}, "old dump loaded on a new server")
	})
}

// MariaDB has no server_uuid, so a new server with the default server_id and port
// looks just like the old one.
func TestLoadingAnOldDumpOnAMariaDBThatLooksTheSameRepeatsNoID(t *testing.T) {
	t.Parallel()
	server := startServer(t, testdb.MariaDB)
	s := newWarmCluster(t, server)
	server.awaitNextSecond()
	s.restore(server, func() {
		server.Restart()
		for _, c := range s.fleets() {
			server.drop(c.db.Name)
		}
	}, "old dump loaded on a server that looks the same")
}

func TestLoadingAnOldDumpOnTheSameServerRepeatsNoID(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), withControl()...)
		f.runShortLivedClient()
		var dump []byte
		for i := range byPass(2, 8) {
			if i%2 == 0 { // each dump is loaded twice, as when a restore has to be redone
				dump = server.dump(f.db.Name)
			}
			f.loseCommitsAndResume("old dump loaded on the same server", func() { server.reload(f.db.Name, dump) })
		}
	})
}

// Servers from one initdb, as from one container image, share a system identifier.
// Loading a dump gives its tables the same OIDs on the second as on the third.
func TestADumpPassedAlongServersFromOneInitdbRepeatsNoID(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		server := startServer(t, testdb.Postgres)
		image := server.coldCopy()
		f := newFleet(t, server.NewDB(t), withControl()...)
		f.runShortLivedClient()
		for range 2 {
			dump := server.dump(f.db.Name)
			f.loseCommitsAndResume("old dump loaded on a server from the same initdb", func() {
				server.Kill()
				server = newNode(t, testdb.StartOn(t, testdb.Postgres, image))
				server.load(dump)
				f.moveTo(server)
			})
		}
	})
}

// A copy made with TEMPLATE keeps the OIDs of its tables, and its unlogged rows.
func TestGoingBackToATemplateCopyRepeatsNoID(t *testing.T) {
	t.Parallel()
	server := startServer(t, testdb.Postgres)
	f := newFleet(t, server.NewDB(t), withControl()...)
	f.runShortLivedClient()
	for range byPass(1, 5) {
		server.admin.MustExec(t, "CREATE DATABASE saved TEMPLATE "+f.db.Name)
		f.loseCommitsAndResume("database replaced by a TEMPLATE copy", func() {
			server.drop(f.db.Name)
			server.admin.MustExec(t, "ALTER DATABASE saved RENAME TO "+f.db.Name)
		})
	}
}

func TestPuttingBackASnapshotOfARunningServerRepeatsNoID(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), withControl()...)
		leases := newFleet(t, server.NewDB(t), snowflakes)
		for range byPass(1, 5) {
			running, leasing := f.start(), leases.start()
			f.take(running)
			leases.take(leasing)
			snapshot := server.CopyData()
			running.kill() // or it would hand back IDs that the snapshot shows as reserved
			leasing.stop()

			// The snapshot lacks this lease. Its holder is paused so that another
			// process is sure to lease before the holder can notice the restore.
			holder := leases.start()
			leases.take(holder)
			holder.Pause()
			f.loseCommitsAndResume("snapshot of a running server put back", func() { server.putBack(snapshot) })
			other := leases.start()
			leases.take(other)
			holder.Resume()
			leases.take(holder)
			leases.take(other)
			holder.stop()
			other.stop()
		}
	})
}

// The first process to connect finds the signs of the restore, and is cut off just
// before it commits the failover. The signs must still be there for the next.
func TestAProcessThatDiesWhileRecordingAFailoverHidesNothing(t *testing.T) {
	onEach(t, byPass([]testdb.Kind{testdb.Postgres}, servers), func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), fixed, serials, control)
		running := f.start()
		f.take(running)
		snapshot := server.CopyData()
		running.kill()
		f.loseCommitsAndResume("process killed while recording a failover", func() {
			server.putBack(snapshot)
			network := testdb.Proxy(t, server.Addr)
			stranded := network.StrandAt(testdb.Commit)
			first := f.startAt(network.Addr)
			first.rpc.Go("Client.Draw", Request{Scheme: fixed.name}, new(Reply), nil) // it only connects
			await(t, "the failover's commit", stranded)
			first.kill()
			network.Heal()
		})
	})
}

func TestPuttingBackAnOldSQLiteFileRepeatsNoID(t *testing.T) {
	t.Parallel()
	for how, putBack := range map[string]func(path string, content []byte) error{
		"cp": func(path string, content []byte) error { return os.WriteFile(path, content, 0o644) },
		"mv": func(path string, content []byte) error {
			return errors.Join(os.WriteFile(path+".backup", content, 0o644), os.Rename(path+".backup", path))
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, testdb.New(t, testdb.SQLite), withControl()...)
			f.runShortLivedClient()
			for range byPass(3, 8) {
				backup, err := os.ReadFile(f.db.DSN)
				expect.NoError(t, err)
				f.loseCommitsAndResume("SQLite file put back by "+how, func() { expect.NoError(t, putBack(f.db.DSN, backup)) })
			}
		})
	}
}

// mysqldump drops, creates and fills one table after another, in the order of their
// names. In an app's database, its own large tables put minutes between Allot's.
func TestADumpLoadedTableByTableUnderRunningProcessesRepeatsNoID(t *testing.T) {
	const heartbeatAndABit = 2500 * time.Millisecond
	repeatOnEach(t, byPass([]testdb.Kind{testdb.MySQL}, []testdb.Kind{testdb.MySQL, testdb.MariaDB}), func(t *testing.T, k testdb.Kind) {
		server := startServer(t, k)
		f := newFleet(t, server.NewDB(t), withControl()...)
		clients := []*client{f.start(), f.start()}
		f.take(clients...)
		dump := pauseBefore(t, server.dump(f.db.Name), "", byPass(2*requestInterval, heartbeatAndABit))
		dump = pauseBefore(t, dump, "id_generator", heartbeatAndABit)
		f.runShortLivedClient()
		server.awaitNextSecond()

		for _, c := range clients {
			c.mayFail.Store(true)
		}
		traffic := f.load(clients...)
		server.load(dump)
		_ = traffic.stop()
		for _, c := range clients {
			c.mayFail.Store(false)
		}
		countFault(t, "dump loaded table by table under running processes")
		f.takeUntilAbove(f.issued(), f.start())
		f.requireRecovery(clients...)
		f.requireControlDuplicates(0)
	})
}

// pauseBefore makes the load of a mysqldump wait before each table whose name has
// the given prefix.
func pauseBefore(t *testing.T, dump []byte, prefix string, pause time.Duration) []byte {
	drop := []byte("DROP TABLE IF EXISTS `" + prefix)
	if !bytes.Contains(dump, drop) {
		t.Fatalf("the dump has no %s", drop)
	}
	return bytes.ReplaceAll(dump, drop, fmt.Appendf(nil, "DO SLEEP(%v);\n%s", pause.Seconds(), drop))
}
