// Package tune turns the usage that a tag's row records into a forecast and a
// recommended step.
//
// The row holds sums that decay over about a day, and a process reports what it has
// issued only with its next write. So every figure is an estimate, and a process
// that was killed looks like one that is alive and quiet.
package tune

import (
	"fmt"
	"math"
	"time"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/counter"
)

// MinHistory is how long a tag must have been in use to get a forecast. A busy process
// holds up to 22 minutes of IDs that it has yet to issue, which would distort a rate
// taken over less time.
const MinHistory = time.Hour

const (
	// Advice needs three reservations, and a lower step needs five starts. The sums
	// decay, so each falls a little short of the true count.
	minReservations = 2.5
	minStarts       = 4.5

	minStep = 10

	// A step is changed only by this factor or more, so that the advice does not waver.
	minChange = 2

	// A limit that is over a thousand years away has no date.
	horizonSeconds = 1000 * 365.25 * 86400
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

	// Recommended equals Step when there is nothing to change. RecommendedMaxStep is the max
	// step to set with it: one that equalled the old step equals the new one.
	Recommended        int64  `json:"recommended_step"`
	RecommendedMaxStep int64  `json:"recommended_max_step"`
	Reason             string `json:"reason"`
}

// A Forecast holds the figures that depend on time. The two durations assume that
// all the traffic goes through one process, so they are lower bounds; they are zero
// if no process has reported issuing an ID.
type Forecast struct {
	Rate    float64 `json:"rate"`            // IDs issued a second
	Burn    float64 `json:"burn"`            // IDs reserved a second: the counter's pace
	Segment float64 `json:"segment_seconds"` // how long a segment lasts
	Outage  float64 `json:"outage_seconds"`  // the outage that a process survives, at the worst moment

	// LimitAt is when the counter reaches its limit. It is zero if that is over a
	// thousand years away.
	LimitAt time.Time `json:"limit_at,omitzero"`
}

// Advise judges a row as of now, the database's time in Unix milliseconds.
func Advise(r counter.Row, now int64) Advice {
	u := traffic{r.Usage.AsOf(now)}
	a := Advice{Tag: r.Tag, Step: r.Step, Recommended: r.Step, RecommendedMaxStep: r.MaxStep}
	if r.Step < 1 || r.MaxID < 0 {
		a.Reason = "the row is damaged; run `allot doctor`"
		return a
	}
	if lost := u.lost(); lost >= 1 {
		a.Lost, a.LostShare = count(lost), lost/u.Reserved
	}
	if u.Reservations < minReservations {
		a.Reason = "too little history: fewer than three reservations in the last day"
		return a
	}
	a.Recommended, a.Reason = u.step(r)
	if r.MaxStep == r.Step {
		a.RecommendedMaxStep = a.Recommended
	}
	if u.Seconds < MinHistory.Seconds() {
		a.Reason += "; too little history for rates and dates, which need an hour"
		return a
	}
	a.Forecast = u.forecast(r, now)
	return a
}

// traffic is a tag's usage as of now.
type traffic struct{ counter.Usage }

func (u traffic) segment() float64    { return u.Reserved / u.Reservations }
func (u traffic) perProcess() float64 { return u.Issued / max(u.Starts, 1) }

// lost estimates the IDs that processes left unissued when they ended. It assumes that
// one of the processes is still running: if four started and 1,000 IDs are reserved but
// not issued, 750 are lost.
func (u traffic) lost() float64 {
	return max(u.Reserved-u.Issued, 0) * max(u.Starts-1, 0) / max(u.Starts, 1)
}

// unbuffered reports whether IDs are issued as they are reserved, as ordered ones are.
func (u traffic) unbuffered(r counter.Row) bool {
	return u.Starts == 0 && u.Issued >= 0.999*u.Reserved && u.segment() < float64(r.Step)
}

// unreported reports whether the IDs go to callers who keep their own count.
func (u traffic) unreported() bool { return u.Starts == 0 && u.Issued == 0 }

