package serial

// This file is the argument that a series never repeats. It is pure.
//
// A series' row holds its latest date and number. The date is the database's and
// never goes back, and within a period the number only rises.
//
// A promoted replica or a loaded dump may hold an old row, or none. So the number
// never passes the line that a failover would jump it to, which is the lower of two:
//
//   - What its bucket has paid for, as for a tag. The bucket holds a tenth of the
//     range and is full at the start of each period. This makes a short loss cheap.
//   - Half of the range at the start of the period, rising to all of it at the end.
//     This does not depend on the row, so even a long loss leaves numbers to issue.
//
// Only a period that had begun by the end of the lost interval jumps.

import (
	"fmt"
	"math"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// A definition is what a series can never change.
type definition struct {
	Tag     string `db:"tag"`
	Pattern string `db:"pattern"`
	Zone    string `db:"zone_name"`
	Reset   Period `db:"reset_each"`
}

// A position is a series' latest serial.
type position struct {
	Date   date  `db:"last_date"`
	Number int64 `db:"last_number"`
}

// A row is one series of allot_serials.
type row struct {
	definition
	position
	Digits int   `db:"digits"`      // the most that any process has asked for
	Base   int64 `db:"base_number"` // the range of this period starts above it, after a Resume

	// A row from schema 5 has no bucket until it is written, and its At is 0.
	budget.Bucket

	Failover int64 `db:"since_ms"` // the To of the last failover that has been applied
	Revision int64 `db:"revision"`
}

// newRow returns the row of a series that has issued nothing, unless it is one that
// a recent failover lost.
func newRow(def definition, digits int, v history.View) row {
	return row{definition: def, Digits: digits, Bucket: budget.Full(), Failover: v.BeforeCreation()}
}

// budget returns the size of the row's bucket, and a rate that earns the whole range
// in a period. For six digits a day, those are 100,000 and 11 a second.
func (c calendar) budget(r row) budget.Budget {
	start, end := c.bounds(r.Date)
	size := highest(r.Digits) + 1
	return budget.Budget{Burst: max(size/10, 100), Rate: max(size*1000/(end-start), 1)}
}

// line returns the highest number that the row's period allows at a time.
func (c calendar) line(r row, at int64) int64 {
	start, end := c.bounds(r.Date)
	elapsed := min(max(float64(at-start)/float64(end-start), 0), 1)
	return r.Base + int64(math.Ceil(float64(highest(r.Digits)+1-r.Base)*(0.5+0.5*elapsed)))
}

// onDate returns the row as of a date, which starts it again if that is in a later period.
func (c calendar) onDate(r row, today date) row {
	if c.period(today) > c.period(r.Date) {
		r.Number, r.Base = 0, 0
		if r.At != 0 {
			r.Bucket = budget.Full()
		}
	}
	r.Date = max(r.Date, today)
	return r
}

// secure moves the row past everything that a lost version of it may have issued.
func (c calendar) secure(r row, v history.View) row {
	start, _ := c.bounds(r.Date)
	for _, f := range v.After(r.Failover) {
		if r.Failover = f.To; f.To < start {
			continue
		}
		to := c.line(r, f.To)
		if r.At != 0 {
			loss := f.Loss
			loss.From = max(loss.From, start)
			var skip int64
			skip, r.Bucket = r.Bucket.Jump(c.budget(r), loss)
			paid := budget.Add(r.Number, skip)
			to = max(min(to, paid), r.Number)
			r.Left += paid - to // what the lower line has saved
		}
		r.Number = max(r.Number, to)
	}
	return r
}

// refilled returns a secured row with its bucket as of now, and at least so many digits.
func (c calendar) refilled(r row, now int64, digits int) row {
	if r.At == 0 {
		r.Bucket = budget.Full()
	}
	r.Bucket = r.Bucket.Refilled(c.budget(r), now)
	if digits > r.Digits { // the remedy for a series that is out of numbers, so it helps at once
		r.Digits = digits
		r.Bucket = budget.Full().Refilled(c.budget(r), now)
	}
	return r
}

// take moves a refilled row on by up to want numbers, and by at least least.
func (c calendar) take(r row, now, least, want int64) (_ row, n int64, err error) {
	remedy := fmt.Sprintf("give the format more digits, as in {n:%d}", min(r.Digits+1, maxDigits))
	left, b := max(highest(r.Digits)-r.Number, 0), c.budget(r)
	switch {
	case left < least:
		return r, 0, fmt.Errorf("%w: series %q has %d of its %d-digit numbers left this %s; %s", allot.ErrExhausted, r.Tag, left, r.Digits, r.Reset, remedy)
	case least > b.Burst:
		return r, 0, fmt.Errorf("%w: series %q gives at most %d numbers at once, which is what a failover skips; ask for fewer, or %s", allot.ErrInvalid, r.Tag, b.Burst, remedy)
	}
	underLine := c.line(r, now) - r.Number
	if n = min(want, left, r.Left, underLine); n >= least {
		r.Number, r.Left = r.Number+n, r.Left-n
		return r, n, nil
	}
	start, end := c.bounds(r.Date)
	perNumber := 2 * float64(end-start) / float64(highest(r.Digits)+1-r.Base)
	wait := min(max(b.Wait(least-r.Left), int64(float64(least-underLine)*perNumber)), end-start)
	delay := time.Duration(wait) * time.Millisecond
	return r, 0, &sqltx.NotYetError{Delay: delay, Kind: allot.ErrOverBudget, Reason: fmt.Sprintf(
		"series %q has issued all that a failover would skip, and has more in %v; %s, or confirm the highest number in use with `allot serial --past`", r.Tag, delay.Round(time.Second), remedy)}
}

// resumed returns the row with every failover applied and no jump, on an operator's
// word that no number above past is in use. Its budget starts afresh from there.
func (r row) resumed(v history.View, past int64) row {
	r.Number, r.Failover = max(r.Number, past), max(r.Failover, v.LastFailover)
	r.Base, r.Bucket = r.Number, budget.Full()
	return r
}
