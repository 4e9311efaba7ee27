// Package serial hands out business numbers such as ORD-20270102-000123, which
// start again at 1 each day, month or year, or never.
//
// A series is one row of the allot_serials table, apart from the tags of package
// allocator. Nothing is buffered, so numbers rise by one across all processes. A
// gap is left only by a call that fails or is cancelled, or by a failover. For
// numbers with no gaps at all, see package gapless.
package serial

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Series hands out the serials of one tag. It is safe for concurrent use, and
// needs no closing.
type Series struct {
	store    *counter.Store
	def      definition
	text     numbering.Definition
	calendar calendar
	trips    coalesce.Group

	selectRow, lockRow, moveRow string

	mu  sync.Mutex
	own row // the latest that this Series has written
}

func (s *Series) key() string { return strings.ToLower(s.def.Tag) }

// insert adds the series' row, and returns it.
func (s *Series) insert(ctx context.Context, tx *sqltx.Tx, v history.View) (row, error) {
	r := newRow(s.def, s.widest().Digits, v)
	if err := s.usable(v); err != nil {
		return r, err
	}
	return r, tx.Insert(ctx, s.store.Dialect.InsertSeries(), s.key(), r.Tag, r.Pattern, r.Zone, string(r.Reset), int(r.YearStarts), r.Digits, r.Left, r.At, r.Failover)
}

// usable refuses a sealed database, and a region that the format does not show.
func (s *Series) usable(v history.View) error {
	return cmp.Or(s.text.CheckRegion(int(v.Region.Number)), v.Writable())
}

func (s *Series) latest() row {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own
}

// widest returns the definition with the stored width, if another process has raised that.
func (s *Series) widest() numbering.Definition {
	d := s.text
	d.Digits = max(d.Digits, s.latest().Digits)
	return d
}

// Next returns one serial. Concurrent callers share a transaction. It fails with
// [allot.ErrExhausted] when the number has outgrown its digits, and with
// [allot.ErrOverBudget] while it runs ahead of what a failover would skip.
func (s *Series) Next(ctx context.Context) (string, error) {
	packed, err := s.trips.Generator(s.def.Tag, s.draw).Next(ctx)
	if err != nil {
		return "", err
	}
	return s.widest().Text(numbering.Values{Date: numbering.Date(packed / perDate), N: packed % perDate, Region: s.latest().region}), nil
}

func (s *Series) draw(ctx context.Context, _ string, packed []int64) (int, error) {
	first, n, err := s.take(ctx, 1, int64(len(packed)))
	return coalesce.FillConsecutive(packed[:n], int64(first.Date)*perDate+first.Number), err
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
	format, region := s.widest(), s.latest().region
	for i := range n {
		serials[i] = format.Text(numbering.Values{Date: first.Date, N: first.Number + i, Region: region})
	}
	return err
}

func (s *Series) take(ctx context.Context, least, want int64) (first position, n int64, err error) {
	last, err := s.change(ctx, func(r row, v history.View) (_ row, err error) {
		r = s.calendar.refilled(s.calendar.secure(r, v), v.Now, s.text.Digits)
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
	if most := (row{Digits: s.widest().Digits}).highest(); past < 0 || past > most {
		return fmt.Errorf("%w: cannot resume series %q past %d; give a number from 0 to %d", allot.ErrInvalid, s.def.Tag, past, most)
	}
	_, err := s.change(ctx, func(r row, v history.View) (row, error) {
		return s.calendar.refilled(r.resumed(v, past), v.Now, s.text.Digits), nil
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
			r = s.calendar.onDate(old, max(own.Date, s.calendar.DateAt(time.UnixMilli(v.Now))))
			// If the row is below this process's own last serial, no failover may have been
			// recorded. It is first put right as far as is known, and no serial is taken.
			rewound = s.calendar.PeriodOf(own.Date) == s.calendar.PeriodOf(r.Date) && s.calendar.secure(r, v).Number < own.Number
			if rewound {
				r.Number = own.Number
			} else if r, err = edit(r, v); err != nil {
				return err
			}
			r.Revision++
			r.region = int(v.Region.Number)
			return tx.CompareAndSwap(ctx, s.moveRow, v.Guard(r.Digits, int64(r.Date), r.Number, r.Base, r.Left, r.At, r.Failover,
				s.key(), old.Number, old.Revision, v.Now+budget.MaxWriteDelay)...)
		}
		err := s.store.History.Issue(ctx, sqltx.Write|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) (_ history.View, err error) {
			own := s.latest() // taken before the row is read, so that the row must be at or above it
			if v, err = s.store.History.Read(ctx, tx); err != nil {
				return v, err
			}
			if err := s.usable(v); err != nil {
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
			err = s.store.History.RecordRewind(ctx, v, fmt.Sprintf("a running process saw series %q go back", s.def.Tag))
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
