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
		if len(v.OutOfOrder) > 0 {
			f.t.Errorf("%s: IDs were out of order %d times: %s", s.name, len(v.OutOfOrder), v.OutOfOrder[0])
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

// requireControlDuplicates requires that the control has more duplicates than it had
// before a fault, which shows that the fault would break a plain allocator.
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

// marks returns each scheme's high-water mark: the highest ID that is reserved in db.
func (f *fleet) marks(db *testdb.DB) map[*scheme]int64 {
	marks := map[*scheme]int64{}
	for _, s := range f.schemes {
		if s.reserved != nil {
			marks[s] = s.reserved(f.t, db)
		}
	}
	return marks
}

// writes counts the commits on the primary of each scheme that has no high-water mark.
func (f *fleet) writes() map[*scheme]int64 {
	writes := map[*scheme]int64{}
	for _, s := range f.schemes {
		if s.writes != nil {
			writes[s] = s.writes(f.t, f.db)
		}
	}
	return writes
}

// inParallel runs do for every client and scheme at once, and requires success.
func (f *fleet) inParallel(clients []*client, do func(*client, *scheme) error) {
	f.t.Helper()
	errs := make([]error, len(clients)*len(f.schemes))
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = do(clients[i/len(f.schemes)], f.schemes[i%len(f.schemes)]) })
	}
	wg.Wait()
	expect.NoError(f.t, errors.Join(errs...))
}

// take has each client make one request to each scheme. None may see an error.
func (f *fleet) take(clients ...*client) {
	f.t.Helper()
	f.inParallel(clients, func(c *client, s *scheme) error { return c.take(s, s.count()) })
}

// takeUntilAbove has each client take IDs from each scheme until all the IDs of one
// request lie above the scheme's mark. By then the client has used up its buffer, and
// has reserved since the marks were read. Errors are retried, as a fault may cause some.
func (f *fleet) takeUntilAbove(marks map[*scheme]int64, clients ...*client) {
	f.t.Helper()
	f.inParallel(clients, func(c *client, s *scheme) error {
		count := s.count()
		for deadline := time.Now().Add(expect.WaitLimit); ; {
			lowest, err := c.takeWithin(s, count, 0)
			switch {
			case err == nil && lowest > marks[s]:
				return nil
			case time.Now().After(deadline):
				return errors.Join(fmt.Errorf("client %d, %s: no ID above %d in %v", c.id, s.name, marks[s], expect.WaitLimit), err)
			case err != nil:
				time.Sleep(50 * time.Millisecond)
			case s.bulk:
				count = min(2*count, max(5000, 4*s.count()))
			}
		}
	})
}

// takeRetrying is take for the time after a fault, when the first requests may fail.
func (f *fleet) takeRetrying(clients ...*client) {
	f.t.Helper()
	f.takeUntilAbove(nil, clients...)
}

// requireRecovery requires that each client can reserve again without a restart.
// Call it only a few times on one client: it empties the buffers at full speed, and
// a default buffer then grows to hold ten minutes of that speed.
func (f *fleet) requireRecovery(clients ...*client) {
	f.t.Helper()
	f.takeUntilAbove(f.marks(f.db), clients...)
}

// runShortLivedClient starts a client, has it reserve in every scheme, and shuts it
// down cleanly. So no process is left that could notice a later loss of commits, and no
// lease either.
func (f *fleet) runShortLivedClient() {
	f.t.Helper()
	f.runShortLivedClientAbove(f.marks(f.db))
}

func (f *fleet) runShortLivedClientAbove(marks map[*scheme]int64) {
	f.t.Helper()
	c := f.start()
	f.takeUntilAbove(marks, c)
	c.stop()
}

// requireLoss requires that commits were lost: in every scheme that has a high-water
// mark, a client has received an ID above it.
func (f *fleet) requireLoss() {
	f.t.Helper()
	issued := f.issued()
	for s, mark := range f.marks(f.db) {
		if issued[s] <= mark {
			f.t.Fatalf("%s lost nothing: the database knows of %d, and %d was the highest issued", s.name, mark, issued[s])
		}
	}
}

// resumeAfter follows a fault that has lost commits. A new client takes IDs until they
// are above all that were issued before. On the way the control must repeat some.
func (f *fleet) resumeAfter(fault string) {
	f.t.Helper()
	countFault(f.t, fault)
	before := f.controlDuplicates()
	f.runShortLivedClientAbove(f.issued())
	f.requireControlDuplicates(before)
}

// loseCommitsAndResume issues IDs that an earlier copy of the database knows nothing of.
// Then, with no process running, goBack puts that copy in the database's place, and a
// new client takes IDs from it.
func (f *fleet) loseCommitsAndResume(fault string, goBack func()) {
	f.t.Helper()
	f.runShortLivedClient()
	goBack()
	f.requireLoss()
	f.resumeAfter(fault)
}
