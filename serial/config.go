package serial

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Period is how often a series starts again at 1.
type Period = numbering.Period

// The periods.
const (
	Day   = numbering.Day
	Month = numbering.Month
	Year  = numbering.Year // from Config.YearStarts
	Never = numbering.Never
)

// Config describes a series. For one that exists, Tag is enough: an empty field takes
// its stored value. The only change that is allowed is more digits for a padded number.
type Config struct {
	// Tag names the series, under the rules of [allocator.Tag].
	Tag string

	// Format is text with these fields. Give a padded number one digit more than the
	// busiest period needs: that is the room for a failover.
	//
	//	{n} {n:6}                  the number, in up to 11 digits: 123, 000123
	//	{date}                     20270102
	//	{yyyy} {yy} {mm} {dd}      2027, 27, 01, 02
	//	{fy} {fy:2}                the year in which the fiscal year starts: 2026, 26
	//	{fy_end} {fy_end:2}        the year in which it ends: 2027, 27
	//	{region} {region:2}        the database's region: 3, 03
	//	{luhn}                     a check digit for all the digits before it
	Format string

	// Zone is the IANA name of the time zone that dates are in. Default: UTC.
	Zone string

	// Reset is how often the number starts again. Default: the shortest period that
	// the format shows, or [Never] if it shows no date. A shorter one is refused.
	Reset Period

	// YearStarts is the first month of the fiscal year. Default: January.
	YearStarts time.Month
}

// New returns a series, and creates it if cfg has a format and it does not exist.
//
// It fails with [allot.ErrUnknownTag] if there is neither a series nor a format,
// with [allot.ErrInvalid] if the format could repeat, and with [allot.ErrUnsafe]
// if cfg differs from the stored series.
func New(ctx context.Context, a *allocator.Allocator, cfg Config) (*Series, error) {
	if a == nil {
		return nil, fmt.Errorf("%w: the allocator is nil", allot.ErrInvalid)
	}
	if err := counter.CheckTag(cfg.Tag); err != nil {
		return nil, err
	}
	mode := sqltx.Write
	if cfg.Format == "" {
		mode = sqltx.Read
	}
	store := a.Store()
	s := &Series{
		store:     store,
		selectRow: store.Dialect.SelectSeries(false),
		lockRow:   store.Dialect.SelectSeries(true),
		updateRow: store.Dialect.UpdateSeries(store.LockTimeout()),
	}
	err := s.store.Do(ctx, mode, func(ctx context.Context, tx *sqltx.Tx) error {
		var stored row
		err := tx.Get(ctx, &stored, s.selectRow, strings.ToLower(cfg.Tag))
		exists := err == nil
		switch {
		case !exists && !errors.Is(err, sql.ErrNoRows):
			return err
		case !exists && cfg.Format == "":
			return fmt.Errorf("%w: there is no series %q; create it by giving a format, as in `allot serial TAG --format 'ORD-{date}-{n:6}'`", allot.ErrUnknownTag, cfg.Tag)
		case exists && stored.Tag != cfg.Tag:
			return fmt.Errorf("%w: there is no series %q; the one that differs only by case is %q", allot.ErrUnknownTag, cfg.Tag, stored.Tag)
		}
		if err := s.define(cfg, stored); err != nil {
			return err
		}
		if exists {
			return s.checkRow(stored)
		}
		v, err := s.store.History.Read(ctx, tx)
		if err == nil {
			_, err = s.insert(ctx, tx, v)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// define sets the series up from cfg, and takes cfg's empty fields from the stored row.
func (s *Series) define(cfg Config, stored row) (err error) {
	given := numbering.Settings{Format: cfg.Format, Zone: cfg.Zone, Reset: cfg.Reset, YearStarts: cfg.YearStarts}
	switch s.format, err = numbering.Define(given.Or(stored.settings())); {
	case err != nil:
		return err
	case s.format.HasScope():
		return fmt.Errorf("%w: a serial has no {scope}; for a counter in each tenant use package gapless, or a series for each", allot.ErrInvalid)
	case s.format.Digits > maxDigits:
		return fmt.Errorf("%w: a serial's number needs a width of 1 to %d digits, as in {n:6}, or none, as in {n}", allot.ErrInvalid, maxDigits)
	}
	s.rule = rule{s.format.Calendar}
	s.def = definition{Tag: cfg.Tag, Pattern: s.format.Pattern(), Zone: s.format.Zone.String(), Reset: s.format.Reset, YearStarts: s.format.YearStarts}
	return nil
}

// checkRow refuses a row that has another definition, or that a hand edit has damaged.
func (s *Series) checkRow(r row) error {
	stored := r.definition
	if strings.EqualFold(stored.Zone, s.def.Zone) {
		stored.Zone = s.def.Zone
	}
	switch {
	case r.damaged():
		return fmt.Errorf("%w: the row of series %q in allot_serials has a value out of range; set it to the last serial in use", allot.ErrUnsafe, r.Tag)
	// Padding cannot be added or removed, since the two kinds have different budgets.
	case stored != s.def || (r.Digits == 0) != (s.format.Digits == 0):
		return fmt.Errorf("%w: series %q is %s, and a change could repeat a serial; keep those, or start a series with another tag and prefix", allot.ErrUnsafe, r.Tag, r.settings())
	}
	return nil
}
