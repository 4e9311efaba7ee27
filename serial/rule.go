package serial

// This file is the argument that a series never issues a number twice in one period. It
// does no I/O, and its times are the database's, in Unix milliseconds. Package numbering
// makes sure that different numbers or periods give different texts.
//
// While the database loses nothing, the series' row holds its latest date and number. The
// date never goes back, and within a period the number only rises.
//
// After a failover the row may be old, or missing. So the number is always kept under two
// bounds, both of which can be worked out without the lost writes. A failover jumps to
// the lower of them, and so past every number that was lost.
//
//  1. The budget. Every number is paid for from a token bucket, as a tag's IDs are. For a
//     daily {n:6}, the bucket holds 100,000, gains 11 a second, and is full at midnight.
//     This bound is the lower one after a short loss.
//  2. The ceiling. It is half of the range at the start of the period, and rises to all of
//     it at the end. For a daily {n:6} it is 750,000 at noon. This bound leaves numbers to
//     issue even after a long loss.
//
// A period that began after the failover has lost nothing, and does not jump. A series that
// never starts again, or whose number is not padded, has no ceiling.

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/core/sqltx"
)

// A rule moves the row of one series, under that series' calendar.
type rule struct{ numbering.Calendar }

// period returns the start and the end of the row's period.
func (c rule) period(r row) (start, end int64) {
	if c.Reset == Never {
		return 0, math.MaxInt64
	}
	from, to := c.Bounds(r.Date)
	return from.UnixMilli(), max(to.UnixMilli(), from.UnixMilli()+1) // never empty, as its length is a divisor
}

// budget returns the size of the row's bucket and its rate. A newer release must never
// raise these: after a failover, an older one would jump too little.
func (c rule) budget(r row) budget.Budget {
	const secondsInAYear = 365 * 24 * 3600
	size := r.highest() + 1
	tenth := max(size/10, 100)
	switch {
	case r.Digits == 0:
		return budget.Budget{Burst: 100_000, Rate: 1000}
	case c.Reset == Never:
		// No new period makes up for a jump, so from six digits on the burst is only a hundredth.
		return budget.Budget{Burst: max(size/100, min(tenth, 10_000)), Rate: max(size/secondsInAYear, 1)}
	}
	// The rate pays for the whole range in one period.
	start, end := c.period(r)
	return budget.Budget{Burst: tenth, Rate: max(size*1000/(end-start), 1)}
}

func (c rule) hasCeiling(r row) bool { return r.Digits > 0 && c.Reset != Never }

// ceiling returns the highest number that the row's period allows at a time.
func (c rule) ceiling(r row, at int64) int64 {
	if !c.hasCeiling(r) {
		return r.highest()
	}
	start, end := c.period(r)
	elapsed := min(max(float64(at-start)/float64(end-start), 0), 1)
	return r.Base + int64(math.Ceil(float64(r.highest()+1-r.Base)*(0.5+0.5*elapsed)))
}

// ceilingReaches is the inverse of ceiling: it returns the time from which number is allowed.
func (c rule) ceilingReaches(r row, number int64) int64 {
	start, end := c.period(r)
	share := float64(number-r.Base) / float64(r.highest()+1-r.Base)
	return start + int64((2*share-1)*float64(end-start)) + 1
}

// onDate returns the row as of today. If that is in a later period, the row starts again.
func (c rule) onDate(r row, today numbering.Date) row {
	if c.PeriodOf(today) > c.PeriodOf(r.Date) {
		r.Number, r.Base = 0, 0
		if r.hasBucket() {
			r.Bucket = budget.Full()
		}
	}
	r.Date = max(r.Date, today)
	return r
}

// applyFailovers returns the row after the jump of every failover that it has not applied.
func (c rule) applyFailovers(r row, v history.View) row {
	periodStart, _ := c.period(r)
	for _, f := range v.FailoversAfter(r.AppliedFailover) {
		r.AppliedFailover = f.To
		if f.To >= periodStart {
			lost := f.LostInterval
			lost.From = max(lost.From, periodStart)
			r = c.jump(r, lost)
		}
	}
	return r
}

// jump moves the row past every number that can have been issued in a lost interval.
func (c rule) jump(r row, lost budget.LostInterval) row {
	ceiling := max(c.ceiling(r, lost.To), r.Number)
	if !r.hasBucket() {
		r.Number = ceiling
		return r
	}
	var skip int64
	skip, r.Bucket = r.Bucket.Jump(c.budget(r), lost)
	paidUpTo := budget.Add(r.Number, skip)
	r.Number = min(paidUpTo, ceiling)
	r.Left += paidUpTo - r.Number // refund the numbers that the ceiling made it unnecessary to skip
	return r
}

// refill returns the row with its bucket as of now, and with at least so many digits. The
// row must have applied every failover.
func (c rule) refill(r row, now int64, digits int) row {
	if !r.hasBucket() {
		r.Bucket = budget.Full()
	}
	r.Bucket = r.Bucket.Refilled(c.budget(r), now)
	if digits > r.Digits {
		// More digits are the remedy for a series that is out of numbers, so they must help at once.
		r.Digits = digits
		r.Bucket = budget.Full().Refilled(c.budget(r), now)
	}
	return r
}

// take takes at least need numbers from a refilled row, and at most want. It returns the
// row and how many it took.
func (c rule) take(r row, now, need, want int64) (_ row, n int64, err error) {
	left, burst := max(r.highest()-r.Number, 0), c.budget(r).Burst
	if left < need {
		return r, 0, fmt.Errorf("%w: series %q has %d of its %d-digit numbers left%s; %s", allot.ErrExhausted, r.Tag, left, cmp.Or(r.Digits, maxDigits), c.thisPeriod(), r.remedy())
	}
	if need > burst {
		return r, 0, fmt.Errorf("%w: series %q gives at most %d numbers at once, which is what a failover skips; ask for fewer, or %s", allot.ErrInvalid, r.Tag, burst, r.remedy())
	}
	n = min(want, left, r.Left, c.ceiling(r, now)-r.Number)
	if n < need {
		wait := c.waitFor(r, now, need)
		return r, 0, &sqltx.RetryAfterError{Delay: wait, Kind: allot.ErrOverBudget, Reason: fmt.Sprintf(
			"series %q has issued all that a failover would skip, and has more in %v; %s, or confirm the highest number in use with `allot serial --past`", r.Tag, wait.Round(time.Second), r.remedy())}
	}
	r.Number += n
	r.Left -= n
	return r, n, nil
}

// waitFor returns how long it will be until both the budget and the ceiling allow n more numbers.
func (c rule) waitFor(r row, now, n int64) time.Duration {
	wait := c.budget(r).Wait(n - r.Left)
	if c.hasCeiling(r) {
		_, periodEnd := c.period(r)
		wait = max(wait, c.ceilingReaches(r, r.Number+n)-now)
		wait = min(wait, max(periodEnd-now, 1)) // the next period starts afresh
	}
	return time.Duration(wait) * time.Millisecond
}

// resume returns the row after an operator has confirmed that no number above past is in
// use. That makes a jump unnecessary, so every failover counts as applied. The budget and
// the ceiling start afresh from there.
func resume(r row, v history.View, past int64) row {
	r.Number = max(r.Number, past)
	r.AppliedFailover = max(r.AppliedFailover, v.LastFailover)
	r.Base, r.Bucket = r.Number, budget.Full()
	return r
}

// thisPeriod returns words such as " this month", for a message.
func (c rule) thisPeriod() string {
	if c.Reset == Never {
		return ""
	}
	return " this " + string(c.Reset)
}
