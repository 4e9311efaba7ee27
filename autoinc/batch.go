package autoinc

// This file takes a batch of tickets in a transaction.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// maxBatch is the most tickets that one transaction takes.
const maxBatch = 1024

// takeBatch sets the first n of ids to tickets, in the transaction that has read state. It
// moves state's HighestRow up to the last row that it inserts.
func (t *table) takeBatch(ctx context.Context, tx *sqltx.Tx, state *tableState, ids []int64) (n int, err error) {
	count := int(min(int64(len(ids)), state.ticketsLeft()))
	inserted, err := t.insertRows(ctx, tx, count)
	switch {
	case t.isDuplicate(err):
		return 0, errCounterWentBack
	case err != nil:
		return 0, err
	case len(inserted) > 0 && inserted[0] <= state.HighestRow:
		return 0, errCounterWentBack
	case len(inserted) != count:
		return 0, fmt.Errorf("%w: an INSERT of %d rows into allot_tickets gave %d IDs; remove any trigger from the table", allot.ErrUnsafe, count, len(inserted))
	}
	state.HighestRow = inserted[count-1]
	t.cached.HighestRow = state.HighestRow

	// Other processes insert too, so some IDs may be past the range. Those are not issued.
	// Their rows are committed all the same, to show how far the counter has got.
	for n < count && inserted[n] <= state.Last {
		n++
	}
	return copy(ids, inserted[:n]), nil
}

// insertRows takes count IDs from the table's counter, and returns them in rising order.
func (t *table) insertRows(ctx context.Context, tx *sqltx.Tx, count int) (ids []int64, err error) {
	if t.store.Dialect.IsMySQL() {
		ids, err = insertRowsOnMySQL(ctx, tx, count)
	} else {
		err = tx.Select(ctx, &ids, t.store.Dialect.InsertTicketsReturning(), count)
	}
	slices.Sort(ids)
	return ids, err
}

func insertRowsOnMySQL(ctx context.Context, tx *sqltx.Tx, count int) (ids []int64, err error) {
	marker := rand.Int64()
	first, err := lastInsertID(tx.Exec(ctx, sqltext.InsertMarkedTickets(count, marker)))
	if err != nil || count == 1 {
		return []int64{first}, err
	}
	// Read the other IDs rather than compute them: the increment may have just changed.
	err = tx.Select(ctx, &ids, sqltext.SelectMarkedTickets, first, marker)
	return ids, err
}
