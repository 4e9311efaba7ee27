// Package snowflake makes 64-bit IDs that sort by time, with no round trip.
//
// Before it issues anything, a generator reserves a worker number for a range of
// timestamps, in a database ([Lease]) or in a file ([Fixed]). It never issues an ID
// outside that reservation, and the worker's next holder starts after it. So neither
// a wrong clock nor a paused process can cause a duplicate.
package snowflake

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
)

// windowSize is how many IDs Next sets aside at a time, once a tick has issued that
// many. A busy generator then reads the clock and takes the lock once for 256 IDs.
const windowSize = 256

// A Generator is an [allot.Generator] of Snowflake IDs, which always rise. It is
// safe for concurrent use.
type Generator struct {
	// The window is the IDs above windowIssued, up to windowLast. They have been set aside
	// from the current tick, and Next issues them without the lock.
	windowIssued, windowLast atomic.Int64

	cfg           Config
	store         reservationStore
	renewalWanted chan struct{}
	stopWatching  func() // nil for a fixed worker
	close         func() error

	mu          sync.Mutex // guards the fields below, and the opening and closing of the window
	windowTimer *time.Timer
	closed      bool
	current     reservation // covers the current tick
	latest      reservation // the same as current, or the one that will follow it
	renewal     *renewal    // the next renewal to finish
	tickState
}

var _ allot.Generator = (*Generator)(nil)

// newGenerator returns a generator that has no reservation yet.
func newGenerator(cfg Config, store reservationStore) *Generator {
	g := &Generator{cfg: cfg, store: store, renewalWanted: make(chan struct{}, 1), renewal: newRenewal()}
	g.windowTimer = time.AfterFunc(math.MaxInt64, g.expireWindow)

	// Start as if the floor's tick were full, so that the first ID is in a later one. With
	// no floor, that skips tick 0, which holds the invalid ID 0.
	l := cfg.Layout
	g.tick = max(l.tickAt(cfg.FloorTime.UnixMilli()), 0)
	g.clockSequence = cfg.Floor >> (l.bits() - l.ClockBits)
	g.highestTick, g.slot = g.tick, g.slotsPerTick()
	return g
}

// start returns a generator with its first reservation, which it renews at the given
// interval and whenever it runs low.
func start(ctx context.Context, cfg Config, store reservationStore, interval time.Duration) (*Generator, error) {
	g := newGenerator(cfg, store)
	if err := g.renew(ctx); err != nil {
		g.stopIssuing()
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	renewCtx, stopRenewing := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { g.keepRenewing(renewCtx, interval) })
	g.close = sync.OnceValue(func() error {
		lastUsed := g.stopIssuing()
		if g.stopWatching != nil {
			g.stopWatching()
		}
		stopRenewing()
		renewing.Wait()
		close(g.renewal.done) // wakes any caller that waits for a renewal
		return store.release(ctx, lastUsed)
	})
	return g, nil
}

// Close hands back the unused timestamps, so that the worker's next holder can
// start at once. Call it before closing the allocator. An error means only that
// they stay reserved.
func (g *Generator) Close() error { return g.close() }

// stopIssuing makes every later call fail, and returns the start of the highest tick
// that has been used, in Unix milliseconds.
func (g *Generator) stopIssuing() (lastUsed int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	g.closeWindow()
	g.windowTimer.Stop()
	return g.cfg.Layout.startOf(g.highestTick)
}

// Layout returns the generator's layout.
func (g *Generator) Layout() Layout { return g.cfg.Layout }

// Next returns one ID. If the tick's sequence is full, it waits for the next tick.
//
// It fails with [allot.ErrUnavailable] once an outage has outlasted the lease,
// and with [allot.ErrExhausted] after the layout's end.
func (g *Generator) Next(ctx context.Context) (int64, error) {
	if id, ok := g.nextInWindow(); ok {
		return id, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if id, ok := g.nextInWindow(); ok { // another caller may have just opened one
		return id, nil
	}
	if err := g.prepareTick(ctx, 1); err != nil {
		return 0, err
	}
	if g.takenInTick < windowSize {
		id, _ := g.take(1)
		return id, nil
	}
	id, n := g.take(windowSize)
	if n > 1 {
		g.windowLast.Store(id + n - 1)
		g.windowIssued.Store(id)
		g.windowTimer.Reset(time.Millisecond)
	}
	return id, nil
}

// Fill sets every element of ids to a new ID, in rising order.
func (g *Generator) Fill(ctx context.Context, ids []int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(ids) > 0 {
		if err := g.prepareTick(ctx, int64(len(ids))); err != nil {
			return err
		}
		first, n := g.take(int64(len(ids)))
		for i := range ids[:n] {
			ids[i] = first + int64(i)
		}
		ids = ids[n:]
	}
	return nil
}

// nextInWindow takes an ID with no lock. If the window is replaced between its two
// loads, the swap fails, because each window starts above the one before.
func (g *Generator) nextInWindow() (int64, bool) {
	for {
		issued := g.windowIssued.Load()
		if issued >= g.windowLast.Load() {
			return 0, false
		}
		if g.windowIssued.CompareAndSwap(issued, issued+1) {
			return issued + 1, true
		}
	}
}

// closeWindow returns the window's unissued IDs to the tick.
func (g *Generator) closeWindow() {
	issued := g.windowIssued.Swap(math.MaxInt64)
	if unused := g.windowLast.Load() - issued; unused > 0 {
		g.slot -= unused
		g.takenInTick -= unused
	}
}

// expireWindow runs a millisecond after a window opens. Otherwise a caller that comes
// long after a burst would get an ID with the burst's timestamp.
func (g *Generator) expireWindow() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closeWindow()
}
