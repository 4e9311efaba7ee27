// Package tune turns the usage that a tag's row records into a forecast and a
// recommended step.
//
// The row holds sums that fade over a day, and a process reports what it has
// issued only with its next write. So every figure is an estimate, and a process
// that was killed looks like one that is alive and quiet.
package tune

import (
	"fmt"
	"math"
	"time"

	"github.com/allot/allot/internal/core/counter"
)

const (
	// The allocator's defaults. The row does not record a process's own settings.
	runway  = 600.0 // seconds
	preload = 0.1

	// A busy process holds up to two runways that it has yet to issue, which would
	// distort a rate taken over less than this many seconds.
	minHistory = 3600.0

	minReservations = 2.5 // three, allowing for the fade
	minStarts       = 4.5
	minStep         = 10

	// A step is changed only by this factor or more, so that advice settles.
	worthwhile = 2

	// A limit that is more seconds away than this has no date.
	horizon = 1000 * 365.25 * 86400
)

// Advice is what a tag's history says about it.
type Advice struct {
	Tag  string `json:"tag"`
	Step int64  `json:"step"`

	// Forecast is nil while there is too little history for one.
	Forecast *Forecast `json:"forecast"`

	// Lost is about how many IDs the last day's restarts left unissued, and
	// LostShare is their part of all that was reserved.
	Lost      int64   `json:"lost"`
	LostShare float64 `json:"lost_share"`

	// Recommended equals Step when there is nothing to change.
	Recommended int64  `json:"recommended_step"`
	Reason      string `json:"reason"`
}

// A Forecast holds the figures that depend on time. The two durations take all
// the traffic to go through one process, so they are lower bounds; they are zero
// if no process has reported issuing an ID.
type Forecast struct {
	Rate    float64 `json:"rate"`            // IDs issued a second
	Burn    float64 `json:"burn"`            // IDs reserved a second: the counter's pace
	Segment float64 `json:"segment_seconds"` // how long a segment lasts
	Outage  float64 `json:"outage_seconds"`  // the outage ridden out, at the worst moment

	// LimitAt is when the counter reaches its limit. It is zero if that is over a
	// thousand years away.
	LimitAt time.Time `json:"limit_at,omitzero"`
}

// Advise judges a row as of now, the database's time in Unix milliseconds.
func Advise(r counter.Row, now int64) Advice {
	h := history{r.Usage.AsOf(now)}
	a := Advice{Tag: r.Tag, Step: r.Step, Recommended: r.Step}
	if r.Step < 1 || r.MaxID < 0 {
		a.Reason = "the row is damaged; run `allot doctor`"
		return a
	}
	if lost := h.lost(); lost >= 1 {
		a.Lost, a.LostShare = int64(min(math.Round(lost), 1<<62)), lost/h.Reserved
	}
	if h.Reservations < minReservations {
		a.Reason = "too little history: fewer than three reservations in the last day"
		return a
	}
	a.Recommended, a.Reason = h.step(r)
	if h.Seconds < minHistory {
		a.Reason += "; too little history for rates and dates, which need an hour"
		return a
	}
	a.Forecast = h.forecast(r, now)
	return a
}

// Settings returns s with the recommended step. A max step that pinned the old
// step pins the new one.
func (a Advice) Settings(s counter.Settings) counter.Settings {
	if s.MaxStep == s.Step {
		s.MaxStep = a.Recommended
	}
	s.Step = a.Recommended
	return s
}

type history struct{ counter.Usage }

func (h history) segment() float64    { return h.Reserved / h.Reservations }
func (h history) perProcess() float64 { return h.Issued / max(h.Starts, 1) }

// lost shares what was reserved and not issued among the processes that started,
// and takes one of them to be running still.
func (h history) lost() float64 {
	return max(h.Reserved-h.Issued, 0) * max(h.Starts-1, 0) / max(h.Starts, 1)
}

// unbuffered reports whether IDs are issued as they are reserved, as ordered ones are.
func (h history) unbuffered(r counter.Row) bool {
	return h.Starts == 0 && h.Issued >= 0.999*h.Reserved && h.segment() < float64(r.Step)
}

