package serial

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
	Year  Period = "year"
)

// span returns what a date is divided by to name its period, or 0 for no period.
func (p Period) span() date { return map[Period]date{Day: 1, Month: 100, Year: 10000}[p] }

// A date is a day as people write it: 20270102.
type date int64

// A calendar divides time into a series' periods.
type calendar struct {
	zone  *time.Location
	reset Period
}

func (c calendar) dateAt(ms int64) date {
	y, m, d := time.UnixMilli(ms).In(c.zone).Date()
	return date(y*10000 + int(m)*100 + d)
}

// period returns a number that rises from each period to the next.
func (c calendar) period(d date) date { return d / c.reset.span() }

// bounds returns the start and the end of a date's period, in Unix milliseconds.
func (c calendar) bounds(d date) (from, to int64) {
	y, m, dd := int(d/10000), time.Month(d/100%100), int(d%100)
	start, end := time.Date(y, m, dd, 0, 0, 0, 0, c.zone), time.Date(y, m, dd+1, 0, 0, 0, 0, c.zone)
	switch c.reset {
	case Month:
		start, end = time.Date(y, m, 1, 0, 0, 0, 0, c.zone), time.Date(y, m+1, 1, 0, 0, 0, 0, c.zone)
	case Year:
		start, end = time.Date(y, 1, 1, 0, 0, 0, 0, c.zone), time.Date(y+1, 1, 1, 0, 0, 0, 0, c.zone)
	case Day:
	}
	return start.UnixMilli(), max(end.UnixMilli(), start.UnixMilli()+1)
}

// loadZone finds a zone by its IANA name, forgiving the usual slips of case.
func loadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, "Local") || strings.EqualFold(name, "localtime") {
		return nil, fmt.Errorf("%w: the local time zone can differ between machines; name one, as in Asia/Shanghai", allot.ErrInvalid)
	}
	previous := '/'
	titled := strings.Map(func(r rune) rune {
		first := !unicode.IsLetter(previous)
		if previous = r; first {
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, name)
	for _, spelling := range []string{name, titled, strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil && len(name) <= 64 {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%w: unknown time zone %.64q; give an IANA name such as Asia/Shanghai or UTC (a program on a machine with no zone files must import time/tzdata)", allot.ErrInvalid, name)
}
