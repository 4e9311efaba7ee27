package faults

import (
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// A site is a cluster behind one virtual address, with two fleets on it. The
// clients of one live through a failover. Those of the other all die with the
// primary, so that no process is left to notice the loss.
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

// failOver kills the primary under load, readies its successor, and moves the address.
// It requires that the successor lacks reservations of every scheme whose IDs were
// issued, and that every client then reserves on the successor.
func (s *site) failOver(successor *node, ready func()) {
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

	for i, c := range []*crew{s.dying, s.living} {
		fresh := []*client{c.start(), c.start()}
		c.drawPast(issued[c], fresh...)
		_ = loads[1-i].stop() // callers may see errors while there is no primary
		c.clients = append(c.clients, fresh...)
		c.recover(c.clients...)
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
		c.draw(c.clients...)
		c.requireControlDuplicates(controlBefore[c])
	}
}

// stall stops replication once the replica has caught up, and has traffic go on.
func (s *site) stall(replica *node) {
	replica.stall(s.primary)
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
	expect.Eventually(s.t, "the replica to trail the traffic", func() bool {
		mark := fixed.reserved(s.t, copied)
		return before < mark && mark < s.dying.issued()[fixed]
	})
	replica.link.BlackHole()
	for _, l := range loads {
		expect.NoError(s.t, l.stop())
	}
	s.outrun()
}

func (s *site) promote(replica *node, fault string) {
	s.t.Helper()
	s.failOver(replica, replica.promote)
	injected(s.t, fault)
}

// restore dumps both databases, has traffic go on, and fails over to the dumps.
func (s *site) restore(successor *node, clear func(), fault string) {
	dumps := [][]byte{s.primary.dump(s.living.db.Name), s.primary.dump(s.dying.db.Name)}
	s.outrun()
	s.failOver(successor, func() {
		s.address.Cut()
		clear()
		for _, dump := range dumps {
			successor.load(dump)
		}
	})
	injected(s.t, fault)
}
