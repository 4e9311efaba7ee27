package faults

import (
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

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
		f.take(clients...)

		standby.link.BlackHole()
		countFault(t, "synchronous standby cut off")
		if _, err := clients[0].takeWithin(fixed, fixed.count(), byPass(time.Second, 20*time.Second)); err == nil {
			t.Error("a reservation was used that the standby had not confirmed")
		}
		primary.Kill()
		standby.promote()
		countFault(t, "synchronous standby promoted")

		f.db = f.db.Via(t, standby.Addr)
		issued := f.issued()
		for s, mark := range f.marks(f.db) {
			if issued[s] > mark {
				t.Errorf("%s issued %d, but the standby knows only of %d", s.name, issued[s], mark)
			}
		}
		address.Point(standby.Addr)
		f.requireRecovery(append(clients, f.start())...)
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
		expect.NoError(t, c.take(fixed, 10))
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
	expect.Eventually(n.t, "the standby to be synchronous", func() bool {
		return n.admin.Int(n.t, "SELECT COUNT(*) FROM pg_stat_replication WHERE sync_state = 'sync'") == 1
	})
}
