package gapless

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
)

// pageSize is how many counters a listing reads at a time.
const pageSize = 1000

// A Counter is the state of one scope in one period. Every number from First to
// Last has been committed; Last is First − 1 if none has.
type Counter struct {
	Scope string `db:"scope"`

	// Period is "2027-01-02", "2027-01" or "2027", or "all" in a series that never
	// starts again. A fiscal year is named after the year in which it starts.
	Period string `db:"period_key"`

	First int64 `db:"first_number"`
	Last  int64 `db:"last_number"`
}

// Start makes first the scope's first number in the current period, to take over
// from another numbering. Later periods start at 1.
//
// Repeating the call changes nothing. It fails with [allot.ErrUnsafe] if the counter
// has issued numbers from another start.
func (s *Series) Start(ctx context.Context, tx Tx, scope string, first int64) error {
	return s.StartAt(ctx, tx, scope, time.Now(), first)
}

// StartAt is [Series.Start] for the period that holds date.
func (s *Series) StartAt(ctx context.Context, tx Tx, scope string, date time.Time, first int64) error {
	t, err := asTransaction(tx)
	if err != nil {
		return err
	}
	key, err := s.counterKey(scope, s.def.DateAt(date))
	if err != nil {
		return err
	}
	if first < 1 || first > s.def.Highest() {
		return fmt.Errorf("%w: series %q cannot start at %d; give a number from 1 to %d", allot.ErrInvalid, s.name, first, s.def.Highest())
	}
	if _, err := s.add(ctx, t, key, 0); err != nil { // creates the counter if it is missing
		return err
	}
	switch counter, err := s.lockCounter(ctx, t, key); {
	case err != nil:
		return s.addRemedy(err)
	case counter.First == first:
		return nil
	case counter.Last >= counter.First:
		return fmt.Errorf("%w: scope %q of series %q has issued %d to %d in period %s, so starting it at %d could skip or repeat numbers; if those documents are gone, delete the scope first",
			allot.ErrUnsafe, scope, s.name, counter.First, counter.Last, key.Period, first)
	}
	_, err = t.ExecContext(ctx, s.dialect.StartGapless(), first, first-1, key.Name, key.Scope, key.Period)
	return s.addRemedy(err)
}

// lockCounter reads a counter that exists, and locks it.
func (s *Series) lockCounter(ctx context.Context, t transaction, key sqltext.GaplessKey) (Counter, error) {
	c := Counter{Scope: key.Scope, Period: key.Period}
	err := t.queryRow(ctx, s.dialect.LockGapless(), key.Name, key.Scope, key.Period).Scan(&c.First, &c.Last)
	return c, err
}

// Delete removes the scope's counters of every period. If the scope is used again
// it starts at 1, so delete its documents in the same transaction.
func (s *Series) Delete(ctx context.Context, tx Tx, scope string) error {
	t, err := asTransaction(tx)
	if err != nil {
		return err
	}
	if err := checkKey("scope", scope); err != nil {
		return err
	}
	_, err = t.ExecContext(ctx, s.dialect.DeleteGapless(), s.name, scope)
	return s.addRemedy(err)
}

// List yields every counter that has been used or started, by scope and then period.
// It reads a page at a time, outside any transaction of the caller's, and holds no
// connection while the loop's body runs. An error ends the list.
func (s *Series) List(ctx context.Context) iter.Seq2[Counter, error] {
	return s.list(ctx, s.dialect.ListGapless(false), "")
}

// ListScope is [Series.List] for one scope.
func (s *Series) ListScope(ctx context.Context, scope string) iter.Seq2[Counter, error] {
	return s.list(ctx, s.dialect.ListGapless(true), scope)
}

func (s *Series) list(ctx context.Context, query, fromScope string) iter.Seq2[Counter, error] {
	return func(yield func(Counter, error) bool) {
		if err := checkKey("scope", fromScope); err != nil {
			yield(Counter{}, err)
			return
		}
		after := Counter{Scope: fromScope}
		for {
			page, err := s.page(ctx, query, after)
			if err != nil {
				yield(Counter{}, err)
				return
			}
			for _, counter := range page {
				if !yield(counter, nil) {
					return
				}
				after = counter
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// page reads the counters that follow after.
func (s *Series) page(ctx context.Context, query string, after Counter) (page []Counter, err error) {
	err = s.inOwnTransaction(ctx, func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, query, s.name, after.Scope, after.Scope, after.Period, pageSize)
		if err != nil {
			return s.addRemedy(err)
		}
		defer rows.Close()
		page = nil
		return s.addRemedy(cmp.Or(sqlx.StructScan(rows, &page), rows.Err()))
	})
	return page, err
}
