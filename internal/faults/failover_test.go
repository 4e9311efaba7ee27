package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/allot/allot/internal/testdb"
)

// A site is a cluster behind one virtual address, with two fleets on it. The
// clients of one live through a failover. Those of the other all die with the
// primary, so that only the row can defend them.
type site struct {
	t             *testing.T
	primary       *node
	address       *testdb.Network
	living, dying *crew
}

// A crew is a fleet and its running clients.
type crew struct {
	*fleet
	clients []*client
}

func newSite(t *testing.T, primary *node, schemes ...*scheme) *site {
	s := &site{t: t, primary: primary, address: testdb.Proxy(t, primary.Addr)}
	s.living, s.dying = &crew{fleet: newFleet(t, primary.NewDB(t), schemes...)}, &crew{fleet: newFleet(t, primary.NewDB(t), schemes...)}
	for _, c := range s.crews() {
		c.addr = s.address.Addr
	}
	return s
}

// newFullSite has every scheme and the control in use.
func newFullSite(t *testing.T, primary *node) *site {
	s := newSite(t, primary, withControl()...)
	s.warm()
	return s
}

func (s *site) crews() []*crew { return []*crew{s.living, s.dying} }

func (s *site) warm() {
	for _, c := range s.crews() {
		c.clients = append(c.clients, c.start(), c.start())
		c.draw(c.clients...)
		c.draw(c.clients...)
	}
}

// outrun issues IDs above all that the primary has reserved so far. Old clients
// may hold minutes of traffic, so it takes a new one.
func (s *site) outrun() {
	for _, c := range s.crews() {
		marks, newcomer := c.marks(c.db), c.start()
		c.drawPast(marks, newcomer)
		c.clients = append(c.clients, newcomer)
		c.draw(c.clients...)
	}
}

// failOver kills the primary under load, readies its heir, and moves the address.
// It requires that the heir lacks reservations of every scheme whose IDs were
// issued, and that every client then reserves on the heir.
func (s *site) failOver(heir *node, ready func()) {
	t := s.t
	t.Helper()
	controlBefore := map[*crew]int64{}
	writes := map[*crew]map[*scheme]int64{s.living: s.living.writes(), s.dying: s.dying.writes()}
	loads := []*load{s.living.load(s.living.clients...), s.dying.load(s.dying.clients...)}
	time.Sleep(pace / 2)
	s.primary.Kill()
	for _, c := range s.dying.clients {
		c.kill()
	}
	s.dying.clients = nil
	ready()

	issued := map[*crew]map[*scheme]int64{}
	for _, c := range s.crews() {
		c.db = c.db.Via(t, heir.Addr)
		issued[c] = c.issued()
		for scheme, mark := range c.marks(c.db) {
			if issued[c][scheme] <= mark {
				t.Fatalf("%s lost nothing: the heir knows of %d, and %d was the highest issued", scheme.name, mark, issued[c][scheme])
			}
		}
		for scheme, known := range c.writes() {
			if known >= writes[c][scheme] {
				t.Fatalf("%s lost nothing: the heir has all its %d writes", scheme.name, known)
			}
		}
		controlBefore[c] = c.controlDuplicates()
	}
	s.primary = heir
	s.address.Point(heir.Addr)

	for i, c := range []*crew{s.dying, s.living} {
		fresh := []*client{c.start(), c.start()}
		c.drawPast(issued[c], fresh...)
		_ = loads[1-i].stop() // callers may see errors while there is no primary
		c.clients = append(c.clients, fresh...)
		c.recover(c.clients...)
		for scheme, mark := range c.marks(c.db) {
			if mark <= issued[c][scheme] {
				t.Errorf("%s never reserved on the heir", scheme.name)
			}
		}

		// What old clients hand back now must not undo the jump.
		for _, old := range c.clients[:len(c.clients)-1] {
			old.stop()
		}
		c.clients = []*client{fresh[1], c.start()}
		c.draw(c.clients...)
		c.requireControlDuplicates(controlBefore[c])
	}
}

// stall stops replication once the replica has caught up, and has traffic go on.
func (s *site) stall(replica *node) {
	replica.catchUp(s.primary)
	replica.link.BlackHole()
	s.outrun()
}

// lag keeps the replica half a second behind steady traffic. The stream breaks
// while it trails, and the primary lives a moment longer.
func (s *site) lag(replica *node) {
	replica.catchUp(s.primary)
	copied := s.dying.db.Via(s.t, replica.Addr)
	before := fixed.reserved(s.t, copied)
	replica.link.Latency(500 * time.Millisecond)
	loads := []*load{s.living.load(s.living.clients...), s.dying.load(s.dying.clients...)}
	eventually(s.t, "the replica to trail the traffic", func() bool {
		mark := fixed.reserved(s.t, copied)
		return before < mark && mark < s.dying.issued()[fixed]
	})
	replica.link.BlackHole()
	for _, l := range loads {
		must(s.t, l.stop())
	}
	s.outrun()
}

func (s *site) promote(replica *node, fault string) {
	s.t.Helper()
	s.failOver(replica, replica.promote)
	injected(s.t, fault)
}

func TestPromotingALaggingReplicaRepeatsNoID(t *testing.T) {
	repeatOnEach(t, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		replica := primary.addReplica()
		s := newFullSite(t, primary)
		s.lag(replica)
		s.promote(replica, "lagging replica promoted")
	})
}

