package faults

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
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
	released  string // if set, new clients run this program of the released commit
}

// newFleet creates Allot's tables and the schemes' tags in an empty database.
func newFleet(t *testing.T, db *testdb.DB, schemes ...*scheme) *fleet {
	f := newFleetWithoutTables(t, db, schemes...)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	if tags := f.tags(); len(tags) > 0 {
		a := openAllocator(t, db)
		for _, tag := range tags {
			expect.NoError(t, a.CreateTag(t.Context(), tag))
		}
		expect.NoError(t, a.Close())
	}
	return f
}

func newFleetWithoutTables(t *testing.T, db *testdb.DB, schemes ...*scheme) *fleet {
	f := &fleet{t: t, db: db, addr: db.Addr, schemes: schemes, histories: map[*scheme]*History{}}
	db.SetMaxIdleConns(0) // its server is going to be killed
	if slices.Contains(schemes, control) {
		createControl(t, db)
	}
	if slices.Contains(schemes, viaRedis) {
		f.redis = testdb.StartRedis(t)
	}
	for _, s := range schemes {
		f.histories[s] = new(History)
	}
	t.Cleanup(f.check)
	return f
}

// tags returns the tags that must exist before a client starts.
func (f *fleet) tags() (tags []allocator.Tag) {
	for _, s := range f.schemes {
		if s.tag.Name != "" {
			tags = append(tags, s.tag)
		}
	}
	return tags
}

// moveTo sends new clients, and the test's own queries, to another server.
func (f *fleet) moveTo(server *node) {
	f.db, f.addr = f.db.Via(f.t, server.Addr), server.Addr
	f.db.SetMaxIdleConns(0)
}

// failOver kills the primary, and moves to its replica.
func (f *fleet) failOver(primary, replica *node) {
	primary.Kill()
	replica.promote()
	f.moveTo(replica)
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

// marks returns each scheme's high-water mark: the highest ID that db knows may
// have been issued.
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
	expect.NoError(f.t, errors.Join(errs...))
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
		for deadline := time.Now().Add(waitLimit); ; {
			lowest, err := c.drawWithin(s, count, 0)
			switch {
			case err == nil && lowest > marks[s]:
				return nil
			case time.Now().After(deadline):
				return errors.Join(fmt.Errorf("client %d, %s: no ID above %d in %v", c.id, s.name, marks[s], waitLimit), err)
			case err != nil:
				time.Sleep(50 * time.Millisecond)
			case s.bulk:
				count = min(2*count, max(5000, 4*s.count()))
			}
		}
	})
}

// drawRetrying is draw after a fault, when the first tries may fail.
func (f *fleet) drawRetrying(clients ...*client) {
	f.t.Helper()
	f.drawPast(nil, clients...)
}

// recover requires that each client can reserve again without a restart. It empties
// default buffers at full speed, and they grow to ten minutes of that speed, so do
// not use it on one client again and again.
func (f *fleet) recover(clients ...*client) {
	f.t.Helper()
	f.drawPast(f.marks(f.db), clients...)
}

// visit has a new client reserve in every scheme, and shut down. No process is left
// that could notice a later loss, nor any trace of one that died.
func (f *fleet) visit() {
	f.t.Helper()
	f.visitPast(f.marks(f.db))
}

func (f *fleet) visitPast(marks map[*scheme]int64) {
	f.t.Helper()
	c := f.start()
	f.drawPast(marks, c)
	c.stop()
}

// requireLoss requires that the database knows less than has been issued, in
// every scheme that has a mark.
func (f *fleet) requireLoss() {
	f.t.Helper()
	issued := f.issued()
	for s, mark := range f.marks(f.db) {
		if issued[s] <= mark {
			f.t.Fatalf("%s lost nothing: the database knows of %d, and %d was the highest issued", s.name, mark, issued[s])
		}
	}
}

// resumeAfter follows a fault that has lost commits. A new client draws until it
// is above all that was issued before, and on the way the control must repeat IDs.
func (f *fleet) resumeAfter(fault string) {
	f.t.Helper()
	injected(f.t, fault)
	before := f.controlDuplicates()
	f.visitPast(f.issued())
	f.requireControlDuplicates(before)
}

// survive issues IDs that an earlier copy of the database lacks, has goBack put
// that copy in its place while no process runs, and resumes.
func (f *fleet) survive(fault string, goBack func()) {
	f.t.Helper()
	f.visit()
	goBack()
	f.requireLoss()
	f.resumeAfter(fault)
}
