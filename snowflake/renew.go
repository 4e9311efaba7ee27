package snowflake

// This file keeps a generator's reservation ahead of its clock.

import (
	"context"
	"time"
)

const (
	// renewWithin makes a generator renew at once when only this many milliseconds of its
	// reservation are left.
	renewWithin = 500

	pauseAfterRenewal = 10 * time.Millisecond
	pauseAfterFailure = 250 * time.Millisecond

	// spareRenewalInterval renews a spare ten times within its short lease.
	spareRenewalInterval = maxSpareLead * time.Millisecond / 10
)

// A reservation is the sole right to use some workers in every tick that starts between
// from and until. Both are Unix milliseconds, and both are included.
type reservation struct {
	workers     []int // in rising order
	from, until int64
	spare       bool // the workers are spares

	// abandonPrevious means that another generator may have been given part of the
	// reservation before this one, so that one must not be used any longer.
	abandonPrevious bool
}

// A request asks for a reservation. Its times are Unix milliseconds.
type request struct {
	held reservation // to be extended if possible; it has no workers in the first request
	now  int64       // by the generator's clock
	need int64       // the start of the next tick, which the reservation must reach
}

// A reservationStore records one generator's reservations durably, in a database or in a
// file. Its methods are never called concurrently.
type reservationStore interface {
	reserve(ctx context.Context, req request) (reservation, error)
	// release hands back every tick that starts after lastUsed. It is the last call.
	release(ctx context.Context, lastUsed int64) error
}

// A renewal lets callers wait for one call of renew.
type renewal struct {
	done chan struct{}
	err  error // set before done is closed
}

func newRenewal() *renewal { return &renewal{done: make(chan struct{})} }

// requestRenewal makes the next renewal start now.
func (g *Generator) requestRenewal() {
	select {
	case g.renewalWanted <- struct{}{}:
	default:
	}
}

// keepRenewing renews until ctx ends. Only this goroutine writes g.latest, so it may read
// that without the lock.
func (g *Generator) keepRenewing(ctx context.Context, interval time.Duration) {
	failing := false
	for {
		if !failing {
			wait := interval
			if g.latest.spare {
				wait = min(interval, spareRenewalInterval)
			}
			select {
			case <-ctx.Done():
				return
			case <-g.renewalWanted:
			case <-time.After(wait):
			}
		}
		err := g.renew(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			g.cfg.Logger.Warn("allot: cannot renew the Snowflake lease; IDs are issued while it lasts", "until", time.UnixMilli(g.latest.until).UTC(), "error", err)
		}
		failing = err != nil
		pause := pauseAfterRenewal
		if failing {
			pause = pauseAfterFailure
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// renew extends or replaces the latest reservation, and wakes the callers that wait for it.
func (g *Generator) renew(ctx context.Context) error {
	l := g.cfg.Layout
	now := g.cfg.Clock().UnixMilli()
	g.mu.Lock()
	req := request{held: g.latest, now: now, need: l.startOf(max(l.tickAt(now), g.highestTick+1))}
	g.mu.Unlock()

	r, err := g.store.reserve(ctx, req)
	if err == nil && r.from != req.held.from {
		g.warnIfAhead(r)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		g.latest = r
		if r.abandonPrevious {
			g.abandonCurrent()
		}
	}
	if !g.closed { // after Close, a waiting caller gets ErrClosed and not the cancellation
		g.renewal.err = err
	}
	close(g.renewal.done)
	g.renewal = newRenewal()
	return err
}

// warnIfAhead logs a new reservation that starts well ahead of the clock. For a spare
// that is expected, and lasts at most 30 seconds.
func (g *Generator) warnIfAhead(r reservation) {
	if ahead := r.from - g.cfg.Clock().UnixMilli(); ahead > minRunway && !r.spare {
		g.cfg.Logger.Warn("allot: earlier Snowflake timestamps may have been used, so IDs will carry a time ahead of the clock until it catches up",
			"ahead", time.Duration(ahead)*time.Millisecond)
	}
}

// abandonCurrent makes the next ID come from a new tick of the latest reservation.
func (g *Generator) abandonCurrent() {
	g.closeWindow()
	g.current = reservation{}
	g.slot, g.takenInTick = g.slotsPerTick(), 0
}

// reservationFor returns the reservation to use for a tick, and the tick itself, raised
// to the reservation's start and above the floor. The reservation may have ended before
// that tick. If it has, or soon will, a renewal is requested.
func (g *Generator) reservationFor(tick int64) (int64, reservation) {
	l := &g.cfg.Layout
	// The latest reservation may start in the future. Stay on the current one while it
	// lasts, so that timestamps are true for as long as they can be.
	r := g.current
	if start := l.startOf(tick); start >= g.latest.from || start > r.until {
		r = g.latest
	}
	tick = max(tick, l.firstTickFrom(r.from), l.tickAt(g.cfg.FloorTime.UnixMilli())+1, 1)
	if l.startOf(tick)+renewWithin > g.latest.until {
		g.requestRenewal()
	}
	return tick, r
}

// awaitRenewal releases the lock until the next renewal has finished.
func (g *Generator) awaitRenewal(ctx context.Context) error {
	r := g.renewal
	g.mu.Unlock()
	defer g.mu.Lock()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return waitCancelled(ctx)
	}
}
