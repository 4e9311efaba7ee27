package dualbuffer

import (
	"cmp"
	"math"
	"time"

	"github.com/allot/allot"
)

// The defaults of [Config].
const (
	DefaultPreload = 0.1
	DefaultRunway  = 10 * time.Minute
)

const (
	// A reservation is at most this multiple of what the process has issued, so that
	// a short job cannot waste a long stretch of IDs.
	growth = 16

	// headroom lengthens the runway, to cover the time that a load takes and the
	// noise in the measured rate.
	headroom = 1.1

	// minWindow is the fewest IDs that are issued between two readings of the clock.
	minWindow = 64

	// A buffer starts to build up its runway at this age, or once it has issued growth
	// steps. A short job needs no runway, and a later load may be far larger.
	runwayAge = 10 * time.Second

	// rateDecay is the time constant of the measured rate.
	rateDecay = 30 * time.Second
)

func (c Config) withDefaults() Config {
	c.Preload = cmp.Or(c.Preload, DefaultPreload)
	c.Runway = cmp.Or(c.Runway, DefaultRunway)
	return c
}

// LoadsAt returns how many IDs a buffer still holds when it loads its next segment,
// which is the fewest that it has at the start of an outage. latest is the segment
// that it loaded last, issued is how many IDs it has issued, and rate is how many
// it issues a second.
func (c Config) LoadsAt(latest allot.Segment, issued int64, rate float64) int64 {
	return loadsAt(c.withDefaults(), state{latest: latest, issued: issued, rate: rate, age: runwayAge})
}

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

func (s state) step() int64 { return max(s.latest.Step, 1) }

// runway returns how many IDs last for the configured runway.
func (s state) runway(cfg Config) float64 { return s.rate * cfg.Runway.Seconds() * headroom }

// largestLoad returns the most IDs that a buffer may load ahead of need.
func (s state) largestLoad() float64 { return float64(s.issued) * growth }

func loadsAt(cfg Config, s state) int64 {
	const roundingError = 1e-6 // or 0.29 × 100 would round down to 28
	low := math.Floor(cfg.Preload*float64(s.latest.Len()) + roundingError)
	if s.issued/growth < s.step() && s.age < runwayAge {
		return whole(low)
	}
	// Until it may load a whole runway, a buffer loads at a quarter of what it may load.
	// That makes each reservation several times the last, so few are needed.
	early := min(s.runway(cfg), s.largestLoad()/4)
	if s.latest.MaxStep > 0 {
		early = min(early, float64(s.latest.MaxStep-s.step()))
	}
	return whole(max(low, early))
}

func planFor(cfg Config, s state) plan {
	low := loadsAt(cfg, s)
	upToTwoRunways := whole(2*s.runway(cfg) - float64(s.held))
	allowed := whole(s.largestLoad()) / s.step() * s.step()
	p := plan{
		load:   s.held <= low || s.demand > 0 || s.failing,
		want:   max(min(upToTwoRunways, allowed), s.demand),
		window: max(minWindow, whole(min(s.rate, float64(s.issued)/4))), // about a second's worth
	}
	if !p.load {
		// The ID that brings held down to low is issued on the slow path.
		p.window = min(p.window, s.held-low-1)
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
	if x := now.Sub(m.at).Seconds() / rateDecay.Seconds(); x > 0 {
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
	return m.recent / (rateDecay.Seconds() * -math.Expm1(-age.Seconds()/rateDecay.Seconds()))
}
