package autoinc

import (
	"context"
	"time"

	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// takeOne takes a ticket with one INSERT and no transaction. It returns
// [sqltx.ErrConflict] if the ticket turns out to lie outside the range.
//
// The range is read on both sides of the INSERT, but in a stream of tickets one
// reading serves for as long as it is fresh. In that time a counter that is set back
// could pass a low Highest again, so the first tickets always read.
func (t *table) takeOne(ctx context.Context, tx *sqltx.Tx, v history.View, before state) (id int64, err error) {
	if t.store.Dialect == sqltext.Postgres {
		err = tx.Get(ctx, &id, t.insertOne, v.Guard()...)
	} else {
		id, err = lastInsertID(tx.Exec(ctx, t.insertOne, 0))
	}
	if err = t.checkRising(id, before.floor(), err); err != nil {
		return 0, err
	}
	after := before
	if time.Since(t.readAt) >= history.FreshFor || before.Highest < maxRows || id > before.Last {
		if after, err = t.read(ctx, tx, v); err != nil {
			return 0, err
		}
	}
	if !before.encloses(id, after) {
		return 0, sqltx.ErrConflict
	}
	t.last.Highest = max(t.last.Highest, id)
	return id, nil
}

// needsTransaction reports whether the next ticket takes more than its INSERT.
func (t *table) needsTransaction(s state, v history.View) bool {
	return s.Highest == 0 || s.Highest-t.swept >= sweepEvery || s.Origin != s.here.String() || v.Cluster != ""
}
