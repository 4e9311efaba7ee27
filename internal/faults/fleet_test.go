package faults

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// A fleet is the clients of one database and the history of all they received,
// which is checked when the test ends.
type fleet struct {
	t         *testing.T
	db        *testdb.DB     // on the current primary, for the test's own queries
	addr      string         // where new clients connect
	redis     *testdb.Server // nil unless a scheme needs it
	schemes   []*scheme
	histories map[*scheme]*History
}

func newFleet(t *testing.T, db *testdb.DB, schemes ...*scheme) *fleet {
	f := &fleet{t: t, db: db, addr: db.Addr, schemes: schemes, histories: map[*scheme]*History{}}
	db.SetMaxIdleConns(0) // its server is going to be killed
	must(t, migrations.Up(t.Context(), db.DB))
	if slices.Contains(schemes, viaRedis) {
		f.redis = testdb.StartRedis(t)
	}
	for _, s := range schemes {
		s.create(t, db)
		f.histories[s] = new(History)
	}
	t.Cleanup(f.check)
	return f
}

func (f *fleet) check() {
	for s, h := range f.histories {
		v := h.Check()
		if s == control {
			totals.add(func(sum *tally) { sum.controlDuplicates += v.Duplicates })
			continue
		}
		ids, _ := h.Issued()
		totals.add(func(sum *tally) { sum.ids, sum.duplicates = sum.ids+ids, sum.duplicates+v.Duplicates })
		if v.Duplicates > 0 {
			f.t.Errorf("%s: %d duplicates in %d IDs: %s", s.name, v.Duplicates, ids, v.Example)
		}
		if len(v.Falls) > 0 {
			f.t.Errorf("%s: IDs fell %d times: %s", s.name, len(v.Falls), v.Falls[0])
		}
		if s.check != nil {
			s.check(f.t, h)
		}
		if ids == 0 && !f.t.Failed() && !f.t.Skipped() {
			f.t.Errorf("%s issued nothing", s.name)
		}
	}
}

// controlDuplicates counts the control's duplicates so far.
func (f *fleet) controlDuplicates() int64 { return f.histories[control].Check().Duplicates }

// requireControlDuplicates shows that a fault would catch a plain allocator, by
// requiring more duplicates than there were before it.
func (f *fleet) requireControlDuplicates(before int64) {
	f.t.Helper()
	if f.controlDuplicates() <= before {
		f.t.Error("the control issued no duplicate, so this scenario proves nothing")
	}
}

func (f *fleet) start() *client { return f.startAt(f.addr) }

// issued returns the highest ID that each scheme has issued.
func (f *fleet) issued() map[*scheme]int64 {
	highest := map[*scheme]int64{}
	for s, h := range f.histories {
		_, highest[s] = h.Issued()
	}
	return highest
}

// marks returns how far each scheme has reserved according to db.
func (f *fleet) marks(db *testdb.DB) map[*scheme]int64 {
	marks := map[*scheme]int64{}
	for _, s := range f.schemes {
		if s.reserved != nil {
			marks[s] = s.reserved(f.t, db)
		}
	}
	return marks
}

// writes returns the commits on the primary of each scheme that has no mark.
func (f *fleet) writes() map[*scheme]int64 {
	writes := map[*scheme]int64{}
	for _, s := range f.schemes {
		if s.writes != nil {
			writes[s] = s.writes(f.t, f.db)
		}
	}
	return writes
}

// together runs do for every client and scheme at once, and requires success.
func (f *fleet) together(clients []*client, do func(*client, *scheme) error) {
	f.t.Helper()
	errs := make([]error, len(clients)*len(f.schemes))
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = do(clients[i/len(f.schemes)], f.schemes[i%len(f.schemes)]) })
	}
	wg.Wait()
	must(f.t, errors.Join(errs...))
}

// draw has each client draw once from each scheme. None may see an error.
func (f *fleet) draw(clients ...*client) {
	f.t.Helper()
	f.together(clients, func(c *client, s *scheme) error { return c.draw(s, s.count()) })
}

// drawPast has each client draw from each scheme until a whole draw lies above
// its mark. That outlasts any buffer, so the client has reserved since the marks
// were taken. Errors are retried, as after a fault they may be.
func (f *fleet) drawPast(marks map[*scheme]int64, clients ...*client) {
	f.t.Helper()
	f.together(clients, func(c *client, s *scheme) error {
		count := s.count()
		for deadline := time.Now().Add(patience); ; {
			lowest, err := c.drawWithin(s, count, 0)
			switch {
			case err == nil && lowest > marks[s]:
				return nil
			case time.Now().After(deadline):
				return errors.Join(fmt.Errorf("client %d, %s: no ID above %d in %v", c.id, s.name, marks[s], patience), err)
			case err != nil:
				time.Sleep(50 * time.Millisecond)
			case s.bulk:
				count = min(2*count, max(5000, 4*s.count()))
			}
		}
	})
}

// recover requires that each client can reserve again without a restart.
func (f *fleet) recover(clients ...*client) {
	f.t.Helper()
	f.drawPast(f.marks(f.db), clients...)
}

// pace is the pause between a client's draws under steady load.
const pace = 150 * time.Millisecond

// A load is steady traffic in the background.
type load struct {
	done chan struct{}
	wg   sync.WaitGroup

	mu   sync.Mutex // guards errs
	errs []error
}

func (f *fleet) load(clients ...*client) *load {
	l := &load{done: make(chan struct{})}
	for _, c := range clients {
		l.add(c)
	}
	f.t.Cleanup(func() { _ = l.stop() })
	return l
}

// add keeps c drawing until the load stops or c is retired.
func (l *load) add(c *client) {
	for _, s := range c.fleet.schemes {
		l.wg.Go(func() {
			for !c.retired.Load() {
				if err := c.draw(s, s.count()); err != nil && !c.retired.Load() {
					l.mu.Lock()
					l.errs = append(l.errs, err)
					l.mu.Unlock()
				}
				select {
				case <-l.done:
					return
				case <-time.After(pace):
				}
			}
		})
	}
}

// stop waits for the draws under way, and returns the first errors that callers
// saw.
func (l *load) stop() error {
	select {
	case <-l.done:
	default:
		close(l.done)
	}
	l.wg.Wait()
	return errors.Join(l.errs[:min(len(l.errs), 3)]...)
}
