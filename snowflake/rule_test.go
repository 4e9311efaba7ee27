package snowflake

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
)

var histories = flag.Int("histories", 500, "how many random histories the lease rule is tested on")

// A simulation runs real generators and their real lease code on one goroutine, against a
// database in memory and a clock that it moves itself.
type simulation struct {
	random    *rand.Rand
	layout    Layout
	now       time.Time
	db        *memoryDatabase
	backups   []leaseTables
	running   []*process
	all       []*process
	deletions int             // how often deleteRowsUnder has emptied the tables
	noWait    context.Context // cancelled, so that a call fails where it would wait
}

// A process is one generator, with everything that it has been granted and has issued.
type process struct {
	*Generator
	network *unreliableStore
	skew    time.Duration
	granted []reservation
	issued  []Parts
}

func newSimulation(seed uint64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), now: testStart}
	s.layout = Layout{Tick: pick(s, time.Millisecond, time.Second), TimeBits: 37, WorkerBits: s.random.IntN(4), SequenceBits: 2}
	s.layout.ClockBits = pick(s, 0, 0, 2)
	s.db = newMemoryDatabase(func() time.Time { return s.now }, s.wait)
	s.backups = []leaseTables{s.db.backup()}
	var cancel context.CancelFunc
	s.noWait, cancel = context.WithCancel(context.Background())
	cancel()
	return s
}

func pick[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *simulation) wait(d time.Duration) { s.now = s.now.Add(d) }

func (s *simulation) randomSkew() time.Duration {
	return pick(s, 0, 0, 0, -time.Hour, 90*time.Second, 700*time.Second)
}

// start starts a process, which may have a wrong clock.
func (s *simulation) start(workers int, runway, skew time.Duration) *process {
	p := &process{skew: skew}
	clock := func() time.Time { return s.now.Add(p.skew) }
	cfg := expect.Value(quiet(Config{Layout: s.layout, Workers: workers, Runway: runway, Clock: clock}).checked())
	p.network = &unreliableStore{reservationStore: newLeaseStore(s.db, cfg)}
	p.Generator = newGenerator(cfg, p.network)
	s.running, s.all = append(s.running, p), append(s.all, p)
	p.renewLease(false)
	return p
}

func (p *process) renewLease(dropReply bool) {
	p.network.dropReplies.Store(dropReply)
	if p.renew(context.Background()) == nil {
		p.granted = append(p.granted, p.latest)
	}
}

func (s *simulation) issue(p *process) {
	if id, err := p.Next(s.noWait); err == nil {
		p.issued = append(p.issued, expect.Value(s.layout.Decode(id)))
	}
}

// stop ends a process, by Close or by kill -9.
func (s *simulation) stop(p *process, clean bool) {
	s.running = slices.DeleteFunc(s.running, func(other *process) bool { return other == p })
	lastUsed := p.stopIssuing()
	if clean && p.store.release(context.Background(), lastUsed) == nil {
		for i := range p.granted {
			p.granted[i].until = min(p.granted[i].until, lastUsed)
		}
	}
}

// deleteRowsUnder empties the tables with no sign of a failover, and lets p renew first.
// Only a lease that outlasts the last failover's block can show p that rows are missing.
func (s *simulation) deleteRowsUnder(p *process) {
	if len(p.granted) > 0 && p.latest.until > leaseLimit(p.latest.spare, s.db.tables.view.LastFailover) {
		s.deleteRows()
		p.renewLease(false)
	}
}

func (s *simulation) deleteRows() {
	s.db.tables.shared, s.db.tables.leases = sharedRow{}, map[int]leaseRow{}
	s.deletions++
}

// step makes one random thing happen.
func (s *simulation) step() {
	event := s.random.IntN(20)
	if len(s.running) == 0 || (event < 4 && len(s.running) < 5) {
		workers := min(pick(s, 1, 2), regularWorkers(1<<s.layout.WorkerBits))
		s.start(workers, pick(s, minRunway*time.Millisecond, maxRunway*time.Millisecond), s.randomSkew())
		return
	}
	switch p := pick(s, s.running...); {
	case event < 8:
		p.renewLease(s.random.IntN(5) == 0)
	case event < 11:
		s.issue(p)
	case event < 14:
		s.wait(pick(s, time.Millisecond, time.Second, 5*time.Second, 30*time.Second, 5*time.Minute, 721*time.Second, 25*time.Minute))
	case event < 16:
		s.stop(p, pick(s, true, false))
	case event == 16:
		s.backups = append(s.backups, s.db.backup())
	case event == 17:
		s.wait(time.Millisecond)
		s.db.failOverTo(pick(s, s.backups...))
	case event == 18:
		s.issue(p)
		p.skew = s.randomSkew()
		s.issue(p)
	default:
		s.deleteRowsUnder(p)
	}
}

