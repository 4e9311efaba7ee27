// Package serial hands out business numbers such as ORD-20270102-000123, which
// start again at 1 each day, month or year.
//
// A series is one row of the allot_serials table, apart from the tags of package
// allocator. Nothing is buffered, so numbers rise by one across all processes. A
// gap is left only by a call that fails or is cancelled, or by a failover.
package serial

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
)

// Config describes a series. For one that exists, Tag is enough, and an empty
// field takes its stored value. Of the rest, only the number's width may change.
type Config struct {
	// Tag names the series, under the rules of [allocator.Tag].
	Tag string

	// Format is text with these fields: {n:DIGITS} for the number, {date} for
	// 20270102, {yyyy}, {yy}, {mm} and {dd}. Give the number one digit more than
	// the busiest period needs: that is the room for a failover.
	Format string

	// Zone is the IANA name of the time zone that dates are in. Default: UTC.
	Zone string

	// Reset is how often the number starts again. Default: the shortest period that
	// the format shows. A shorter one than that is refused.
	Reset Period
}

// A Series hands out the serials of one tag. It is safe for concurrent use, and
// needs no closing.
type Series struct {
	store    *counter.Store
	def      definition
	format   format
	calendar calendar
	trips    coalesce.Group

	mu  sync.Mutex
	own position // the latest that this Series has taken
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
	s := &Series{store: counter.Of(a)}
	err := s.store.Do(ctx, mode, func(ctx context.Context, tx *sqltx.Tx) error {
		var stored row
		err := tx.Get(ctx, &stored, s.store.Dialect.SelectSeries(false), strings.ToLower(cfg.Tag))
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
			return s.match(stored)
		}
		return s.insert(ctx, tx)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// define sets the series up from cfg, and from the stored row where cfg is silent.
func (s *Series) define(cfg Config, stored row) (err error) {
	if s.format, err = parseFormat(cmp.Or(cfg.Format, withDigits(stored.Pattern, stored.Digits))); err != nil {
		return err
	}
	if s.calendar.zone, err = loadZone(cmp.Or(cfg.Zone, stored.Zone)); err != nil {
		return err
	}
	reset, finest := Period(strings.ToLower(strings.TrimSpace(string(cfg.Reset)))), s.format.finest()
	switch {
	case reset == "":
	case reset.span() == 0:
		return fmt.Errorf("%w: a series cannot reset each %.20q; give day, month or year", allot.ErrInvalid, reset)
	case reset.span() < finest.span():
		return fmt.Errorf("%w: serials that start again each %s would repeat, as the format does not show the %[2]s; add {date} to it, or reset each %s", allot.ErrInvalid, reset, finest)
	}
	s.calendar.reset = cmp.Or(reset, stored.Reset, finest)
	s.def = definition{cfg.Tag, s.format.pattern(), s.calendar.zone.String(), s.calendar.reset}
	return nil
}

// match refuses a row that is not this series', or that a hand edit has damaged.
func (s *Series) match(r row) error {
	switch {
	case r.Tag != s.def.Tag || r.Pattern != s.def.Pattern || r.Reset != s.def.Reset || !strings.EqualFold(r.Zone, s.def.Zone):
		return fmt.Errorf("%w: series %q is %q in zone %s, starting again each %s, and a change could repeat a serial; keep those, or start a series with another tag and prefix",
			allot.ErrUnsafe, r.Tag, withDigits(r.Pattern, r.Digits), r.Zone, r.Reset)
	case r.Number < 0 || r.Date < 0 || r.Date > 90001231 || r.Digits > maxDigits || r.Reset.span() < s.format.finest().span():
		return fmt.Errorf("%w: the row of series %q in allot_serials has a value out of range; set it to the last serial in use", allot.ErrUnsafe, r.Tag)
	}
	return nil
}

func (s *Series) key() string { return strings.ToLower(s.def.Tag) }

func (s *Series) insert(ctx context.Context, tx *sqltx.Tx) error {
	return s.store.Insert(ctx, tx, s.store.Dialect.InsertSeries(), s.key(), s.def.Tag, s.def.Pattern, s.def.Zone, string(s.def.Reset), s.format.digits)
}

// Next returns one serial. Concurrent callers share a transaction. It fails with
// [allot.ErrExhausted] when the number has outgrown its digits.
func (s *Series) Next(ctx context.Context) (string, error) {
	packed, err := s.trips.Generator(s.def.Tag, s.draw).Next(ctx)
	if err != nil {
		return "", err
	}
	return s.format.write(date(packed/perDate), packed%perDate), nil
}

func (s *Series) draw(ctx context.Context, _ string, packed []int64) (int, error) {
	first, n, err := s.take(ctx, 1, int64(len(packed)))
	return coalesce.Run(packed[:n], int64(first.Date)*perDate+first.Number), err
}

// Fill sets the elements of serials to consecutive serials of one date. If they
// do not all fit the digits, it takes none.
func (s *Series) Fill(ctx context.Context, serials []string) (err error) {
	switch len(serials) {
	case 0:
		return nil
	case 1: // can share a transaction
		serials[0], err = s.Next(ctx)
		return err
	}
	first, n, err := s.take(ctx, int64(len(serials)), int64(len(serials)))
	for i := range n {
		serials[i] = s.format.write(first.Date, first.Number+i)
	}
	return err
}

func (s *Series) take(ctx context.Context, least, want int64) (first position, n int64, err error) {
	var before, after int64
	last, err := s.change(ctx, func(r row, doubt bool, now int64) (_ row, err error) {
		if before = r.Number; doubt {
			r.Number = s.calendar.jump(r, now)
		}
		after = r.Number
		r, n, err = r.take(least, want, s.format.digits)
		return r, err
	})
	if err != nil {
		return position{}, 0, err
	}
	if half := highest(s.format.digits) / 2; after != before {
		s.store.Logger.Warn("allot: the database may have lost serials in a failover or restore, so the number jumped", "series", s.def.Tag, "from", before, "to", after)
	} else if before <= half && last.Number > half {
		s.store.Logger.Warn("allot: the series has used half of its numbers, so a failover could repeat one; give its format another digit", "series", s.def.Tag)
	}
	return position{last.Date, after + 1}, n, nil
}

// Resume makes the numbers of the current period greater than past, on the
// caller's word that no higher one is in use. It is for taking over from another
// numbering, and takes the place of a jump that has not happened yet. It never
// lowers the number.
func (s *Series) Resume(ctx context.Context, past int64) error {
	if past < 0 || past > highest(s.format.digits) {
		return fmt.Errorf("%w: cannot resume series %q past %d; give a number from 0 to %d", allot.ErrInvalid, s.def.Tag, past, highest(s.format.digits))
	}
	_, err := s.change(ctx, func(r row, _ bool, _ int64) (row, error) {
		r.Number = max(r.Number, past)
		return r, nil
	})
	return err
}

// change brings the row to the present and edits it, in one transaction.
func (s *Series) change(ctx context.Context, edit func(r row, doubt bool, now int64) (row, error)) (position, error) {
	var r row
	err := s.store.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		// Taken before the row is read, so that the row must be at or above it.
		s.mu.Lock()
		own := s.own
		s.mu.Unlock()

		err := tx.Get(ctx, &r, s.store.Dialect.SelectSeries(true), s.key())
		if errors.Is(err, sql.ErrNoRows) { // lost since New
			r, err = row{definition: s.def}, s.insert(ctx, tx)
		}
		if err != nil {
			return err
		}
		if err := s.match(r); err != nil {
			return err
		}
		a, err := s.store.Arrival(ctx, tx)
		if err != nil {
			return err
		}
		current, doubt := s.calendar.current(r, a, own, s.format.digits)
		if r, err = edit(current, doubt, a.Now); err != nil {
			return err
		}
		return tx.Swap(ctx, s.store.Dialect.MoveSeries(), r.Digits, int64(r.Date), r.Number, r.Since, s.key(), r.Revision)
	})
	if err != nil {
		return position{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cmp.Or(cmp.Compare(r.Date, s.own.Date), cmp.Compare(r.Number, s.own.Number)) > 0 {
		s.own = r.position
	}
	return r.position, nil
}
