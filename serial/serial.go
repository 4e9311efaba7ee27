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
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// Config describes a series. For one that exists, Tag is enough, and an empty
// field takes its stored value. Of the rest, only the number's width may change,
// and it only grows.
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

	selectRow, lockRow, moveRow string

	mu  sync.Mutex
	own row // the latest that this Series has written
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
	store := counter.Of(a)
	s := &Series{
		store: store, selectRow: store.Dialect.SelectSeries(false), lockRow: store.Dialect.SelectSeries(true), moveRow: store.Dialect.MoveSeries(store.LockTimeout()),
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
			return s.match(stored)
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
	case r.Number < 0 || r.Date < 0 || r.Date > 90001231 || r.Digits < 1 || r.Digits > maxDigits || r.Base < 0 || r.Base > r.Number || r.Reset.span() < s.format.finest().span():
		return fmt.Errorf("%w: the row of series %q in allot_serials has a value out of range; set it to the last serial in use", allot.ErrUnsafe, r.Tag)
	}
	return nil
}

func (s *Series) key() string { return strings.ToLower(s.def.Tag) }

// insert adds the series' row, and returns it.
func (s *Series) insert(ctx context.Context, tx *sqltx.Tx, v history.View) (row, error) {
	r := newRow(s.def, s.widest().digits, v)
	if err := v.Writable(); err != nil {
		return r, err
	}
	return r, tx.Insert(ctx, s.store.Dialect.InsertSeries(), s.key(), r.Tag, r.Pattern, r.Zone, string(r.Reset), r.Digits, r.Left, r.At, r.Failover)
}

func (s *Series) latest() row {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own
}

// widest returns the format with the stored width, if another process has raised that.
func (s *Series) widest() format {
	f := s.format
	f.digits = max(f.digits, s.latest().Digits)
	return f
}

// Next returns one serial. Concurrent callers share a transaction. It fails with
// [allot.ErrExhausted] when the number has outgrown its digits, and with
// [allot.ErrOverBudget] while it runs ahead of what a failover would skip.
func (s *Series) Next(ctx context.Context) (string, error) {
	packed, err := s.trips.Generator(s.def.Tag, s.draw).Next(ctx)
	if err != nil {
		return "", err
	}
	return s.widest().write(date(packed/perDate), packed%perDate), nil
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
	format := s.widest()
	for i := range n {
		serials[i] = format.write(first.Date, first.Number+i)
	}
	return err
}

func (s *Series) take(ctx context.Context, least, want int64) (first position, n int64, err error) {
	last, err := s.change(ctx, func(r row, v history.View) (_ row, err error) {
		r = s.calendar.refilled(s.calendar.secure(r, v), v.Now, s.format.digits)
		r, n, err = s.calendar.take(r, v.Now, least, want)
		return r, err
	})
	if err != nil {
		return position{}, 0, err
	}
	return position{last.Date, last.Number - n + 1}, n, nil
}

// Resume makes the numbers of the current period greater than past, on the
// caller's word that no higher one is in use. It is for taking over from another
// numbering, and takes the place of a jump that has not happened yet. It never
// lowers the number.
func (s *Series) Resume(ctx context.Context, past int64) error {
	if most := highest(s.widest().digits); past < 0 || past > most {
		return fmt.Errorf("%w: cannot resume series %q past %d; give a number from 0 to %d", allot.ErrInvalid, s.def.Tag, past, most)
	}
	_, err := s.change(ctx, func(r row, v history.View) (row, error) {
		return s.calendar.refilled(r.resumed(v, past), v.Now, s.format.digits), nil
	})
	return err
}

// change brings the row to the present date, edits it, and writes it back if nobody
// else has. It first tries that on the row as this Series left it, in one statement.
func (s *Series) change(ctx context.Context, edit func(row, history.View) (row, error)) (row, error) {
	for {
		var (
			r       row
			v       history.View
			rewound bool
		)
		write := func(ctx context.Context, tx *sqltx.Tx, old, own row) (err error) {
			r = s.calendar.onDate(old, max(own.Date, s.calendar.dateAt(v.Now)))
			// If the row is below this process's own last serial, no failover may have been
			// recorded. It is first put right as far as is known, and no serial is taken.
			rewound = s.calendar.period(own.Date) == s.calendar.period(r.Date) && s.calendar.secure(r, v).Number < own.Number
			if rewound {
				r.Number = own.Number
			} else if r, err = edit(r, v); err != nil {
				return err
			}
			r.Revision++
			return tx.Swap(ctx, s.moveRow, v.Guard(r.Digits, int64(r.Date), r.Number, r.Base, r.Left, r.At, r.Failover,
				s.key(), old.Number, old.Revision, v.Now+budget.Delay)...)
		}
		err := s.store.History.Issue(ctx, sqltx.Write|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) (_ history.View, err error) {
			own := s.latest() // taken before the row is read, so that the row must be at or above it
			if v, err = s.store.History.Read(ctx, tx); err != nil {
				return v, err
			}
			if err := v.Writable(); err != nil {
				return v, err
			}
			if tx.Autocommit && own.Revision > 0 {
				// A refusal may be out of date, as the row may have been widened or resumed.
				if err := write(ctx, tx, own, own); !errors.Is(err, sqltx.ErrConflict) && !refusal(err) {
					return v, err
				}
			}
			old, err := s.read(ctx, tx, v)
			if err == nil {
				err = write(ctx, tx, old, own)
			}
			return v, err
		})
		if err == nil && rewound {
			err = s.store.History.Rewound(ctx, v, fmt.Sprintf("a running process saw series %q go back", s.def.Tag))
		}
		if err != nil {
			return row{}, err
		}
		s.mu.Lock()
		if cmp.Or(cmp.Compare(r.Date, s.own.Date), cmp.Compare(r.Number, s.own.Number)) >= 0 {
			s.own = r
		}
		s.mu.Unlock()
		if !rewound {
			return r, nil
		}
	}
}

// refusal reports whether err is the rule's answer rather than the database's.
func refusal(err error) bool {
	return errors.Is(err, allot.ErrExhausted) || errors.Is(err, allot.ErrOverBudget) || errors.Is(err, allot.ErrInvalid)
}

// read returns the series' row, locked if there is a transaction. It puts back a row
// that has been lost since New.
func (s *Series) read(ctx context.Context, tx *sqltx.Tx, v history.View) (r row, err error) {
	query := s.lockRow
	if tx.Autocommit {
		query = s.selectRow
	}
	switch err = tx.Get(ctx, &r, query, s.key()); {
	case errors.Is(err, sql.ErrNoRows) && tx.Autocommit:
		return r, sqltx.ErrConflict // the next attempt has a transaction
	case errors.Is(err, sql.ErrNoRows):
		return s.insert(ctx, tx, v)
	case err != nil:
		return r, err
	}
	return r, s.match(r)
}
