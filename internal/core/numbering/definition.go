// Package numbering is the format language and the calendar of the numbers that
// people read, shared by packages serial and gapless. It does no I/O.
//
// Those packages never issue a number twice in one period. This package accepts a
// definition only if both the number and the period can be read back from the text. So
// no text is issued twice either.
package numbering

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/allot/allot"
)

// Settings are a definition as a user gives it, or as a database holds it. An
// empty field has not been set.
type Settings struct {
	Format     string
	Zone       string
	Reset      Period
	YearStarts time.Month
}

// Or fills the empty fields of s from other.
func (s Settings) Or(other Settings) Settings {
	return Settings{
		Format:     cmp.Or(s.Format, other.Format),
		Zone:       cmp.Or(strings.TrimSpace(s.Zone), other.Zone),
		Reset:      cmp.Or(s.Reset.normalized(), other.Reset),
		YearStarts: cmp.Or(s.YearStarts, other.YearStarts),
	}
}

// String describes complete settings, for a message.
func (s Settings) String() string {
	text := fmt.Sprintf("%q in zone %s, ", s.Format, s.Zone)
	if s.Reset == Never {
		text += "never starting again"
	} else {
		text += "starting again each " + string(s.Reset)
	}
	if s.YearStarts != time.January {
		text += ", with years that start in " + s.YearStarts.String()
	}
	return text
}

func (p Period) normalized() Period { return Period(strings.ToLower(strings.TrimSpace(string(p)))) }

// A Definition is a format with a calendar, under which no two numbers have the same text.
type Definition struct {
	Format
	Calendar
}

// Define checks the settings and fills in the defaults: UTC, January, and the
// shortest period that the format shows. Its errors wrap [allot.ErrInvalid].
func Define(s Settings) (d Definition, err error) {
	if d.Format, err = parseFormat(s.Format); err != nil {
		return Definition{}, err
	}
	if d.Zone, err = loadZone(s.Zone); err != nil {
		return Definition{}, err
	}
	d.YearStarts = cmp.Or(s.YearStarts, time.January)
	if d.YearStarts < time.January || d.YearStarts > time.December {
		return Definition{}, fmt.Errorf("%w: a year cannot start in month %d; give a month from 1 to 12", allot.ErrInvalid, d.YearStarts)
	}
	d.Reset = cmp.Or(s.Reset.normalized(), d.shortestPeriod())
	if d.Reset != Day && d.Reset != Month && d.Reset != Year && d.Reset != Never {
		return Definition{}, fmt.Errorf("%w: a series cannot reset each %.20q; give day, month, year or never", allot.ErrInvalid, d.Reset)
	}
	if what, add := d.missingField(); what != "" {
		return Definition{}, fmt.Errorf("%w: format %.60q shows no %s, so numbers that start again each %s would repeat; add %s, or set the reset to never",
			allot.ErrInvalid, s.Format, what, d.Reset, add)
	}
	return d, nil
}

func (f Format) hasFiscalYear() bool { return f.has(fiscal, fiscal2, fiscalEnd, fiscalEnd2) }
func (f Format) hasAnyYear() bool    { return f.has(year, year2) || f.hasFiscalYear() }

func (f Format) shortestPeriod() Period {
	switch {
	case f.has(day):
		return Day
	case f.has(month):
		return Month
	case f.hasAnyYear():
		return Year
	}
	return Never
}

// missingField returns what the text lacks to tell one period from another, and the
// field that would show it. If the text shows the month, then either kind of year will
// do: the calendar year follows from the fiscal one, and the other way round.
func (d Definition) missingField() (what string, add field) {
	switch {
	case d.Reset == Never:
	case !d.hasAnyYear() && d.YearStarts == time.January:
		return "year", year
	case !d.hasAnyYear():
		return "year", fiscal
	case d.Reset == Day && !d.has(day):
		return "day", day
	case d.Reset != Year && !d.has(month):
		return "month", month
	case d.YearStarts != time.January && !d.hasFiscalYear() && !d.has(month):
		return "fiscal year", fiscal
	}
	return "", ""
}

// Settings returns the complete settings, in the spelling that is stored.
func (d Definition) Settings() Settings {
	return Settings{Format: WithDigits(d.Pattern(), d.Digits), Zone: d.Zone.String(), Reset: d.Reset, YearStarts: d.YearStarts}
}

// Continues reports whether d can take over a series that was defined as stored.
// Only the width of the number may differ: any other change could repeat a text.
func (d Definition) Continues(stored Definition) bool {
	return d.Pattern() == stored.Pattern() && d.Reset == stored.Reset && d.YearStarts == stored.YearStarts &&
		strings.EqualFold(d.Zone.String(), stored.Zone.String())
}

// CheckRegion refuses a text that another region could also issue.
func (d Definition) CheckRegion(region int) error {
	if region != 0 && !d.HasRegion() {
		return fmt.Errorf("%w: this database is region %d, and format %q would give the same texts in region 0; start a series whose format has {region}", allot.ErrUnsafe, region, d.Settings().Format)
	}
	return nil
}

// CheckDate refuses a date whose year the text could not tell from another.
func (d Definition) CheckDate(on Date) error {
	first, last := 1900, 9000
	if d.has(year2, fiscal2, fiscalEnd2) && !d.has(year, fiscal, fiscalEnd) {
		first, last = 2000, 2098 // the fiscal years 1999 to 2098, which two digits tell apart
	}
	if on.year() < first || on.year() > last {
		return fmt.Errorf("%w: format %q is for dates in the years %d to %d, and the date is %s; check the date", allot.ErrInvalid, d.Settings().Format, first, last, on)
	}
	return nil
}
