package serial

import (
	"fmt"
	"time"

	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/numbering"
)

// A date and a number are packed into one int64, which leaves the number 11 digits.
const (
	maxDigits      = 11
	numbersPerDate = 1e11
)

// A definition is what a series can never change.
type definition struct {
	Tag        string     `db:"tag"`
	Pattern    string     `db:"pattern"` // the format, without the number's width
	Zone       string     `db:"zone_name"`
	Reset      Period     `db:"reset_each"`
	YearStarts time.Month `db:"year_starts"`
}

// A position is the date and the number of one serial.
type position struct {
	Date   numbering.Date `db:"last_date"`
	Number int64          `db:"last_number"`
}

// pack returns a number that is greater for each later serial. Package coalesce needs that.
func (p position) pack() int64 { return int64(p.Date)*numbersPerDate + p.Number }

func unpack(packed int64) position {
	return position{Date: numbering.Date(packed / numbersPerDate), Number: packed % numbersPerDate}
}

// A row is one series of allot_serials.
type row struct {
	definition
	position // of the latest serial
	budget.Bucket

	Digits int   `db:"digits"`      // the most that any process has asked for; 0 for no padding
	Base   int64 `db:"base_number"` // where [Series.Resume] left this period; the ceiling is measured from it

	AppliedFailover int64 `db:"since_ms"` // the time of the last failover that the row has jumped for
	Revision        int64 `db:"revision"` // random, and new at each write

	region int // not stored: the database's region when this process wrote the row
}

// newRow returns the row of a new series. It has yet to apply any recent failover, in case
// that failover lost a series of the same name.
func newRow(def definition, digits int, v history.View) row {
	return row{definition: def, Digits: digits, Bucket: budget.Full(), AppliedFailover: v.FailoverBeforeCreation()}
}

// hasBucket is false for a row that has not been written since the upgrade from schema 5.
func (r row) hasBucket() bool { return r.At != 0 }

// highest returns the last number that the row's digits can hold.
func (r row) highest() int64 {
	return min(numbering.Format{Digits: r.Digits}.Highest(), numbersPerDate-1)
}

// damaged reports whether the row holds a value that Allot cannot have written.
func (r row) damaged() bool {
	const lastDate = 9000_12_31
	return r.Date < 0 || r.Date > lastDate || r.Digits < 0 || r.Digits > maxDigits || r.Base < 0 || r.Number < r.Base
}

func (r row) settings() numbering.Settings {
	return numbering.Settings{Format: numbering.WithDigits(r.Pattern, r.Digits), Zone: r.Zone, Reset: r.Reset, YearStarts: r.YearStarts}
}

// remedy says how to get more numbers than the row allows.
func (r row) remedy() string {
	if r.Digits == 0 || r.Digits == maxDigits {
		return "use a tag for this many numbers"
	}
	return fmt.Sprintf("give the format more digits, as in {n:%d}", r.Digits+1)
}
