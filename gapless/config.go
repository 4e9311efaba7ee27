package gapless

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/core/sqltext"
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

// Config describes a series. The database remembers it, so for a series that exists
// an empty field takes its stored value. Only the number's width may change.
type Config struct {
	// Name names the series, in up to 128 bytes.
	Name string

	// Format is text with these fields. Default: "{n}".
	//
	//	{n} {n:5}                  the number: 42, 00042
	//	{date}                     20270102
	//	{yyyy} {yy} {mm} {dd}      2027, 27, 01, 02
	//	{fy} {fy:2}                the year in which the fiscal year starts: 2026, 26
	//	{fy_end} {fy_end:2}        the year in which it ends: 2027, 27
	//	{scope}                    the scope
	//	{region} {region:2}        the database's region: 3, 03
	//	{luhn}                     a check digit for all the digits before it
	Format string

	// Zone is the IANA name of the time zone that dates are in. Default: UTC.
	Zone string

	// Reset is how often the number starts again. Default: the shortest period that
	// the format shows, or [Never] if it shows no date.
	Reset Period

	// YearStarts is the first month of the fiscal year. Default: January.
	YearStarts time.Month
}

// New returns a series, and records its definition if it is new. db is the
// database that holds the documents, with Allot's migrations applied. Call it once,
// outside any transaction.
//
// It fails with [allot.ErrInvalid] if the format could repeat, and with
// [allot.ErrUnsafe] if cfg differs from the stored series, or if the database is a
// region other than 0 and the format lacks {region}.
func New(ctx context.Context, db *sql.DB, cfg Config) (*Series, error) {
	switch {
	case db == nil:
		return nil, fmt.Errorf("%w: the database is nil", allot.ErrInvalid)
	case cfg.Name == "":
		return nil, fmt.Errorf("%w: the series has no name; give one such as \"invoice\"", allot.ErrInvalid)
	}
	if err := checkKey("name", cfg.Name); err != nil {
		return nil, err
	}
	dialect, err := sqltx.Detect(ctx, db)
	if err != nil {
		return nil, err
	}
	s := &Series{db: db, dialect: dialect, name: cfg.Name, createTimeout: defaultCreateTimeout}
	given := numbering.Settings{Format: cfg.Format, Zone: cfg.Zone, Reset: cfg.Reset, YearStarts: cfg.YearStarts}
	err = s.inOwnTransaction(ctx, func(tx *sql.Tx) (err error) {
		if s.def, err = s.define(ctx, tx, given); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, sqltext.SelectRegion).Scan(&s.region); err != nil {
			return s.addRemedy(err)
		}
		return s.def.CheckRegion(s.region)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// define completes the given settings from the stored ones, and stores what is new.
func (s *Series) define(ctx context.Context, tx *sql.Tx, given numbering.Settings) (def numbering.Definition, err error) {
	var (
		nameKey       = strings.ToLower(s.name)
		name, pattern string
		digits        int
		stored        numbering.Settings
	)
	err = tx.QueryRowContext(ctx, s.dialect.SelectGaplessSeries(), nameKey).Scan(&name, &pattern, &digits, &stored.Zone, &stored.Reset, &stored.YearStarts)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		if def, err = numbering.Define(given.Or(numbering.Settings{Format: "{n}"})); err != nil {
			return def, err
		}
		_, err = tx.ExecContext(ctx, s.dialect.InsertGaplessSeries(), nameKey, s.name, def.Pattern(), def.Digits, def.Zone.String(), string(def.Reset), int(def.YearStarts))
		return def, s.addRemedy(err)
	case err != nil:
		return def, s.addRemedy(err)
	case name != s.name:
		return def, fmt.Errorf("%w: series %q differs only by case from %q; use that spelling", allot.ErrTagExists, s.name, name)
	}

	stored.Format = numbering.WithDigits(pattern, digits)
	old, err := numbering.Define(stored)
	if err != nil {
		return def, fmt.Errorf("series %q in allot_gapless_series: %w", s.name, err)
	}
	if def, err = numbering.Define(given.Or(stored)); err != nil {
		return def, err
	}
	if !def.Continues(old) {
		return def, fmt.Errorf("%w: series %q is %s, and a change could repeat a number; keep those, or start a series with another name and prefix", allot.ErrUnsafe, s.name, stored)
	}
	if def.Digits != old.Digits {
		_, err = tx.ExecContext(ctx, s.dialect.ResizeGaplessSeries(), def.Digits, nameKey)
	}
	return def, s.addRemedy(err)
}
