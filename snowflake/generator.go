// Package snowflake makes 64-bit IDs that sort by time, with no round trip.
//
// A generator reserves a worker and a stretch of timestamps ahead of use, from a
// database ([Lease]) or in a file ([Fixed]), and never issues outside it. The
// worker's next holder starts after the stretch. So uniqueness does not rest on
// the process's clock, and a paused process cannot collide with its successor.
package snowflake

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
)

const (
	// Once a tick has issued this many IDs, Next reads the clock only once for as
	// many again, or once a millisecond.
	windowSize = 256

	// id % n is even for powers of two up to this, or up to half of a shorter sequence.
	maxShards = 1024

	// A timer overshoots, so a caller that waited for the next tick may wake in the
	// one after. It may use ticks that are up to this old, or it would miss the cap.
	catchUp = 2 * time.Millisecond
)

// A Generator is an [allot.Generator] of Snowflake IDs, which always rise. It is
// safe for concurrent use.
type Generator struct {
	// The window: IDs above handed and up to last are taken already, and Next hands
	// them out without the lock.
	handed, last atomic.Int64

	cfg    Config
	keeper keeper
	kick   chan struct{} // asks for a renewal
	close  func() error

	mu      sync.Mutex // guards the fields below, and the opening and shutting of the window
	expiry  *time.Timer
	closed  bool
	current stretch
	latest  stretch  // current, or the one that will follow it
	renewal *renewal // the next to finish

	clock, tick int64 // the clock sequence and time of the last ID
	slot        int64 // the next place in the tick, counted across the workers
	issued      int64 // IDs taken in the tick
	entered     int64 // the clock's reading, in ticks, when the tick began
	seen        int64 // its highest reading for an ID of this clock sequence
	highest     int64 // the highest tick used, or the floor's
	waited      bool  // a caller has waited for a tick, and may be catching up
}

var _ allot.Generator = (*Generator)(nil)

// Layout returns the generator's layout.
func (g *Generator) Layout() Layout { return g.cfg.Layout }

// Next returns one ID. If the tick's sequence is full, it waits for the next.
//
// It fails with [allot.ErrUnavailable] once an outage has outlasted the lease,
// and with [allot.ErrExhausted] after the layout's end.
func (g *Generator) Next(ctx context.Context) (int64, error) {
	if id, ok := g.fromWindow(); ok {
		return id, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if id, ok := g.fromWindow(); ok {
		return id, nil
	}
	if err := g.ready(ctx, 1); err != nil {
		return 0, err
	}
	if g.issued < windowSize {
		id, _ := g.take(1)
		return id, nil
	}
	id, n := g.take(windowSize)
	if n > 1 {
		g.last.Store(id + n - 1)
		g.handed.Store(id)
		g.expiry.Reset(time.Millisecond)
	}
	return id, nil
}

func (g *Generator) fromWindow() (int64, bool) {
	for {
		id := g.handed.Load()
		if id >= g.last.Load() {
			return 0, false
		}
		if g.handed.CompareAndSwap(id, id+1) {
			return id + 1, true
		}
	}
}

// shutWindow returns the rest of the window to the tick. Any later window starts
// with a higher value of handed, so no caller can mistake it for this one.
func (g *Generator) shutWindow() {
	if unused := g.last.Load() - g.handed.Swap(math.MaxInt64); unused > 0 {
		g.slot -= unused
		g.issued -= unused
	}
}

// expire keeps a pause after a burst from leaving an old timestamp in the window.
func (g *Generator) expire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shutWindow()
}

