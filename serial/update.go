package serial

// This file reads and writes a series' row. A write succeeds only if the row still has the
// revision that it was worked out from, so it needs no lock.

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// An edit returns what to store in place of a row that has been brought to today's date.
type edit func(row, history.View) (row, error)

// An outcome is what one attempt at an update has written.
type outcome struct {
	row row

	// rewound means that the row was below this Series' own last serial, with no recorded
	// failover to explain that. It has been raised to that serial, and not edited.
	rewound bool
}

// update commits an edit, and returns the new row.
func (s *Series) update(ctx context.Context, e edit) (row, error) {
	for {
		var (
			v      history.View
			result outcome
		)
		err := s.store.History.Issue(ctx, sqltx.Write|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) (_ history.View, err error) {
			written := s.lastWritten() // before anything is read, so that the row must be at or above it
			if v, err = s.store.History.Read(ctx, tx); err != nil {
				return v, err
			}
			result, err = s.attempt(ctx, tx, v, written, e)
			return v, err
		})
		if err == nil && result.rewound {
			// Other processes' serials may be lost too. Once that is recorded, the next attempt jumps.
			err = s.store.History.RecordRewind(ctx, v, fmt.Sprintf("a running process saw series %q go back", s.def.Tag))
		}
		if err != nil {
			return row{}, err
		}
		s.remember(result.row)
		if !result.rewound {
			return result.row, nil
		}
	}
}

// attempt first assumes that the row is still as this Series wrote it, which saves reading it.
func (s *Series) attempt(ctx context.Context, tx *sqltx.Tx, v history.View, written row, e edit) (outcome, error) {
	if err := s.checkWritable(v); err != nil {
		return outcome{}, err
	}
	if tx.Autocommit && written != (row{}) {
		// A refusal here is not final, as another process may have widened or resumed the series.
		result, err := s.write(ctx, tx, v, written, written, e)
		if !errors.Is(err, sqltx.ErrConflict) && !isRefusal(err) {
			return result, err
		}
	}
	stored, err := s.read(ctx, tx, v)
	if err != nil {
		return outcome{}, err
	}
	return s.write(ctx, tx, v, stored, written, e)
}

// write edits old and stores the result. It returns [sqltx.ErrConflict] if the row is no longer old.
func (s *Series) write(ctx context.Context, tx *sqltx.Tx, v history.View, old, written row, e edit) (_ outcome, err error) {
	today := max(s.rule.DateAt(time.UnixMilli(v.Now)), written.Date)
	r := s.rule.onDate(old, today)
	samePeriod := s.rule.PeriodOf(r.Date) == s.rule.PeriodOf(written.Date)
	rewound := samePeriod && s.rule.applyFailovers(r, v).Number < written.Number
	if rewound {
		r.Number = written.Number
	} else if r, err = e(r, v); err != nil {
		return outcome{}, err
	}
	// A count would not do. After a failover that loses three writes, three new ones would
	// bring it back to the value that this Series remembers.
	r.Revision = rand.Int64()
	r.region = int(v.Region.Number)
	err = tx.CompareAndSwap(ctx, s.updateRow, v.Guard(r.Digits, int64(r.Date), r.Number, r.Base, r.Left, r.At, r.AppliedFailover, r.Revision,
		s.key(), old.Number, old.Revision, v.Now+budget.MaxWriteDelay)...)
	return outcome{row: r, rewound: rewound}, err
}

// isRefusal reports whether err comes from the rule, rather than from the database.
func isRefusal(err error) bool {
	return errors.Is(err, allot.ErrExhausted) || errors.Is(err, allot.ErrOverBudget) || errors.Is(err, allot.ErrInvalid)
}

// read returns the series' row, locked if there is a transaction. If the row has been
// lost since New, it inserts it again.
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
	return r, s.checkRow(r)
}

// insert adds the series' row, and returns it.
func (s *Series) insert(ctx context.Context, tx *sqltx.Tx, v history.View) (row, error) {
	if err := s.checkWritable(v); err != nil {
		return row{}, err
	}
	r := newRow(s.def, s.digits(), v)
	return r, tx.Insert(ctx, s.store.Dialect.InsertSeries(), s.key(), r.Tag, r.Pattern, r.Zone, string(r.Reset), int(r.YearStarts), r.Digits, r.Left, r.At, r.AppliedFailover)
}

// checkWritable refuses a sealed database, and a region that the format does not show.
func (s *Series) checkWritable(v history.View) error {
	return cmp.Or(s.format.CheckRegion(int(v.Region.Number)), v.Writable())
}

func (s *Series) key() string { return strings.ToLower(s.def.Tag) }

func (s *Series) lastWritten() row {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// remember keeps a committed row, unless a concurrent call has committed a later one.
func (s *Series) remember(r row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.pack() >= s.written.pack() {
		s.written = r
	}
}
