package snowflake

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func errOf[T any](_ T, err error) error { return err }

func quiet(cfg Config) Config {
	cfg.Logger = slog.New(slog.DiscardHandler)
	return cfg
}

// A skewed clock runs with the real or the bubble's, at a distance that a test sets.
type skewed struct{ by atomic.Int64 }

func (c *skewed) set(d time.Duration) { c.by.Store(int64(d)) }
func (c *skewed) now() time.Time      { return time.Now().Add(time.Duration(c.by.Load())) }

// kill stops a generator as kill -9 would: nothing is given back.
func kill(g *Generator) {
	g.keeper.(*mortal).dead.Store(true)
	_ = g.Close()
}

// A mortal keeper can be cut off from what it wraps.
type mortal struct {
	keeper
	dead atomic.Bool
}

func (m *mortal) reserve(ctx context.Context, req request) (stretch, error) {
	if m.dead.Load() {
		return stretch{}, allot.ErrUnavailable
	}
	return m.keeper.reserve(ctx, req)
}

func (m *mortal) release(ctx context.Context, used int64) error {
	if m.dead.Load() {
		return allot.ErrUnavailable
	}
	return m.keeper.release(ctx, used)
}

// tables apply the lease rule in memory, for tests on a bubble's time.
type tables struct {
	mu sync.Mutex
	ledger
}

// newTables also moves the bubble's clock past the default epoch.
func newTables() *tables {
	time.Sleep(time.Until(time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)))
	return &tables{ledger: ledger{leases: map[int]lease{}}}
}

func (l ledger) clone() ledger {
	l.leases = maps.Clone(l.leases)
	return l
}

// restore puts an old copy on a new server.
func (l *ledger) restore(old ledger, now int64) {
	*l = old.clone()
	l.view.LastFailover = max(now, old.view.LastFailover+1)
}

// apply makes a grant as a transaction does.
func (l *ledger) apply(token string, n int, runway int64, req request) (stretch, error) {
	next := *l
	next.secure(req.held)
	s, err := next.grant(token, n, runway, req)
	if err == nil {
		*l = next
		for _, w := range s.workers {
			l.leases[w] = lease{Worker: w, Token: token, From: s.from, Until: s.until}
		}
	}
	return s, err
}

func (l *ledger) giveBack(token string, used int64) {
	for w, row := range l.leases {
		if row.Token == token {
			l.leases[w] = row.released(used)
		}
	}
}

type client struct {
	*tables
	cfg   Config
	token string
}

func (c client) reserve(_ context.Context, req request) (stretch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.view.Now, c.workers = time.Now().UnixMilli(), 1<<c.cfg.Layout.WorkerBits
	s, err := c.apply(c.token, c.cfg.Workers, c.cfg.Runway.Milliseconds(), req)
	if wait, ok := errors.AsType[*sqltx.RetryAfterError](err); ok { // as a transaction is retried
		c.view.Now += wait.Delay.Milliseconds()
		return c.apply(c.token, c.cfg.Workers, c.cfg.Runway.Milliseconds(), req)
	}
	return s, err
}

func (c client) release(_ context.Context, used int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.giveBack(c.token, used)
	return nil
}

func (db *tables) lease(t *testing.T, cfg Config) *Generator {
	cfg = expect.Value(quiet(cfg).checked())
	g := expect.Value(start(t.Context(), cfg, &mortal{keeper: client{db, cfg, rand.Text()}}, cfg.Runway/renewals))
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func draw(t *testing.T, g *Generator) Parts {
	t.Helper()
	id, err := g.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return expect.Value(g.Layout().Decode(id))
}

func rising(t *testing.T, ids []int64) {
	t.Helper()
	for i, id := range ids {
		if id < 1 || i > 0 && id <= ids[i-1] {
			t.Fatalf("ID %d is %d, after %d", i, id, ids[max(i-1, 0)])
		}
	}
}

// slots fails a test in which two generators use one worker in one tick. That is
// stricter than comparing IDs, whose sequences start at random.
type slots map[[2]int64]*Generator

func (s slots) draw(t *testing.T, g *Generator) Parts {
	t.Helper()
	p := draw(t, g)
	key := [2]int64{int64(p.Worker), p.Time.UnixMilli()}
	if other := s[key]; other != nil && other != g {
		t.Fatalf("two generators had worker %d at %v", p.Worker, p.Time)
	}
	s[key] = g
	return p
}
