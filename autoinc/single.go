package autoinc

// This file takes a single ticket with one INSERT, and no transaction.

import (
	"context"
	"database/sql"
	"errors"

	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// rereadBelow is the ticket up to which the state is read again after every INSERT.
//
// From there on, one reading is used for [history.FreshFor], which is 10 ms. If the table
// is truncated in that time, the next INSERT gets an ID far below the highest row, and
// that is noticed. But if the highest row were 5, other processes' INSERTs could bring the
// counter back up to 5 within those 10 ms, and the truncation would be missed.
const rereadBelow = 1024

// errNeedsTransaction ends an attempt with no transaction that turns out to need one.
var errNeedsTransaction = errors.New("the ticket needs a transaction")

// takeOne sets ids[0] to a ticket, and returns 1.
func (t *table) takeOne(ctx context.Context, tx *sqltx.Tx, v history.View, before tableState, ids []int64) (n int, err error) {
	var id int64
	if t.store.Dialect == sqltext.Postgres {
		err = tx.Get(ctx, &id, t.insertOne, v.Guard()...)
	} else {
		id, err = lastInsertID(tx.Exec(ctx, t.insertOne, 0))
	}
	switch {
	case errors.Is(err, sql.ErrNoRows): // PostgreSQL's guard found that the history has changed
		return 0, errNeedsTransaction
	case t.isDuplicate(err):
		return 0, errCounterWentBack
	case err != nil:
		return 0, err
	case id <= before.highestKnown():
		return 0, errCounterWentBack
	}

	after := before
	if !t.cacheIsFresh() || before.HighestRow < rereadBelow || id > before.Last {
		if after, err = t.readState(ctx, tx, v); err != nil {
			return 0, err
		}
	}
	if !before.allowsBetween(id, after) {
		return 0, errNeedsTransaction
	}
	t.cached.HighestRow = max(t.cached.HighestRow, id)
	ids[0] = id
	return 1, nil
}
