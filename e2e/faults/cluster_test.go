package faults

import (
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// A cluster is a primary behind a virtual address, with two databases that each have a
// fleet. The clients of one fleet live through a failover. Those of the other all die
// with the primary, so that no process is left to notice the loss.
type cluster struct {
	t             *testing.T
	primary       *node
	address       *testdb.Network
	living, dying *runningFleet
}

// A runningFleet is a fleet and its running clients.
type runningFleet struct {
	*fleet
	clients []*client
}

func newCluster(t *testing.T, primary *node, schemes ...*scheme) *cluster {
	s := &cluster{t: t, primary: primary, address: testdb.Proxy(t, primary.Addr)}
	s.living, s.dying = &runningFleet{fleet: newFleet(t, primary.NewDB(t), schemes...)}, &runningFleet{fleet: newFleet(t, primary.NewDB(t), schemes...)}
	for _, c := range s.fleets() {
		c.addr = s.address.Addr
	}
	return s
}

// newWarmCluster returns a cluster whose clients have used every scheme and the control.
func newWarmCluster(t *testing.T, primary *node) *cluster {
	s := newCluster(t, primary, withControl()...)
	s.warm()
	return s
}

func (s *cluster) fleets() []*runningFleet { return []*runningFleet{s.living, s.dying} }

func (s *cluster) warm() {
	for _, c := range s.fleets() {
		c.clients = append(c.clients, c.start(), c.start())
		c.take(c.clients...)
		c.take(c.clients...)
	}
}

// issueAboveReserved issues IDs above all that the primary has reserved so far. It starts a
// new client for that, because a running one may hold minutes of IDs in its buffer.
func (s *cluster) issueAboveReserved() {
	for _, c := range s.fleets() {
		marks, newcomer := c.marks(c.db), c.start()
		c.takeUntilAbove(marks, newcomer)
		c.clients = append(c.clients, newcomer)
		c.take(c.clients...)
	}
}

// failOver kills the primary under load, calls ready to prepare its successor, and moves
// the address there. It requires that the successor has lost reservations in every
// scheme, and that every client then reserves on the successor.
func (s *cluster) failOver(successor *node, ready func()) {
	t := s.t
	t.Helper()
	controlBefore := map[*runningFleet]int64{}
	writes := map[*runningFleet]map[*scheme]int64{s.living: s.living.writes(), s.dying: s.dying.writes()}
	loads := map[*runningFleet]*load{s.living: s.living.load(s.living.clients...), s.dying: s.dying.load(s.dying.clients...)}
	time.Sleep(requestInterval / 2)
	s.primary.Kill()
	for _, c := range s.dying.clients {
		c.kill()
	}
	s.dying.clients = nil
	ready()

	issued := map[*runningFleet]map[*scheme]int64{}
	for _, c := range s.fleets() {
		c.db = c.db.Via(t, successor.Addr)
		issued[c] = c.issued()
		c.requireLoss()
		for scheme, known := range c.writes() {
			if known >= writes[c][scheme] {
				t.Fatalf("%s lost nothing: the successor has all its %d writes", scheme.name, known)
			}
		}
		controlBefore[c] = c.controlDuplicates()
	}
	s.primary = successor
	s.address.Point(successor.Addr)

	for _, c := range []*runningFleet{s.dying, s.living} {
		fresh := []*client{c.start(), c.start()}
		c.takeUntilAbove(issued[c], fresh...)
		_ = loads[c].stop() // callers may see errors while there is no primary
		c.clients = append(c.clients, fresh...)
		c.requireRecovery(c.clients...)
		for scheme, mark := range c.marks(c.db) {
			if mark <= issued[c][scheme] {
				t.Errorf("%s never reserved on the successor", scheme.name)
			}
		}

		// What old clients hand back now must not undo the jump.
		for _, old := range c.clients[:len(c.clients)-1] {
			old.stop()
		}
		c.clients = []*client{fresh[1], c.start()}
		c.take(c.clients...)
		c.requireControlDuplicates(controlBefore[c])
	}
}

// stall stops replication once the replica has caught up, and has traffic go on.
func (s *cluster) stall(replica *node) {
	replica.stall(s.primary)
	s.issueAboveReserved()
}

// lag keeps the replica half a second behind steady traffic. Replication then breaks,
// and the primary goes on alone for a moment.
func (s *cluster) lag(replica *node) {
	replica.catchUp(s.primary)
	copied := s.dying.db.Via(s.t, replica.Addr)
	before := fixed.reserved(s.t, copied)
	replica.link.Latency(500 * time.Millisecond)
	loads := []*load{s.living.load(s.living.clients...), s.dying.load(s.dying.clients...)}
	expect.Eventually(s.t, "the replica to trail the traffic", func() bool {
		mark := fixed.reserved(s.t, copied)
		return before < mark && mark < s.dying.issued()[fixed]
	})
	replica.link.BlackHole()
	for _, l := range loads {
		expect.NoError(s.t, l.stop())
	}
	s.issueAboveReserved()
}

func (s *cluster) promote(replica *node, fault string) {
	s.t.Helper()
	s.failOver(replica, replica.promote)
	countFault(s.t, fault)
}

// restore dumps both databases, has traffic go on, and fails over to the dumps.
func (s *cluster) restore(successor *node, clear func(), fault string) {
	dumps := [][]byte{s.primary.dump(s.living.db.Name), s.primary.dump(s.dying.db.Name)}
	s.issueAboveReserved()
	s.failOver(successor, func() {
		s.address.Cut()
		clear()
		for _, dump := range dumps {
			successor.load(dump)
		}
	})
	countFault(s.t, fault)
}
