package faults

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// A storm injects faults in random order into a fleet under steady load.
type storm struct {
	*fleet
	rand    *rand.Rand
	server  *node
	network *testdb.Network
	traffic *load
	clients []*client
	crashes int // of the database
}

type fault struct {
	name   string
	inject func(*storm)
}

// These need no database server.
var commonFaults = []fault{
	{"Redis killed", func(s *storm) { s.redis.Restart() }},
	{"Redis paused", func(s *storm) { s.during(s.redis.Pause, s.redis.Resume) }},
	{"client killed", func(s *storm) { s.replace((*client).kill) }},
	{"client stopped under load", func(s *storm) { s.replace((*client).stop) }},
	{"client paused", func(s *storm) {
		c := s.clients[s.rand.IntN(len(s.clients))]
		s.during(c.Pause, c.Resume)
	}},
}

var serverFaults = []fault{
	{"database killed", func(s *storm) {
		s.server.Restart()
		s.crashes++
	}},
	{"database paused", func(s *storm) { s.during(s.server.Pause, s.server.Resume) }},
	{"network cut", func(s *storm) { s.during(s.network.Cut, s.network.Heal) }},
	{"black hole", func(s *storm) { s.during(s.network.BlackHole, s.network.Heal) }},
	{"commit's reply lost", func(s *storm) { await(s.t, "a commit", s.network.DropReply(testdb.Commit)) }},
	{"reservation's reply lost", func(s *storm) { await(s.t, "a reservation", s.network.DropReply(fixed.name)) }},
}

func (s *storm) pause(most time.Duration) { time.Sleep(time.Duration(s.rand.Int64N(int64(most)))) }

func (s *storm) during(begin, end func()) {
	begin()
	time.Sleep(requestInterval) // long enough to meet a request
	s.pause(500 * time.Millisecond)
	end()
}

func (s *storm) replace(end func(*client)) {
	i := s.rand.IntN(len(s.clients))
	end(s.clients[i])
	s.clients[i] = s.start()
	s.traffic.add(s.clients[i])
}

func TestAStormOfCrashesPausesAndPartitionsRepeatsNoID(t *testing.T) {
	onEach(t, databases, func(t *testing.T, k testdb.Kind) {
		s := &storm{rand: rand.New(rand.NewPCG(*seed, uint64(len(k))))}
		faults := append([]fault{}, commonFaults...)
		if k == testdb.SQLite {
			s.fleet = newFleet(t, testdb.New(t, k), allSchemes...)
		} else {
			s.server = startServer(t, k)
			s.fleet = newFleet(t, s.server.NewDB(t), allSchemes...)
			s.network = testdb.Proxy(t, s.addr)
			s.addr = s.network.Addr
			faults = append(faults, serverFaults...)
		}
		s.clients = []*client{s.start(), s.start(), s.start()}
		s.take(s.clients...)
		s.traffic = s.load(s.clients...)
		for range byPass(1, 5) {
			for _, i := range s.rand.Perm(len(faults)) {
				s.pause(requestInterval)
				faults[i].inject(s)
				countFault(t, faults[i].name)
				for scheme, before := range s.issued() {
					expect.Eventually(t, scheme.name+" to resume after: "+faults[i].name, func() bool {
						return s.issued()[scheme] > before+int64(scheme.count())
					})
				}
			}
		}
		_ = s.traffic.stop()
		s.requireRecovery(s.clients...)
		s.requireAFailoverAtMostFor(s.crashes)
	})
}
