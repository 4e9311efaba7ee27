package snowflake

// This file moves a generator from tick to tick. Its IDs rise because the pair of clock
// sequence and tick only rises, and so does the slot within each tick. Every method here
// needs the generator's lock.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/allot/allot"
)

const (
	// maxRandomStart bounds a tick's random first sequence number. It is therefore the
	// largest power of two for which id % n is spread evenly.
	maxRandomStart = 1024

	// maxCatchUp is how old a tick may be and still be used by a caller that slept. Timers
	// fire late, and a caller that skipped the ticks that it overslept could never reach
	// the layout's full rate.
	maxCatchUp = 2 * time.Millisecond

	// maxSleep bounds one sleep, so that a caller soon notices a Close or a change of the clock.
	maxSleep = 50 * time.Millisecond
)

// tickState says where a generator's next ID lies. Its times are ticks since the epoch.
type tickState struct {
	clockSequence, tick int64 // of the last ID

	// slot is the next free place in the tick. With two workers of 4,096 sequence numbers
	// each, a tick has the slots 0 to 8,191.
	slot        int64
	takenInTick int64

	highestTick      int64 // that was ever used, or the floor's
	highestClock     int64 // the clock's highest reading under this clock sequence
	clockAtTickStart int64 // its reading when the generator began the tick
	catchingUp       bool  // a caller has slept until the next tick; see maxCatchUp
}

func (g *Generator) slotsPerTick() int64 { return int64(g.cfg.Workers) << g.cfg.Layout.SequenceBits }

// take returns up to want consecutive IDs of a tick that prepareTick has returned for.
func (g *Generator) take(want int64) (first, n int64) {
	l := &g.cfg.Layout
	var workerIndex, sequence int64
	if l.WorkerLast {
		// The worker is in the lowest bits. So that IDs rise, each sequence number is used
		// with every worker in turn, and no two IDs are certain to be consecutive.
		workers := int64(g.cfg.Workers)
		workerIndex, sequence, n = g.slot%workers, g.slot/workers, 1
	} else {
		workerIndex, sequence = g.slot>>l.SequenceBits, g.slot&(1<<l.SequenceBits-1)
		n = min(want, 1<<l.SequenceBits-sequence)
	}
	first = l.compose(g.clockSequence, g.tick, int64(g.current.workers[workerIndex]), sequence)
	g.slot += n
	g.takenInTick += n
	return first, n
}

// prepareTick returns once the current tick is reserved and has a free slot. It releases
// the lock while it waits for the clock or for a renewal.
func (g *Generator) prepareTick(ctx context.Context, want int64) error {
	l := &g.cfg.Layout
	for {
		if g.closed {
			return fmt.Errorf("the Snowflake generator is %w", allot.ErrClosed)
		}
		g.closeWindow()
		clock := g.cfg.Clock()
		now := l.tickAt(clock.UnixMilli())
		if err := l.checkTick(now); err != nil {
			return err
		}
		next, err := g.chooseTick(now)
		if err != nil {
			return err
		}
		if next.waitUntil > 0 {
			if err := g.sleep(ctx, time.UnixMilli(l.startOf(next.waitUntil)).Sub(clock)); err != nil {
				return err
			}
			continue
		}
		if next.clockSequence == g.clockSequence && next.tick == g.tick {
			g.highestClock = max(g.highestClock, now)
			return nil
		}

		tick, r := g.reservationFor(next.tick)
		if err := l.checkTick(tick); err != nil {
			return err
		}
		if l.startOf(tick) <= r.until {
			g.current = r
			g.beginTick(next.clockSequence, tick, now, want)
			return nil
		}
		if err := g.awaitRenewal(ctx); err != nil {
			return err
		}
	}
}

// A tickChoice is the clock sequence and tick of the next ID, unless waitUntil is set.
type tickChoice struct {
	clockSequence, tick int64
	waitUntil           int64 // choose again when the clock reaches this tick
}

// chooseTick says where the next ID goes when the clock reads now.
func (g *Generator) chooseTick(now int64) (tickChoice, error) {
	l := &g.cfg.Layout
	if now < g.highestClock {
		behind := time.Duration(g.highestClock-now) * l.Tick
		switch policy := g.cfg.Rollback; {
		case policy == Wait && behind <= g.cfg.MaxWait:
			return tickChoice{waitUntil: g.highestClock}, nil
		case policy == Wait || policy == Reject:
			return tickChoice{}, fmt.Errorf("%w: the clock has gone back %v, and the rollback policy is %s; try again once it has caught up", allot.ErrUnavailable, behind, policy)
		case policy == ClockSequence && g.clockSequence+1 < 1<<l.ClockBits:
			return tickChoice{clockSequence: g.clockSequence + 1, tick: now}, nil
		}
	}

	g.catchingUp = g.catchingUp && now-g.tick <= int64(maxCatchUp/l.Tick)
	next := tickChoice{clockSequence: g.clockSequence}
	switch {
	case now > g.tick && !g.catchingUp:
		next.tick = now
	case g.slot < g.slotsPerTick():
		next.tick = g.tick
	case now > g.tick: // catching up, one tick at a time
		next.tick = g.tick + 1
	case g.takenInTick == 0: // the tick was skipped, not filled: it is the floor's, or was abandoned
		next.tick = g.tick + 1
	case now < g.tick && now != g.clockAtTickStart:
		// The generator is ahead of the clock. It moves on by one tick each time that the
		// clock does, so that it gets no further ahead.
		next.tick = g.tick + 1
	default:
		g.catchingUp = true
		next.waitUntil = now + 1
	}
	return next, nil
}

// beginTick moves to a new tick, for a caller that wants so many IDs.
func (g *Generator) beginTick(clockSequence, tick, now, want int64) {
	if clockSequence != g.clockSequence || now > g.highestClock {
		g.highestClock = now
	}
	// If every tick started at 0, a quiet generator's IDs would all land on one shard of
	// id % n. So a quiet one starts at random in the first half of the sequence, which
	// leaves the second half for a burst. A busy one needs the whole sequence.
	g.slot = 0
	if half := g.slotsPerTick() / 2; g.takenInTick <= half && want <= half {
		halfOfSequence := int64(1) << (g.cfg.Layout.SequenceBits - 1)
		g.slot = rand.Int64N(min(halfOfSequence, maxRandomStart))
	}
	g.clockSequence, g.tick, g.takenInTick = clockSequence, tick, 0
	g.clockAtTickStart, g.highestTick = now, max(g.highestTick, tick)
}

// sleep releases the lock for d, or for less.
func (g *Generator) sleep(ctx context.Context, d time.Duration) error {
	g.mu.Unlock()
	defer g.mu.Lock()
	select {
	case <-time.After(min(d, maxSleep)):
		return nil
	case <-ctx.Done():
		return waitCancelled(ctx)
	}
}

// waitCancelled returns the error for a caller whose context ended while it waited.
func waitCancelled(ctx context.Context) error {
	return fmt.Errorf("%w: waiting for a Snowflake ID: %w", allot.ErrUnavailable, ctx.Err())
}