func TestPromotingAStalledReplicaRepeatsNoID(t *testing.T) {
	repeatOnEach(t, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		replica := primary.addReplica()
		s := newFullSite(t, primary)
		s.stall(replica)
		for _, c := range s.crews() { // a tenfold burst that the replica never hears of
			c.together(c.clients[:1], func(c *client, s *scheme) error { return c.draw(s, 10*s.count()) })
		}
		s.promote(replica, "stalled replica promoted")
	})
}

func TestTwoFailoversInARowRepeatNoID(t *testing.T) {
	repeatOnEach(t, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		second := primary.addReplica()
		third := second.addReplica()
		s := newFullSite(t, primary)
		for _, heir := range []*node{second, third} {
			s.stall(heir)
			s.promote(heir, "replica promoted, one of two in a row")
		}
	})
}

// Both are outside the default promise. The burst outgrows any ceiling that
// follows traffic, and the third server jumps from the same row as the second.
func TestADeclaredRateSurvivesAThousandfoldBurstAndAReplicaThatMissedAFailover(t *testing.T) {
	repeatOnEach(t, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		second, third := primary.addReplica(), primary.addReplica()
		s := newSite(t, primary, rated, control)
		s.warm()
		third.catchUp(primary)
		third.link.BlackHole()
		s.stall(second)
		for _, c := range s.crews() {
			must(t, c.clients[0].draw(rated, 2_000_000))
		}
		s.promote(second, "stalled replica promoted")
		s.promote(third, "replica promoted that missed a failover")
	})
}

// restore dumps both databases, has traffic go on, and fails over to the dumps.
func (s *site) restore(heir *node, clear func(), fault string) {
	dumps := [][]byte{s.primary.dump(s.living.db.Name), s.primary.dump(s.dying.db.Name)}
	s.outrun()
	s.failOver(heir, func() {
		s.address.Cut()
		clear()
		for _, dump := range dumps {
			heir.load(dump)
		}
	})
	injected(s.t, fault)
}

func TestLoadingAnOldDumpOnANewServerRepeatsNoID(t *testing.T) {
	repeatOnEach(t, func(t *testing.T, k testdb.Kind) {
		fresh := startServer(t, k)
		newFullSite(t, startServer(t, k)).restore(fresh, func() {}, "old dump loaded on a new server")
	})
}

// MariaDB has no server_uuid, so a new server with the default server_id and port
// looks just like the old one.
func TestLoadingAnOldDumpOnAMariaDBThatLooksTheSameRepeatsNoID(t *testing.T) {
	t.Parallel()
	server := startServer(t, testdb.MariaDB)
	s := newFullSite(t, server)
	time.Sleep(time.Second) // the precision of a table's creation time
	s.restore(server, func() {
		server.Restart()
		for _, c := range s.crews() {
			server.admin.MustExec(t, "DROP DATABASE "+c.db.Name)
		}
	}, "old dump loaded on a server that looks the same")
}

func TestSemiSynchronousMySQLThatTurnedAsynchronousRepeatsNoID(t *testing.T) {
	t.Parallel()
	repeat(t, func(t *testing.T) {
		primary := startPrimary(t, testdb.MySQL, "--plugin-load-add=semisync_source.so")
		replica := primary.addReplica("--plugin-load-add=semisync_replica.so", "--rpl-semi-sync-replica-enabled=1")
		primary.admin.MustExec(t, "SET GLOBAL rpl_semi_sync_source_enabled = 1")
		s := newFullSite(t, primary)
		if primary.status("Rpl_semi_sync_source_yes_tx") == "0" {
			t.Fatal("no commit was semi-synchronous")
		}
		primary.admin.MustExec(t, "SET GLOBAL rpl_semi_sync_source_timeout = ?", byPass(500, 10_000))
		replica.catchUp(primary)
		replica.link.BlackHole()
		s.outrun()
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
		s := newSite(t, primary, withControl()...)
		bouncer := testdb.StartPgBouncer(t, s.living.db.Via(t, s.address.Addr).As(t, appUser, appPassword))
		s.living.addr, s.dying.addr = bouncer.Addr, bouncer.Addr
		s.warm()
		s.lag(replica)
		s.promote(replica, "replica promoted behind PgBouncer")
	})
}

func TestAnIdleProcessRepairsARowRewoundOnTheSameServer(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		f := newFleet(t, startServer(t, k).NewDB(t), buffered, fixed)
		f.db.MustExec(t, "CREATE TABLE backup AS SELECT * FROM id_generator")
		idle, gone := f.start(), f.start()
		f.draw(idle)
		f.recover(gone) // reserves above all that the idle one knows of
		gone.kill()
		issued := f.issued()

		restore := "UPDATE id_generator SET max_id = 0"
		for _, column := range []string{"revision", "ceiling_id", "ceiling_ms", "ceiling_rate", "usage_rate"} {
			restore += fmt.Sprintf(", %[1]s = (SELECT %[1]s FROM backup WHERE backup.biz_tag = id_generator.biz_tag)", column)
		}
		f.db.MustExec(t, restore)
		injected(t, "row rewound on the same server")

		eventually(t, "the repair", func() bool {
			marks := f.marks(f.db)
			return marks[buffered] > 0 && marks[fixed] > 0
		})
		f.drawPast(issued, f.start(), idle)
	})
}
