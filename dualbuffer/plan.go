package dualbuffer

import (
	"math"
	"time"

	"github.com/allot/allot"
)

const (
	// growth caps a reservation at this multiple of what the process has issued,
	// so that a short job cannot burn a long stretch of IDs.
	growth = 16

	// headroom covers the load's own latency and the noise in the measured rate.
	headroom = 1.1

	// minWindow is the fewest IDs between two looks at the clock.
	minWindow = 64

	// A tag loads early only at this age, or once it has issued growth steps.
	// Before that, a later load earns a far larger segment, and a short job needs none.
	proven = 10 * time.Second

	// memory is the time constant of the measured rate.
	memory = 30 * time.Second
)

// state is what a plan depends on.
type state struct {
	held, issued, demand int64
	latest               allot.Segment
	rate                 float64 // IDs a second
	age                  time.Duration
	failing              bool // the latest load failed, and another may succeed
}

// A plan says what a buffer does next.
type plan struct {
	load   bool
	want   int64 // IDs to ask for, if load
	window int64 // IDs to issue before planning again
}

func planFor(cfg Config, s state) plan {
	step := max(s.latest.Step, 1)
	issued := float64(s.issued)
	runway := s.rate * cfg.Runway.Seconds() * headroom

	// Load when no more than low is held.
	low := math.Floor(cfg.Preload*float64(s.latest.Len()) + 1e-6)
	if s.issued/growth >= step || s.age >= proven {
		// While the runway is yet to be earned, loading at a quarter of the earned
		// size makes each reservation several times the last, so few are needed.
		early := min(runway, issued*growth/4)
		if s.latest.MaxStep > 0 {
			early = min(early, float64(s.latest.MaxStep-step))
		}
		low = max(low, early)
	}

	earned := whole(issued*growth) / step * step
	p := plan{
		load:   s.held <= whole(low) || s.demand > 0 || s.failing,
		want:   max(min(whole(2*runway-float64(s.held)), earned), s.demand),
		window: max(minWindow, whole(min(s.rate, issued/4))),
	}
	if !p.load {
		// The ID that brings held down to low is issued on the slow path.
		p.window = min(p.window, s.held-whole(low)-1)
	}
	return p
}

// whole converts a count to an integer that is safe to add to another.
func whole(n float64) int64 { return int64(min(max(n, 0), 1<<61)) }

// A meter measures a rate as an exponentially weighted mean over time.
type meter struct {
	born, at time.Time
	issued   int64   // as of at
	recent   float64 // IDs, each weighted by how recent it is
}

func newMeter(now time.Time) meter { return meter{born: now, at: now} }

// observed returns the meter as of now, taking the IDs since the last
// observation to be evenly spread.
func (m meter) observed(now time.Time, issued int64) meter {
	fresh := float64(issued - m.issued)
	if x := now.Sub(m.at).Seconds() / memory.Seconds(); x > 0 {
		faded := -math.Expm1(-x)
		m.recent *= 1 - faded
		fresh *= faded / x
	}
	m.recent += fresh
	m.at, m.issued = now, issued
	return m
}

func (m meter) rate() float64 {
	age := max(m.at.Sub(m.born), time.Second)
	return m.recent / (memory.Seconds() * -math.Expm1(-age.Seconds()/memory.Seconds()))
}
