package serial

// This file is the argument that a series never repeats. It is pure.
//
// A series' row holds its latest date and number. The date is the database's and
// never goes back, and within a period the number only rises.
//
// A promoted replica or a loaded dump may hold an old row, or none. The old
// server cannot have touched a period that began after the new one's arrival. In
// any other, the number first jumps: to half of its range at the period's start,
// rising to nine tenths at its end, and by at least a tenth of what is left. That
// line does not depend on the row, so it holds however much was lost.

import (
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
)

// skew is how far the old server's clock may have been ahead of the new one's.
const skew = time.Minute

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
	Digits   int   `db:"digits"`   // the most that were used in the period
	Since    int64 `db:"since_ms"` // the last arrival that the number has jumped for
	Revision int64 `db:"revision"`
}

// current moves the row to the present date, and reports whether numbers that it
// does not show may have been issued in that period. own is the latest serial
// that this process was given.
func (c calendar) current(r row, a counter.Arrival, own position, digits int) (_ row, doubt bool) {
	today := max(r.Date, own.Date, c.dateAt(a.Now))
	began := c.period(today) > c.period(r.Date)
	touched := a.Since > 0 && c.period(today) <= max(c.period(c.dateAt(a.Since+skew.Milliseconds())), c.period(r.Date))
	doubt = touched && (began || r.Since != a.Since)
	if began {
		r.Number = 0
	}
	if c.period(own.Date) == c.period(today) && own.Number > r.Number {
		r.Number, doubt = own.Number, true
	}
	if began && !doubt {
		r.Digits = digits
	}
	r.Date, r.Since, r.Digits = today, a.Since, max(r.Digits, digits)
	return r, doubt
}

// jump returns the number to go on from, in a period that is in doubt.
func (c calendar) jump(r row, now int64) int64 {
	size := highest(r.Digits) + 1
	line := int64(float64(size) * (0.5 + 0.4*c.elapsed(r.Date, now)))
	return max(line, r.Number+(size-r.Number+9)/10)
}

// take moves the row on by up to want numbers, and by at least least.
func (r row) take(least, want int64, digits int) (_ row, n int64, err error) {
	left := max(highest(digits)-r.Number, 0)
	if left < least {
		return r, 0, fmt.Errorf("%w: series %q has %d of its %d-digit numbers left this %s; give the format more digits, as in {n:%d}",
			allot.ErrExhausted, r.Tag, left, digits, r.Reset, min(digits+1, maxDigits))
	}
	n = min(want, left)
	r.Number += n
	return r, n, nil
}