func (r reservation) overlaps(other reservation) bool {
	sharesWorker := slices.ContainsFunc(r.workers, func(worker int) bool { return slices.Contains(other.workers, worker) })
	return sharesWorker && max(r.from, other.from) <= min(r.until, other.until)
}

// check returns an error unless each ID lies in a reservation of its own process and is
// above the one before, no two processes' reservations overlap, and no rewind was
// recorded without a cause.
func (s *simulation) check() error {
	for i, p := range s.all {
		for n, id := range p.issued {
			at := id.Time.UnixMilli()
			if !slices.ContainsFunc(p.granted, reservation{workers: []int{id.Worker}, from: at, until: at}.overlaps) {
				return fmt.Errorf("%+v is outside %+v", id, p.granted)
			}
			if n > 0 && id.ID <= p.issued[n-1].ID {
				return fmt.Errorf("%+v came after %+v", id, p.issued[n-1])
			}
		}
		for _, earlier := range s.all[:i] {
			for _, r := range p.granted {
				if j := slices.IndexFunc(earlier.granted, r.overlaps); j >= 0 {
					return fmt.Errorf("%+v overlaps %+v", r, earlier.granted[j])
				}
			}
		}
	}
	if s.db.distort == nil && s.db.rewinds != s.deletions {
		return fmt.Errorf("%d rewinds were recorded for %d deletions", s.db.rewinds, s.deletions)
	}
	return nil
}

// firstViolation runs random histories until one fails its check.
func firstViolation(distort func(*leaseTables)) error {
	for seed := range uint64(*histories) {
		s := newSimulation(seed)
		s.db.distort = distort
		for range 60 {
			s.step()
		}
		for len(s.running) > 0 {
			s.stop(s.running[0], false)
		}
		if err := s.check(); err != nil {
			return fmt.Errorf("history %d: %w", seed, err)
		}
	}
	return nil
}

// Processes start, renew, issue, stall and stop, with wrong clocks, lost replies and too
// few workers, while the database fails over to backups of any age.
func TestNoTwoGeneratorsEverHoldOneWorkerAtOneTime(t *testing.T) {
	expect.NoError(t, firstViolation(nil))
}

// Each case hides from the rule what one part of it depends on. If the histories then
// showed no overlap, they would not be testing that part.
func TestTheHistoriesFindAnOverlapWithoutAnyOnePartOfTheRule(t *testing.T) {
	for part, distort := range map[string]func(*leaseTables){
		"starting after the previous holder": func(t *leaseTables) {
			for worker, row := range t.leases {
				row.Until--
				t.leases[worker] = row
			}
		},
		"keeping earlier holders' time at Close": func(t *leaseTables) {
			for worker, row := range t.leases {
				row.From = 0
				t.leases[worker] = row
			}
		},
		"blocking after a failover": func(t *leaseTables) { t.shared.AppliedFailover = t.view.LastFailover },
		"blocking for long enough":  func(t *leaseTables) { t.view.LastFailover -= 1000 },
		"the block on regular workers": func(t *leaseTables) {
			t.shared.RegularBlockedUntil = min(t.shared.RegularBlockedUntil, t.view.Now)
		},
		"the block on spares":        func(t *leaseTables) { t.shared.SpareBlockedUntil = 0 },
		"the limit on a lease's end": func(t *leaseTables) { t.view.Now += 1000 },
	} {
		if firstViolation(distort) == nil {
			t.Errorf("no overlap was found without %s", part)
		}
	}
}

// Nothing can keep the newcomer off the first holder's worker. But that holder then sees
// the overlap, and must not go on to take the second holder's worker.
func TestAHolderWhoseWorkerWasLeasedAgainRecordsARewind(t *testing.T) {
	s := newSimulation(0)
	s.layout = Default()
	first, second := s.start(1, 0, 0), s.start(1, 0, 0)
	s.deleteRows()
	s.wait(time.Second)
	s.start(1, 0, 0)
	first.renewLease(false)
	if first.latest.overlaps(second.latest) || !first.latest.abandonPrevious {
		t.Errorf("the first holder has %+v, and the second %+v", first.latest, second.latest)
	}
	expect.Equal(t, "rewinds", s.db.rewinds, 1)
}

func TestAGrantWhoseReplyWasLostDoesNotJoinTwoReservations(t *testing.T) {
	s := newSimulation(0)
	s.layout = Layout{TimeBits: 41, SequenceBits: 12} // one worker
	first := s.start(1, minRunway*time.Millisecond, 0)
	between := s.start(1, minRunway*time.Millisecond, 0)
	first.renewLease(true)
	first.renewLease(false)
	expect.Equal(t, "grants", len(first.granted)+len(between.granted), 3)
	if first.latest.from <= between.latest.until {
		t.Errorf("%+v overlaps %+v", first.latest, between.latest)
	}
}
