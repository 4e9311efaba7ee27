package snowflake

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func quiet(cfg Config) Config {
	cfg.Logger = slog.New(slog.DiscardHandler)
	return cfg
}

// testStart is when tests on fake time begin.
var testStart = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)

// withFakeTime runs a subtest in which time passes only while every goroutine waits.
func withFakeTime(t *testing.T, name string, f func(*testing.T, *memoryDatabase)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(testStart))
			f(t, newMemoryDatabase(time.Now, time.Sleep))
		})
	})
}

// A skewedClock differs from [time.Now] by an amount that the test sets.
type skewedClock struct{ by atomic.Int64 }

func (c *skewedClock) set(d time.Duration) { c.by.Store(int64(d)) }
func (c *skewedClock) now() time.Time      { return time.Now().Add(time.Duration(c.by.Load())) }

// A memoryDatabase is a [leaseDatabase] with no SQL. It only stores rows: the code that
// runs against it is the same that runs against a real database.
type memoryDatabase struct {
	now   func() time.Time
	sleep func(time.Duration)

	// distort, if set, falsifies what the rule reads.
	distort func(*leaseTables)

	mu      sync.Mutex
	tables  leaseTables
	rewinds int // how many have been recorded
}

func newMemoryDatabase(now func() time.Time, sleep func(time.Duration)) *memoryDatabase {
	return &memoryDatabase{now: now, sleep: sleep, tables: leaseTables{leases: map[int]leaseRow{}}}
}

// commitGrant waits and tries again when the rule asks for that, as a transaction does.
func (db *memoryDatabase) commitGrant(_ context.Context, rule func(leaseTables) (grant, error)) error {
	for {
		err := db.tryGrant(rule)
		retry, ok := errors.AsType[*sqltx.RetryAfterError](err)
		if !ok {
			return err
		}
		db.sleep(retry.Delay)
	}
}

func (db *memoryDatabase) tryGrant(rule func(leaseTables) (grant, error)) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	g, err := rule(db.read())
	if err == nil {
		db.tables.shared = g.shared
		db.write(g.leases)
	}
	return err
}

func (db *memoryDatabase) commitRelease(_ context.Context, rule func(leaseTables) []leaseRow) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.write(rule(db.read()))
	return nil
}

func (db *memoryDatabase) recordRewind(context.Context, history.View) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.recordFailover(true)
	db.rewinds++
	return nil
}

func (db *memoryDatabase) read() leaseTables {
	tables := db.tables
	tables.view.Now = db.now().UnixMilli()
	if db.distort != nil {
		tables.leases = maps.Clone(tables.leases)
		db.distort(&tables)
	}
	return tables
}

func (db *memoryDatabase) write(rows []leaseRow) {
	for _, row := range rows {
		db.tables.leases[row.Worker] = row
	}
}

func (db *memoryDatabase) recordFailover(late bool) {
	v := &db.tables.view
	v.LastFailover = max(db.now().UnixMilli(), v.LastFailover+1)
	v.Failovers = append(slices.Clip(v.Failovers), history.Failover{LostInterval: budget.LostInterval{To: v.LastFailover, Late: late}})
}

func (db *memoryDatabase) backup() leaseTables {
	db.mu.Lock()
	defer db.mu.Unlock()
	tables := db.tables
	tables.leases = maps.Clone(tables.leases)
	return tables
}

// failOverTo loses everything that was written after the backup.
func (db *memoryDatabase) failOverTo(backup leaseTables) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.tables = backup
	db.tables.leases = maps.Clone(backup.leases)
	db.recordFailover(false)
}

// lease is [Lease] on this database.
func (db *memoryDatabase) lease(t *testing.T, cfg Config) *Generator {
	cfg = expect.Value(quiet(cfg).checked())
	g := expect.Value(start(t.Context(), cfg, &unreliableStore{reservationStore: newLeaseStore(db, cfg)}, cfg.Runway/renewalsPerRunway))
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// An unreliableStore puts network faults between a generator and its store.
type unreliableStore struct {
	reservationStore
	cutOff      atomic.Bool // no request arrives
	dropReplies atomic.Bool // requests take effect, and then fail
}

func (s *unreliableStore) reserve(ctx context.Context, req request) (reservation, error) {
	if s.cutOff.Load() {
		return reservation{}, allot.ErrUnavailable
	}
	r, err := s.reservationStore.reserve(ctx, req)
	if s.dropReplies.Load() {
		return reservation{}, allot.ErrUnavailable
	}
	return r, err
}

func (s *unreliableStore) release(ctx context.Context, lastUsed int64) error {
	if s.cutOff.Load() {
		return allot.ErrUnavailable
	}
	return s.reservationStore.release(ctx, lastUsed)
}

func setCutOff(g *Generator, cutOff bool) { g.store.(*unreliableStore).cutOff.Store(cutOff) }

// kill stops a generator as kill -9 would: nothing is handed back.
func kill(g *Generator) {
	setCutOff(g, true)
	_ = g.Close()
}

// next takes an ID and decodes it.
func next(t *testing.T, g *Generator) Parts {
	t.Helper()
	id, err := g.Next(t.Context())
	expect.NoError(t, err)
	return expect.Value(g.Layout().Decode(id))
}

func wantRising(t *testing.T, ids []int64) {
	t.Helper()
	previous := int64(0)
	for i, id := range ids {
		if id <= previous {
			t.Fatalf("ID %d is %d, after %d", i, id, previous)
		}
		previous = id
	}
}

// tickOwners fails a test in which two generators use one worker in one tick. That is
// stricter than comparing IDs, whose sequences start at random.
type tickOwners map[workerTick]*Generator

type workerTick struct {
	worker int
	time   int64
}

func (owners tickOwners) next(t *testing.T, g *Generator) Parts {
	t.Helper()
	p := next(t, g)
	key := workerTick{p.Worker, p.Time.UnixMilli()}
	if other := owners[key]; other != nil && other != g {
		t.Fatalf("two generators had worker %d at %v", p.Worker, p.Time)
	}
	owners[key] = g
	return p
}
