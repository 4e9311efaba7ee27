package numbering

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/allot/allot"
)

// A Period is how often a series starts again at 1.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
	Year  Period = "year" // from the calendar's YearStarts
	Never Period = "never"
)

// A Date is a day as people write it: 20270102. Later days are greater.
type Date int64

func newDate(year int, month time.Month, day int) Date {
	return Date(year*10000 + int(month)*100 + day)
}

func (d Date) year() int         { return int(d / 10000) }
func (d Date) month() time.Month { return time.Month(d / 100 % 100) }
func (d Date) day() int          { return int(d % 100) }

// String returns the date as 2027-01-02.
func (d Date) String() string { return fmt.Sprintf("%04d-%02d-%02d", d.year(), d.month(), d.day()) }

// A Calendar divides time into the periods of a series.
type Calendar struct {
	Zone       *time.Location
	Reset      Period
	YearStarts time.Month
}

// DateAt returns the date in the calendar's zone at a moment.
func (c Calendar) DateAt(t time.Time) Date { return newDate(t.In(c.Zone).Date()) }

// fiscalYear returns the year in which the fiscal year that holds d starts.
func (c Calendar) fiscalYear(d Date) int {
	if d.month() < c.YearStarts {
		return d.year() - 1
	}
	return d.year()
}

// PeriodOf returns the first day of the period that holds d. It is 0 for every
// date of a series that never starts again.
func (c Calendar) PeriodOf(d Date) Date {
	switch c.Reset {
	case Day:
		return d
	case Month:
		return newDate(d.year(), d.month(), 1)
	case Year:
		return newDate(c.fiscalYear(d), c.YearStarts, 1)
	default:
		return 0
	}
}

// PeriodName names the period that holds d: 2027-01-02, 2027-01, 2027 or "all".
// A fiscal year is named after the year in which it starts.
func (c Calendar) PeriodName(d Date) string {
	first := c.PeriodOf(d).String()
	switch c.Reset {
	case Day:
		return first
	case Month:
		return first[:len("2027-01")]
	case Year:
		return first[:len("2027")]
	default:
		return "all"
	}
}

// Bounds returns when the period that holds d starts, and when the next one does.
// Both are zero for a series that never starts again.
func (c Calendar) Bounds(d Date) (start, end time.Time) {
	first := c.PeriodOf(d)
	after := func(years int, months time.Month, days int) time.Time {
		return c.startOfDay(first.year()+years, first.month()+months, first.day()+days)
	}
	switch c.Reset {
	case Day:
		return after(0, 0, 0), after(0, 0, 1)
	case Month:
		return after(0, 0, 0), after(0, 1, 0)
	case Year:
		return after(0, 0, 0), after(1, 0, 0)
	default:
		return time.Time{}, time.Time{}
	}
}

// startOfDay returns a day's midnight. Where the clocks go back from 01:00 to 00:00, a day
// has two, and time.Date may return either. This returns the first.
func (c Calendar) startOfDay(year int, month time.Month, day int) time.Time {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, c.Zone)
	justBefore := midnight.Add(-time.Second)
	_, offset := midnight.Zone()
	_, earlierOffset := justBefore.Zone()
	if earlierOffset > offset && c.DateAt(justBefore) == c.DateAt(midnight) {
		return midnight.Add(-time.Duration(earlierOffset-offset) * time.Second)
	}
	return midnight
}

// loadZone finds a zone by its IANA name, also if it is written in lower or upper case.
func loadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, "Local") || strings.EqualFold(name, "localtime") {
		return nil, fmt.Errorf("%w: the local time zone can differ between machines; name one, as in Asia/Shanghai", allot.ErrInvalid)
	}
	for _, spelling := range []string{name, capitalizeWords(name), strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil && len(name) <= 64 {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%w: unknown time zone %.64q; give an IANA name such as Asia/Shanghai or UTC (a program on a machine with no zone files must import time/tzdata)", allot.ErrInvalid, name)
}

// capitalizeWords turns america/new_york into America/New_York.
func capitalizeWords(name string) string {
	previous := '/'
	return strings.Map(func(r rune) rune {
		startsWord := !unicode.IsLetter(previous)
		previous = r
		if startsWord {
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, name)
}