// unreported reports whether the IDs go to callers who keep their own count.
func (h history) unreported() bool { return h.Starts == 0 && h.Issued == 0 }

func (h history) forecast(r counter.Row, now int64) *Forecast {
	f := &Forecast{Rate: h.Issued / h.Seconds, Burn: h.Reserved / h.Seconds}
	if h.unreported() {
		f.Rate = f.Burn
	}
	if f.Rate > 0 && !h.unbuffered(r) {
		early := min(runway*f.Rate, 4*h.perProcess())
		if r.MaxStep > 0 {
			early = min(early, float64(r.MaxStep-r.Step))
		}
		f.Segment = h.segment() / f.Rate
		f.Outage = max(preload*h.segment(), early) / f.Rate
	}
	if left := float64(max(r.Highest()-r.MaxID, 0)); left < f.Burn*horizon {
		f.LimitAt = time.Unix(now/1000+int64(left/f.Burn), 0).UTC()
	}
	return f
}

// step derives its target from the history and not from the present step, so
// that advice which has been applied is not given again.
func (h history) step(r counter.Row) (int64, string) {
	switch {
	case h.unbuffered(r):
		return r.Step, "keep: its IDs are reserved as they are issued, so the step plays no part"
	case h.unreported():
		return r.Step, "keep: its segments go to callers that do not report what they issue"
	case h.Starts >= minStarts && h.lost() > h.Reserved/2:
		return h.wasteful(r)
	}

	// No more than a process has been seen to use several times over, than lasts a
	// runway, or than the limit can spare for a thousand restarts.
	target := min(h.perProcess()/4, runway*h.Issued/max(h.Seconds, 1), float64(r.Highest()-r.MaxID)/1000, math.MaxInt32)
	if r.MaxRate > 0 {
		target = min(target, 60*float64(r.MaxRate))
	}
	pinned := r.MaxStep == r.Step
	if !pinned {
		target = min(target, h.segment())
		if r.MaxStep > 0 {
			target = min(target, float64(r.MaxStep)/4) // the runway is what lies between the two
		}
	}
	step := round(target)
	switch {
	case step < worthwhile*r.Step:
		return r.Step, "keep: it suits the traffic"
	case pinned:
		return step, fmt.Sprintf("raise: a process issues about %.0f IDs, and the max step, which rises with it, holds each segment to %d", h.perProcess(), r.Step)
	}
	return step, fmt.Sprintf("raise: a process issues about %.0f IDs and outgrows its first segment, so it starts with little to ride out an outage", h.perProcess())
}

// wasteful advises a tag that loses most of its IDs to restarts.
func (h history) wasteful(r counter.Row) (int64, string) {
	target, evidence := 5*h.perProcess(), fmt.Sprintf("issued about %.0f IDs each", h.perProcess())
	if h.Closes < h.Starts/2 && target < h.segment()/10 {
		// What the silent ones issued is unknown, so go down by stages.
		target, evidence = h.segment()/10, "most neither used up a segment nor closed"
	}
	seen := fmt.Sprintf("%.0f processes started and %s, leaving %.0f%% unissued", h.Starts, evidence, 100*h.lost()/h.Reserved)
	step := max(round(min(target, math.MaxInt32)), minStep)
	switch {
	case step*worthwhile <= r.Step:
		return step, "lower: " + seen
	case h.segment() > worthwhile*float64(r.Step) && h.Reservations > 1.5*h.Starts:
		return r.Step, "keep: " + seen + ", but in segments that had grown; a max step would cap those"
	}
	return r.Step, "keep: " + seen + ", but the step is already near what they use"
}

// round returns the largest of 1, 2, 5, 10, 20, … that is at most n, give or
// take the fade.
func round(n float64) int64 {
	best := int64(1)
	for power := int64(1); power <= 1e9; power *= 10 {
		for _, step := range []int64{power, 2 * power, 5 * power} {
			if float64(step) <= n*1.001 {
				best = step
			}
		}
	}
	return best
}