func (u traffic) forecast(r counter.Row, now int64) *Forecast {
	f := &Forecast{Rate: u.Issued / u.Seconds, Burn: u.Reserved / u.Seconds}
	if u.unreported() {
		f.Rate = f.Burn
	}
	if f.Rate > 0 && !u.unbuffered(r) {
		// The row does not record a process's own settings, so assume the defaults.
		held := dualbuffer.Config{}.LoadsAt(r.SegmentOf(count(u.segment())), count(u.perProcess()), f.Rate)
		f.Segment, f.Outage = u.segment()/f.Rate, float64(held)/f.Rate
	}
	if left := float64(max(r.Highest()-r.MaxID, 0)); left < f.Burn*horizonSeconds {
		f.LimitAt = time.Unix(now/1000+int64(left/f.Burn), 0).UTC()
	}
	return f
}

// step recommends a step. The target follows from the usage and not from the present
// step, so advice that has been applied is not given again.
func (u traffic) step(r counter.Row) (int64, string) {
	switch {
	case u.unbuffered(r):
		return r.Step, "keep: its IDs are reserved as they are issued, so the step plays no part"
	case u.unreported():
		return r.Step, "keep: its segments go to callers that do not report what they issue"
	case u.Starts >= minStarts && u.lost() > u.Reserved/2:
		return u.wasteful(r)
	}

	// A step is at most a quarter of what one process issues, what the tag issues in one
	// runway, and a thousandth of the IDs that are left, since a restart can lose a step.
	target := min(u.perProcess()/4, dualbuffer.DefaultRunway.Seconds()*u.Issued/max(u.Seconds, 1), float64(r.Highest()-r.MaxID)/1000, math.MaxInt32)
	if r.MaxRate > 0 {
		target = min(target, 60*float64(r.MaxRate)) // a tenth of the burst
	}
	pinned := r.MaxStep == r.Step
	if !pinned {
		target = min(target, u.segment())
		if r.MaxStep > 0 {
			target = min(target, float64(r.MaxStep)/4) // a buffer holds at most the max step less the step as runway
		}
	}
	step := round(target)
	switch {
	case step < minChange*r.Step:
		return r.Step, "keep: it suits the traffic"
	case pinned:
		return step, fmt.Sprintf("raise: a process issues about %.0f IDs, and the max step, which rises with it, holds each segment to %d", u.perProcess(), r.Step)
	}
	return step, fmt.Sprintf("raise: a process issues about %.0f IDs and outgrows its first segment, so it starts with little to ride out an outage", u.perProcess())
}

// wasteful advises a tag that loses most of its IDs to restarts.
func (u traffic) wasteful(r counter.Row) (int64, string) {
	target, evidence := 5*u.perProcess(), fmt.Sprintf("issued about %.0f IDs each", u.perProcess())
	if u.Closes < u.Starts/2 && target < u.segment()/10 {
		// Most processes never reported what they issued, so lower the step only tenfold at a time.
		target, evidence = u.segment()/10, "most neither used up a segment nor closed"
	}
	seen := fmt.Sprintf("%.0f processes started and %s, leaving %.0f%% unissued", u.Starts, evidence, 100*u.lost()/u.Reserved)
	step := max(round(min(target, math.MaxInt32)), minStep)
	switch {
	case step*minChange <= r.Step:
		return step, "lower: " + seen
	case u.segment() > minChange*float64(r.Step) && u.Reservations > 1.5*u.Starts:
		return r.Step, "keep: " + seen + ", but in segments that had grown; a max step would cap those"
	}
	return r.Step, "keep: " + seen + ", but the step is already near what they use"
}

// count rounds an estimate to a whole number that cannot overflow.
func count(n float64) int64 { return int64(min(math.Round(n), 1<<62)) }

// round returns the largest of 1, 2, 5, 10, 20, … that is at most n. It allows n to
// have decayed by 0.1%.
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
