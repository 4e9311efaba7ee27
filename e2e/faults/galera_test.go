package faults

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// galeraFlags is [testdb.GaleraFlags] for a node with a server ID of its own.
func galeraFlags(t *testing.T, cluster string, serverID int, peers ...string) (flags []string, peerAddr string) {
	flags, peerAddr = testdb.GaleraFlags(t, peers...)
	return append(flags, "--wsrep-cluster-name="+cluster, fmt.Sprint("--server-id=", serverID)), peerAddr
}

// startGalera starts a three-node Galera cluster.
func startGalera(t *testing.T) []*node {
	var nodes []*node
	var peers []string
	for i := range 3 {
		flags, addr := galeraFlags(t, "main", i+1, peers...)
		n := startNode(t, testdb.MariaDB, flags...)
		n.AwaitSynced()
		nodes, peers = append(nodes, n), append(peers, addr)
	}
	if size := nodes[0].status("wsrep_cluster_size"); size != "3" {
		t.Fatalf("the cluster has %s nodes", size)
	}
	nodes[0].addAppUser()
	return nodes
}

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
			f.take(all...)
		}
		expect.Eventually(t, "the nodes to conflict, without which this scenario proves nothing", func() bool {
			f.take(all...)
			return slices.ContainsFunc(nodes, func(n *node) bool {
				return n.status("wsrep_local_cert_failures") != "0" || n.status("wsrep_local_bf_aborts") != "0"
			})
		})

		// A node that is not ready answers every statement with error 1047.
		l := f.load(all...)
		control, err := nodes[1].admin.Conn(t.Context())
		expect.NoError(t, err)
		for _, setting := range []string{"ALL", "NONE"} {
			_, err := control.ExecContext(t.Context(), "SET GLOBAL wsrep_reject_queries = '"+setting+"'")
			expect.NoError(t, err)
			time.Sleep(3 * requestInterval)
		}
		expect.NoError(t, control.Close())
		countFault(t, "Galera node not ready")
		expect.NoError(t, l.stop())

		l, orphaned := f.load(steady...), f.load(moved)
		time.Sleep(requestInterval)
		nodes[2].Kill()
		countFault(t, "Galera node killed")
		address.Point(nodes[0].Addr)
		expect.Eventually(t, "the cluster to drop the node", func() bool { return nodes[0].status("wsrep_cluster_size") == "2" })
		expect.NoError(t, l.stop())
		_ = orphaned.stop()
		f.requireRecovery(append(all, f.startAt(nodes[1].Addr))...)
		f.requireNoJump()
	})
}

// If Galera aborts a transaction while a statement is being prepared, MariaDB reports
// nothing: it goes on outside the transaction, and acknowledges the COMMIT.
// Statements are prepared at their first use, so this starts allocators over and over
// on every node.
func TestGaleraAbortsThatMeetANewConnectionAreNotMissed(t *testing.T) {
	t.Parallel()
	nodes := startGalera(t)
	f := newFleet(t, nodes[0].NewDB(t), ordered, tickets, serials, snowflakes)
	f.take(f.start())
	var group errgroup.Group
	for _, n := range append(nodes, nodes...) {
		n.catchUp(nodes[0])
		db := f.db.Via(t, n.Addr)
		group.Go(func() (err error) {
			for i := 0; i < byPass(25, 200) && err == nil; i++ {
				p := &process{driver: db.Driver, dsn: db.DSN, generators: map[string]allot.Generator{}}
				// Six writers abort each other all the time. On a slow machine, one of them
				// can lose every conflict for longer than the default timeout.
				p.config = allocator.Config{Timeout: expect.WaitLimit}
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
	expect.NoError(t, group.Wait())
}

// The copy brings the first cluster's UUID with it. One node stands for each cluster.
func TestAGaleraClusterSeededFromAnotherAndPromotedRepeatsNoID(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		flags, _ := galeraFlags(t, "main", 1)
		primary := startNode(t, testdb.MariaDB, append(flags, "--log-bin=binlog")...)
		primary.AwaitSynced()
		primary.addAppUser()
		f := newFleet(t, primary.NewDB(t), withControl()...)
		position := primary.admin.Text(t, "SELECT @@gtid_binlog_pos")

		flags, _ = galeraFlags(t, "recovery", 2)
		follower := newNode(t, testdb.StartOn(t, testdb.MariaDB, primary.coldCopy(), flags...))
		primary.AwaitSynced()
		follower.AwaitSynced()
		if a, b := primary.status("wsrep_cluster_state_uuid"), follower.status("wsrep_cluster_state_uuid"); a != b {
			t.Fatalf("the clusters' UUIDs are %s and %s, so this scenario proves nothing", a, b)
		}
		follower.link = testdb.Proxy(t, primary.Addr)
		host, port, err := net.SplitHostPort(follower.link.Addr)
		expect.NoError(t, err)
		follower.admin.MustExec(t, "SET GLOBAL gtid_slave_pos = '"+position+"'")
		follower.admin.MustExec(t, fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos", host, port))
		follower.admin.MustExec(t, "START REPLICA")

		f.runShortLivedClient()
		follower.stall(primary)
		f.loseCommitsAndResume("Galera cluster promoted that followed another", func() { f.failOver(primary, follower) })
	})
}
