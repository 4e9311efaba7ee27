package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// startGroup starts a MySQL Group Replication cluster of three members, of which
// the first is the primary.
func startGroup(t *testing.T) []*node {
	name := uuid.NewString()
	var members []*node
	for i := range 3 {
		// With the MySQL stack, members talk through the ports that clients use.
		m := newNode(t, testdb.Start(t, testdb.MySQL,
			fmt.Sprint("--server-id=", i+1), "--report-host=127.0.0.1", "--log-bin=binlog", "--gtid-mode=ON", "--enforce-gtid-consistency=ON",
			"--plugin-load-add=group_replication.so", "--group-replication-group-name="+name, "--group-replication-start-on-boot=OFF",
			"--group-replication-communication-stack=MYSQL", "--group-replication-member-expel-timeout=0",
		))
		m.admin.MustExec(t, "CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' FOR CHANNEL 'group_replication_recovery'")
		members = append(members, m)
	}
	members[0].admin.MustExec(t, "SET GLOBAL group_replication_bootstrap_group = ON")
	for _, m := range members {
		m.join(members)
	}
	members[0].admin.MustExec(t, "SET GLOBAL group_replication_bootstrap_group = OFF")
	members[0].addAppUser()
	return members
}

func (n *node) join(group []*node) {
	n.t.Helper()
	var seeds []string
	for _, member := range group {
		seeds = append(seeds, member.Addr)
	}
	n.admin.MustExec(n.t, "SET GLOBAL group_replication_local_address = '"+n.Addr+"'")
	n.admin.MustExec(n.t, "SET GLOBAL group_replication_group_seeds = '"+strings.Join(seeds, ",")+"'")
	n.admin.MustExec(n.t, "START GROUP_REPLICATION")
	expect.Eventually(n.t, "the member to come online", func() bool { return n.isMember("member_state = 'ONLINE'") })
}

// isMember reports whether n is in its group, and meets a condition there.
func (n *node) isMember(condition string) bool {
	return n.admin.Int(n.t, "SELECT COUNT(*) FROM performance_schema.replication_group_members WHERE member_id = @@server_uuid AND "+condition) == 1
}

// awaitPrimary returns the candidate that takes writes, once one does.
func awaitPrimary(t *testing.T, candidates ...*node) (primary *node) {
	t.Helper()
	expect.Eventually(t, "a primary", func() bool {
		for _, primary = range candidates {
			if primary.isMember("member_role = 'PRIMARY' AND NOT @@super_read_only") {
				return true
			}
		}
		return false
	})
	return primary
}

// A majority has every commit, so nothing is lost and there is no control.
func TestGroupReplicationSurvivesAnElectionAndARejoin(t *testing.T) {
	t.Parallel()
	members := startGroup(t)
	first := members[0]
	address := testdb.Proxy(t, first.Addr)
	f := newFleet(t, first.NewDB(t), allSchemes...)
	f.addr = address.Addr
	clients := []*client{f.start(), f.start()}
	f.take(clients...)
	members[1].catchUp(first)
	requireRefusal(t, f.db.Via(t, members[1].Addr), "primary")

	// underLoad moves the address to the member that elect returns.
	underLoad := func(fault string, elect func() *node) {
		traffic := f.load(clients...)
		time.Sleep(requestInterval)
		primary := elect()
		address.Point(primary.Addr)
		countFault(t, fault)
		f.db = f.db.Via(t, primary.Addr)
		f.db.SetMaxIdleConns(0)
		f.runShortLivedClient()
		_ = traffic.stop() // callers may see errors while there is no primary
		f.takeRetrying(clients...)
	}
	for range byPass(1, 3) {
		underLoad("Group Replication primary killed", func() *node {
			first.Kill()
			return awaitPrimary(t, members[1:]...)
		})
		first.Restart()
		first.join(members)
		underLoad("Group Replication switched back to a rejoined member", func() *node {
			first.admin.MustExec(t, "SELECT group_replication_set_as_primary(@@server_uuid)")
			return awaitPrimary(t, first)
		})
	}
}
