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
// Only a period that had begun by the end of the lost interval jumps. A series that
// never starts again has no end to its period, and an unpadded one has no range, so
// for those only the bucket counts.
//
// That different numbers and periods give different texts is package numbering's part.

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

// A date and a number travel together in one int64, which bounds the number.
const (
	maxDigits = 11
	perDate   = 1e11
)

// A calendar applies the rule to the rows of one series. Its times are Unix milliseconds.
type calendar struct{ numbering.Calendar }

// bounds returns the start and the end of the row's period.
func (c calendar) bounds(r row) (start, end int64) {
	if c.Reset == Never {
		return 0, math.MaxInt64
	}
	from, to := c.Bounds(r.Date)
	return from.UnixMilli(), max(to.UnixMilli(), from.UnixMilli()+1)
}

// A definition is what a series can never change.
type definition struct {
	Tag        string     `db:"tag"`
	Pattern    string     `db:"pattern"`
	Zone       string     `db:"zone_name"`
	Reset      Period     `db:"reset_each"`
	YearStarts time.Month `db:"year_starts"`
}

// A position is a series' latest serial.
type position struct {
	Date   numbering.Date `db:"last_date"`
	Number int64          `db:"last_number"`
}

// A row is one series of allot_serials.
type row struct {
	definition
	position
	Digits int   `db:"digits"`      // the most that any process has asked for; 0 for no padding
	Base   int64 `db:"base_number"` // the range of this period starts above it, after a Resume

	// A row from schema 5 has no bucket until it is written, and its At is 0.
	budget.Bucket

	Failover int64 `db:"since_ms"` // the To of the last failover that has been applied
	Revision int64 `db:"revision"`

	region int // the database's, when this process wrote the row
}

// newRow returns the row of a series that has issued nothing, unless it is one that
// a recent failover lost.
func newRow(def definition, digits int, v history.View) row {
	return row{definition: def, Digits: digits, Bucket: budget.Full(), Failover: v.FailoverBeforeCreation()}
}

// highest returns the last number of the row's range.
func (r row) highest() int64 {
	return min(numbering.Format{Digits: r.Digits}.Highest(), perDate-1)
}

// budget returns the size of the row's bucket and its rate. Every process on a database
// relies on these, so they must never grow.
func (c calendar) budget(r row) budget.Budget {
	const year = 365 * 24 * 3600
	size := r.highest() + 1
	tenth := max(size/10, 100)
	switch {
	case r.Digits == 0:
		return budget.Budget{Burst: 100_000, Rate: 1000}
	case c.Reset == Never:
		// Nothing gives back what a jump skips, so from six digits on it is a hundredth.
		return budget.Budget{Burst: max(size/100, min(tenth, 10_000)), Rate: max(size/year, 1)}
	}
	// The rate earns the whole range in a period. For six digits a day, it is 11 a second.
	start, end := c.bounds(r)
	return budget.Budget{Burst: tenth, Rate: max(size*1000/(end-start), 1)}
}

// hasLine reports whether the row's period limits its number, as well as its bucket.
func (c calendar) hasLine(r row) bool { return r.Digits > 0 && c.Reset != Never }

// line returns the highest number that the row's period allows at a time.
func (c calendar) line(r row, at int64) int64 {
	if !c.hasLine(r) {
		return r.highest()
	}
	start, end := c.bounds(r)
	elapsed := min(max(float64(at-start)/float64(end-start), 0), 1)
	return r.Base + int64(math.Ceil(float64(r.highest()+1-r.Base)*(0.5+0.5*elapsed)))
}

// onDate returns the row as of a date, which starts it again if that is in a later period.
func (c calendar) onDate(r row, today numbering.Date) row {
	if c.PeriodOf(today) > c.PeriodOf(r.Date) {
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
	start, _ := c.bounds(r)
	for _, f := range v.FailoversAfter(r.Failover) {
		if r.Failover = f.To; f.To < start {
			continue
		}
		to := c.line(r, f.To)
		if r.At != 0 {
			loss := f.LostInterval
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
	left, b := max(r.highest()-r.Number, 0), c.budget(r)
	switch {
	case left < least:
		return r, 0, fmt.Errorf("%w: series %q has %d of its %d-digit numbers left%s; %s", allot.ErrExhausted, r.Tag, left, cmp.Or(r.Digits, maxDigits), c.thisPeriod(), r.remedy())
	case least > b.Burst:
		return r, 0, fmt.Errorf("%w: series %q gives at most %d numbers at once, which is what a failover skips; ask for fewer, or %s", allot.ErrInvalid, r.Tag, b.Burst, r.remedy())
	}
	if n = min(want, left, r.Left, c.line(r, now)-r.Number); n >= least {
		r.Number, r.Left = r.Number+n, r.Left-n
		return r, n, nil
	}
	wait := b.Wait(least - r.Left)
	if c.hasLine(r) {
		start, end := c.bounds(r)
		share := float64(r.Number+least-r.Base) / float64(r.highest()+1-r.Base)
		lineAllows := start + int64((2*share-1)*float64(end-start)) + 1
		wait = min(max(wait, lineAllows-now), max(end-now, 1)) // the next period starts afresh
	}
	delay := time.Duration(wait) * time.Millisecond
	return r, 0, &sqltx.RetryAfterError{Delay: delay, Kind: allot.ErrOverBudget, Reason: fmt.Sprintf(
		"series %q has issued all that a failover would skip, and has more in %v; %s, or confirm the highest number in use with `allot serial --past`", r.Tag, delay.Round(time.Second), r.remedy())}
}

func (c calendar) thisPeriod() string {
	if c.Reset == Never {
		return ""
	}
	return " this " + string(c.Reset)
}

// remedy says how to get more numbers than the row allows.
func (r row) remedy() string {
	if r.Digits == 0 || r.Digits == maxDigits {
		return "use a tag for this many numbers"
	}
	return fmt.Sprintf("give the format more digits, as in {n:%d}", r.Digits+1)
}

// resumed returns the row with every failover applied and no jump, on an operator's
// word that no number above past is in use. Its budget starts afresh from there.
func (r row) resumed(v history.View, past int64) row {
	r.Number, r.Failover = max(r.Number, past), max(r.Failover, v.LastFailover)
	r.Base, r.Bucket = r.Number, budget.Full()
	return r
}
