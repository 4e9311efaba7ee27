// Package serial hands out business numbers such as ORD-20270102-000123, which
// start again at 1 each day, month or year, or never.
//
// A series is one row of the allot_serials table, and is not among the tags of package
// allocator. Nothing is buffered, so numbers rise by one across all processes. A gap is
// left only by a call that fails or is cancelled, or by a failover. For numbers with no
// gaps at all, see package gapless.
package serial

import (
	"context"
	"fmt"
	"sync"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/numbering"
)

// A Series hands out the serials of one tag. It is safe for concurrent use, and
// needs no closing.
type Series struct {
	store   *counter.Store
	def     definition
	format  numbering.Definition // as configured; the row may have more digits
	rule    rule
	batches coalesce.Group

	selectRow, lockRow, updateRow string

	mu      sync.Mutex // guards written
	written row        // the latest that this Series has committed, or zero
}

// Next returns one serial. Concurrent callers share a statement. It fails with
// [allot.ErrExhausted] when the number has outgrown its digits, and with
// [allot.ErrOverBudget] while serials are taken faster than the series' budget allows.
func (s *Series) Next(ctx context.Context) (string, error) {
	packed, err := s.batches.Generator(s.def.Tag, s.fetch).Next(ctx)
	if err != nil {
		return "", err
	}
	return s.text(s.lastWritten(), unpack(packed)), nil
}

// fetch is a [coalesce.Fetch] of packed positions.
func (s *Series) fetch(ctx context.Context, _ string, packed []int64) (int, error) {
	first, n, err := s.take(ctx, 1, int64(len(packed)))
	return coalesce.FillConsecutive(packed[:n], first.pack()), err
}

// Fill sets the elements of serials to consecutive serials of one date. If they
// do not all fit the digits, it takes none.
func (s *Series) Fill(ctx context.Context, serials []string) (err error) {
	switch len(serials) {
	case 0:
		return nil
	case 1: // Next can share its statement with other callers
		serials[0], err = s.Next(ctx)
		return err
	}
	first, n, err := s.take(ctx, int64(len(serials)), int64(len(serials)))
	written := s.lastWritten()
	for i := range n {
		serials[i] = s.text(written, position{Date: first.Date, Number: first.Number + i})
	}
	return err
}

// take takes at least need consecutive serials, and at most want.
func (s *Series) take(ctx context.Context, need, want int64) (first position, n int64, err error) {
	last, err := s.update(ctx, func(r row, v history.View) (_ row, err error) {
		r = s.rule.applyFailovers(r, v)
		r = s.rule.refill(r, v.Now, s.format.Digits)
		r, n, err = s.rule.take(r, v.Now, need, want)
		return r, err
	})
	if err != nil {
		return position{}, 0, err
	}
	return position{Date: last.Date, Number: last.Number - n + 1}, n, nil
}

// text writes a serial in the width and the region of a row that this Series has written.
func (s *Series) text(written row, p position) string {
	format := s.format
	format.Digits = max(format.Digits, written.Digits)
	return format.Text(numbering.Values{Date: p.Date, N: p.Number, Region: written.region})
}

// Resume makes the numbers of the current period greater than past. The caller must know
// that no higher number is in use. It is for taking over from another numbering, and
// after a failover it takes the place of the jump, if that has not happened yet. It never
// lowers the number.
func (s *Series) Resume(ctx context.Context, past int64) error {
	if most := (row{Digits: s.digits()}).highest(); past < 0 || past > most {
		return fmt.Errorf("%w: cannot resume series %q past %d; give a number from 0 to %d", allot.ErrInvalid, s.def.Tag, past, most)
	}
	_, err := s.update(ctx, func(r row, v history.View) (row, error) {
		return s.rule.refill(resume(r, v, past), v.Now, s.format.Digits), nil
	})
	return err
}

// digits returns the configured width, or the stored one if another process has raised that.
func (s *Series) digits() int { return max(s.format.Digits, s.lastWritten().Digits) }
