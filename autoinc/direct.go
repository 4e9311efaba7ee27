package autoinc

import (
	"context"
	"errors"
	"time"

	"github.com/allot/allot/internal/core/sqltx"
)

// takeOne takes a ticket without a transaction, when there is nothing else to do.
// It returns 0 if it cannot, with rewound set if the counter has gone back.
func (t *table) takeOne(ctx context.Context) (id int64, before state) {
	before, fresh := t.last, time.Since(t.lastAt) <= sqltx.Streak
	t.lastAt = time.Time{}
	if time.Since(t.inspected) >= inspectionLife || t.hasChores(before) {
		return 0, state{}
	}
	t.store.Direct(ctx, func(ctx context.Context, tx *sqltx.Tx) error {
		if !fresh {
			if err := tx.Get(ctx, &before, t.query, Tag); err != nil {
				return err
			}
		}
		v, known := t.store.Sighted(before.Probe)
		before.here, before.own = t.origin(v), t.own
		if !known || !before.Durable || before.room() == 0 || t.hasChores(before) {
			return nil
		}
		drawn, err := t.insert(ctx, tx, 1, before.Highest)
		if before.rewound = errors.Is(err, errRewound); before.rewound {
			return nil
		} else if err != nil {
			return err
		}
		var after state
		if err := tx.Get(ctx, &after, t.query, Tag); err != nil {
			return err
		}
		if before.encloses(drawn[0], after) {
			id, t.own, t.last, t.lastAt = drawn[0], drawn[0], after, time.Now()
		}
		return nil
	})
	return id, before
}

// hasChores reports whether a ticket needs more than its INSERT.
func (t *table) hasChores(s state) bool {
	return s.Highest == 0 || s.Highest-t.swept >= sweepEvery || onGalera(s.Origin)
}
