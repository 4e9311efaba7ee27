package faults

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/testdb"
)

func TestGaleraWithWritersOnEveryNodeShowsNoErrorAndNoJump(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		nodes := startGalera(t)
		f := newFleet(t, nodes[0].NewDB(t), allSchemes...)
		nodes[1].catchUp(nodes[0])
		nodes[2].catchUp(nodes[0])
		address := testdb.Proxy(t, nodes[2].Addr)
		steady := []*client{f.startAt(nodes[0].Addr), f.startAt(nodes[1].Addr)}
		moved := f.startAt(address.Addr)
		all := append(steady, moved)
		for range byPass(5, 30) {
			f.draw(all...)
		}
		conflicts := 0
		for _, n := range nodes {
			if n.status("wsrep_local_cert_failures") != "0" || n.status("wsrep_local_bf_aborts") != "0" {
				conflicts++
			}
		}
		if conflicts == 0 {
			t.Error("the nodes never conflicted, so this scenario proves nothing")
		}

		// A node that is not ready answers every statement with error 1047.
		l := f.load(all...)
		control, err := nodes[1].admin.Conn(t.Context())
		must(t, err)
		for _, setting := range []string{"ALL", "NONE"} {
			_, err := control.ExecContext(t.Context(), "SET GLOBAL wsrep_reject_queries = '"+setting+"'")
			must(t, err)
			time.Sleep(3 * pace)
		}
		must(t, control.Close())
		injected(t, "Galera node not ready")
		must(t, l.stop())

		l, orphaned := f.load(steady...), f.load(moved)
		time.Sleep(pace)
		nodes[2].Kill()
		injected(t, "Galera node killed")
		address.Point(nodes[0].Addr)
		eventually(t, "the cluster to drop the node", func() bool { return nodes[0].status("wsrep_cluster_size") == "2" })
		must(t, l.stop())
		_ = orphaned.stop()
		f.recover(append(all, f.startAt(nodes[1].Addr))...)
		f.requireNoJump()
	})
}

// MariaDB does not report an abort that meets a statement being prepared: it goes
// on outside the transaction, and acknowledges the COMMIT. Statements are prepared
// at their first use, so this starts allocators over and over on every node.
func TestGaleraAbortsThatMeetANewConnectionAreNotMissed(t *testing.T) {
	t.Parallel()
	nodes := startGalera(t)
	f := newFleet(t, nodes[0].NewDB(t), ordered, tickets, serials, snowflakes)
	f.draw(f.start())
	var group errgroup.Group
	for _, n := range append(nodes, nodes...) {
		n.catchUp(nodes[0])
		db := f.db.Via(t, n.Addr)
		group.Go(func() (err error) {
			for i := 0; i < byPass(25, 200) && err == nil; i++ {
				p := &process{driver: db.Driver, dsn: db.DSN, generators: map[string]allot.Generator{}}
				id := int(clientIDs.Add(1))
				for _, s := range []*scheme{tickets, f.schemes[i%len(f.schemes)]} {
					var reply Reply
					err = errors.Join(err, p.Draw(Request{Scheme: s.name, Count: s.count()}, &reply))
					f.histories[s].Record(id, reply.Callers[:]...)
					if reply.Err != "" {
						err = errors.New(reply.Err)
					}
				}
				p.close()
			}
			return err
		})
	}
	must(t, group.Wait())
}

func TestASynchronousStandbyHoldsEveryIssuedID(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		primary := startPrimary(t, testdb.Postgres)
		standby := primary.addReplica()
		primary.waitFor(standby, "on")
		address := testdb.Proxy(t, primary.Addr)
		f := newFleet(t, primary.NewDB(t), allSchemes...)
		f.addr = address.Addr
		clients := []*client{f.start(), f.start()}
		f.draw(clients...)

		standby.link.BlackHole()
		injected(t, "synchronous standby cut off")
		if _, err := clients[0].drawWithin(fixed, fixed.count(), byPass(time.Second, 20*time.Second)); err == nil {
			t.Error("a reservation was used that the standby had not confirmed")
		}
		primary.Kill()
		standby.promote()
		injected(t, "synchronous standby promoted")

		f.db = f.db.Via(t, standby.Addr)
		issued := f.issued()
		for s, mark := range f.marks(f.db) {
			if issued[s] > mark {
				t.Errorf("%s issued %d, but the standby knows only of %d", s.name, issued[s], mark)
			}
		}
		address.Point(standby.Addr)
		f.recover(append(clients, f.start())...)
	})
}

func TestAStrongerCommitSettingIsNotWeakened(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t, testdb.Postgres)
	standby := primary.addReplica()
	f := newFleet(t, primary.NewDB(t), fixed)
	standby.catchUp(primary)
	primary.waitFor(standby, "remote_apply")
	// Under any weaker setting, a commit now returns well before it is applied.
	standby.admin.MustExec(t, "ALTER SYSTEM SET recovery_min_apply_delay = '300ms'")
	standby.admin.MustExec(t, "SELECT pg_reload_conf()")
	copied, c := f.db.Via(t, standby.Addr), f.start()
	for range 3 {
		must(t, c.draw(fixed, 10))
		if issued, applied := f.issued()[fixed], fixed.reserved(t, copied); issued > applied {
			t.Fatalf("%d was issued when the standby had applied only %d", issued, applied)
		}
	}
}

// waitFor makes a PostgreSQL primary's commits wait for its one standby.
func (n *node) waitFor(standby *node, level string) {
	standby.catchUp(n)
	n.admin.MustExec(n.t, "ALTER SYSTEM SET synchronous_standby_names = '*'")
	n.admin.MustExec(n.t, "ALTER SYSTEM SET synchronous_commit = "+level)
	n.admin.MustExec(n.t, "SELECT pg_reload_conf()")
	eventually(n.t, "the standby to be synchronous", func() bool {
		return n.admin.Int(n.t, "SELECT COUNT(*) FROM pg_stat_replication WHERE sync_state = 'sync'") == 1
	})
}