// Fill sets every element of ids to a new ID, in rising order.
func (g *Generator) Fill(ctx context.Context, ids []int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(ids) > 0 {
		if err := g.ready(ctx, int64(len(ids))); err != nil {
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

// take returns up to want consecutive IDs of a tick that is ready.
func (g *Generator) take(want int64) (first, n int64) {
	l := &g.cfg.Layout
	var nthWorker, sequence int64
	if l.WorkerLast {
		// To rise, IDs go through all the workers before the next sequence number.
		workers := int64(g.cfg.Workers)
		nthWorker, sequence, n = g.slot%workers, g.slot/workers, 1
	} else {
		nthWorker, sequence = g.slot>>l.SequenceBits, g.slot&(1<<l.SequenceBits-1)
		n = min(want, 1<<l.SequenceBits-sequence)
	}
	first = l.compose(g.clock, g.tick, int64(g.current.workers[nthWorker]), sequence)
	g.slot += n
	g.issued += n
	return first, n
}

func (g *Generator) slots() int64 { return int64(g.cfg.Workers) << g.cfg.Layout.SequenceBits }

// ready returns when the tick is reserved and has room. It unlocks while it waits.
func (g *Generator) ready(ctx context.Context, want int64) error {
	l := &g.cfg.Layout
	for {
		if g.closed {
			return fmt.Errorf("the Snowflake generator is %w", allot.ErrClosed)
		}
		g.shutWindow()
		at := g.cfg.Clock()
		now := l.tickAt(at.UnixMilli())
		if err := l.spans(now); err != nil {
			return err
		}
		clock, tick, awaited, err := g.choose(now)
		switch {
		case err != nil:
		case awaited > 0:
			err = g.sleep(ctx, time.UnixMilli(l.startOf(awaited)).Sub(at))
		case clock == g.clock && tick == g.tick:
			g.seen = max(g.seen, now)
			return nil
		default:
			tick, s := g.cover(tick)
			if err := l.spans(tick); err != nil {
				return err
			}
			if l.startOf(tick) <= s.until {
				g.current = s
				g.enter(clock, tick, now, want)
				return nil
			}
			err = g.awaitRenewal(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// choose returns the clock sequence and tick of the next ID when the clock reads
// now, or else a reading to wait for.
func (g *Generator) choose(now int64) (clock, tick, awaited int64, err error) {
	l := &g.cfg.Layout
	if now < g.seen {
		behind := time.Duration(g.seen-now) * l.Tick
		switch policy := g.cfg.Rollback; {
		case policy == Wait && behind <= g.cfg.MaxWait:
			return 0, 0, g.seen, nil
		case policy == Wait || policy == Reject:
			return 0, 0, 0, fmt.Errorf("%w: the clock has gone back %v, and the rollback policy is %s; try again once it has caught up", allot.ErrUnavailable, behind, policy)
		case policy == ClockSequence && g.clock+1 < 1<<l.ClockBits:
			return g.clock + 1, now, 0, nil
		}
	}
	g.waited = g.waited && now-g.tick <= int64(catchUp/l.Tick)
	switch {
	case now > g.tick && !g.waited:
		return g.clock, now, 0, nil
	case g.slot < g.slots():
		return g.clock, g.tick, 0, nil
	case now > g.tick || g.issued == 0, now < g.tick && now != g.entered:
		// Ahead of the clock, a full tick is left only as the clock moves, so that
		// the lead does not grow.
		return g.clock, g.tick + 1, 0, nil
	}
	g.waited = true
	return 0, 0, now + 1, nil
}

// enter begins a tick.
func (g *Generator) enter(clock, tick, now, want int64) {
	if clock != g.clock || now > g.seen {
		g.seen = now
	}
	// Were every tick to start at 0, a quiet generator's IDs would all land on one
	// shard of id % n. So it starts at random in the first half of the sequence, and
	// the second half is room for a burst. A busy generator needs the whole sequence.
	g.slot = 0
	if half := g.slots() / 2; g.issued <= half && want <= half {
		g.slot = rand.Int64N(min(int64(1)<<g.cfg.Layout.SequenceBits/2, maxShards))
	}
	g.clock, g.tick, g.entered, g.issued, g.highest = clock, tick, now, 0, max(g.highest, tick)
}

func (g *Generator) sleep(ctx context.Context, d time.Duration) error {
	g.mu.Unlock()
	defer g.mu.Lock()
	// In short naps, so that a Close or another step of the clock is noticed.
	select {
	case <-time.After(min(d, 50*time.Millisecond)):
		return nil
	case <-ctx.Done():
		return gaveUp(ctx)
	}
}

// Close gives back the unused timestamps, so that the worker's next holder can
// start at once. Call it before closing the allocator. An error means only that
// they stay reserved.
func (g *Generator) Close() error { return g.close() }
