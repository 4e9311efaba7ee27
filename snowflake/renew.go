package snowflake

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/allot/allot"
)

const (
	// A generator asks for more when this many milliseconds of its stretch are left.
	lowWater = 500

	// The pauses after a renewal that succeeded, and one that failed.
	renewPause = 10 * time.Millisecond
	retryPause = 250 * time.Millisecond
)

// A stretch is the sole right to some workers, in rising order, for every tick
// that starts between two Unix milliseconds, both included.
type stretch struct {
	workers     []int
	from, until int64

	spare     bool // its workers are spares, whose leases are short
	displaces bool // the stretch before it may be another process's too, and must be left at once
}

// A request asks for a stretch. Times are Unix milliseconds.
type request struct {
	held stretch // to extend if possible; at first it has no workers
	now  int64   // the generator's clock
	need int64   // the start of a tick that the stretch must reach
}

// A keeper records stretches durably. Its methods are never called concurrently.
type keeper interface {
	reserve(ctx context.Context, req request) (stretch, error)
	// release ends the keeper, and gives back all that starts after used.
	release(ctx context.Context, used int64) error
}

// A renewal's err is set before done is closed.
type renewal struct {
	done chan struct{}
	err  error
}

// start reserves a first stretch, and renews it on demand and at an interval.
func start(ctx context.Context, cfg Config, k keeper, interval time.Duration) (*Generator, error) {
	g := &Generator{cfg: cfg, keeper: k, kick: make(chan struct{}, 1), renewal: &renewal{done: make(chan struct{})}}
	// As if the floor's tick had been filled. With no floor that is tick 0, which
	// holds the ID 0.
	l := cfg.Layout
	g.tick = max(l.tickAt(cfg.FloorTime.UnixMilli()), 0)
	g.clock, g.highest, g.slot = cfg.Floor>>(l.bits()-l.ClockBits), g.tick, g.slots()
	if err := g.renew(ctx); err != nil {
		return nil, err
	}
	g.expiry = time.AfterFunc(math.MaxInt64, g.expire)

	ctx = context.WithoutCancel(ctx)
	renewCtx, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { g.keepRenewing(renewCtx, interval) })
	g.close = sync.OnceValue(func() error {
		g.mu.Lock()
		g.closed = true
		g.shutWindow()
		g.expiry.Stop()
		g.mu.Unlock()
		stop()
		renewing.Wait()
		close(g.renewal.done)
		return k.release(ctx, l.startOf(g.highest))
	})
	return g, nil
}

// renewAfter returns how long to go without renewing s, given the usual interval.
func (s stretch) renewAfter(interval time.Duration) time.Duration {
	if s.spare {
		return min(interval, spareLead*time.Millisecond/10)
	}
	return interval
}

// askRenewal makes the next renewal start now.
func (g *Generator) askRenewal() {
	select {
	case g.kick <- struct{}{}:
	default:
	}
}

func (g *Generator) keepRenewing(ctx context.Context, interval time.Duration) {
	var failing bool
	for {
		if !failing {
			select {
			case <-ctx.Done():
				return
			case <-g.kick:
			case <-time.After(g.latest.renewAfter(interval)):
			}
		}
		err := g.renew(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			g.cfg.Logger.Warn("allot: cannot renew the Snowflake lease; IDs are issued while it lasts", "until", time.UnixMilli(g.latest.until).UTC(), "error", err)
		}
		pause := renewPause
		if failing = err != nil; failing {
			pause = retryPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// renew extends or replaces the latest stretch, and wakes those who wait for it.
func (g *Generator) renew(ctx context.Context) error {
	l := g.cfg.Layout
	now := g.cfg.Clock().UnixMilli()
	g.mu.Lock()
	req := request{held: g.latest, now: now, need: l.startOf(max(l.tickAt(now), g.highest+1))}
	g.mu.Unlock()

	s, err := g.keeper.reserve(ctx, req)
	if lead := s.from - g.cfg.Clock().UnixMilli(); err == nil && s.from != req.held.from && lead > minStretch && !s.spare {
		g.cfg.Logger.Warn("allot: earlier Snowflake timestamps may have been used, so IDs will carry a time ahead of the clock until it catches up",
			"ahead", time.Duration(lead)*time.Millisecond)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		g.latest = s
	}
	if err == nil && s.displaces {
		// As if the tick were full, and the stretch had ended.
		g.shutWindow()
		g.current, g.slot, g.issued = stretch{}, g.slots(), 0
	}
	if !g.closed {
		g.renewal.err = err
	}
	close(g.renewal.done)
	g.renewal = &renewal{done: make(chan struct{})}
	return err
}

// cover returns the stretch to use for a tick, and the tick moved up to its
// start. If the stretch ends soon or has ended, it asks for a renewal.
func (g *Generator) cover(tick int64) (int64, stretch) {
	l := &g.cfg.Layout
	s := g.current
	// A stretch that begins in the future is kept for when the current one ends.
	if at := l.startOf(tick); at >= g.latest.from || at > s.until {
		s = g.latest
	}
	tick = max(tick, l.tickFrom(s.from), l.tickAt(g.cfg.FloorTime.UnixMilli())+1, 1)
	if l.startOf(tick)+lowWater > g.latest.until {
		g.askRenewal()
	}
	return tick, s
}

// awaitRenewal unlocks until the next renewal has finished.
func (g *Generator) awaitRenewal(ctx context.Context) error {
	r := g.renewal
	g.mu.Unlock()
	defer g.mu.Lock()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return gaveUp(ctx)
	}
}

// gaveUp returns the error for a caller whose context ended while it waited.
func gaveUp(ctx context.Context) error {
	return fmt.Errorf("%w: waiting for a Snowflake ID: %w", allot.ErrUnavailable, ctx.Err())
}
