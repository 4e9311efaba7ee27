package counter

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// writeRows writes the rows that a change has altered. For each row whose buffered IDs
// must be dropped, it posts a notice to the running processes.
func (s *Store) writeRows(ctx context.Context, tx *sqltx.Tx, c change) error {
	var (
		updated, inserted []*outcome
		noticed           []string
	)
	revision := rand.Int64N(1 << 62) // random, because two copies of a database could both count to the same number
	for i := range c.outcomes {
		o := &c.outcomes[i]
		if o.row == o.old {
			continue
		}
		o.row.Revision = revision
		if o.exists {
			updated = append(updated, o)
		} else {
			inserted = append(inserted, o)
		}
		// A jump needs no notice, because after a failover every process rereads its tags.
		onlyJumped := o.correction == jump && o.row.JumpedTo != o.old.JumpedTo && o.row.AdvancedPast == o.row.JumpedTo
		if o.row.AdvancedPast > o.old.AdvancedPast && !onlyJumped {
			noticed = append(noticed, o.tag)
		}
	}
	if tx.Autocommit && len(inserted)+len(noticed) > 0 {
		return sqltx.ErrConflict // the next attempt has a transaction
	}
	if err := s.update(ctx, tx, c.view, updated); err != nil {
		return err
	}
	if err := s.insert(ctx, tx, inserted); err != nil {
		return err
	}
	if len(noticed) == 0 {
		return nil
	}
	if _, err := tx.Exec(ctx, sqltext.NextNotice); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, s.Dialect.PostNotice(len(noticed)), sqltx.Args(noticed)...)
	return err
}

// update writes the columns that have changed. A single row is written with a
// compare-and-swap. Several rows have been locked, and are written in one statement,
// in which a column that has the same value in all of them is sent only once.
func (s *Store) update(ctx context.Context, tx *sqltx.Tx, v history.View, outcomes []*outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	var (
		names              = sqltext.TagColumns()
		shared, each       []string
		sharedArgs         []any
		eachIndexes        []int
		first              = outcomes[0].row.values()
		changed, differing = make([]bool, len(names)), make([]bool, len(names))
	)
	for _, o := range outcomes {
		old, row := o.old.values(), o.row.values()
		for i := range names {
			changed[i] = changed[i] || row[i] != old[i]
			differing[i] = differing[i] || row[i] != first[i]
		}
	}
	for i, name := range names {
		switch {
		case changed[i] && differing[i]:
			each, eachIndexes = append(each, name), append(eachIndexes, i)
		case changed[i]:
			shared, sharedArgs = append(shared, name), append(sharedArgs, first[i].arg())
		}
	}
	if o := outcomes[0]; len(outcomes) == 1 {
		return tx.CompareAndSwap(ctx, s.table.CompareAndSwap(shared), v.Guard(append(sharedArgs, o.tag, o.old.MaxID, o.old.Revision, v.Now+budget.MaxWriteDelay)...)...)
	}
	byRow := make([]any, 0, len(outcomes)*(1+len(each)))
	for _, o := range outcomes {
		row := o.row.values()
		byRow = append(byRow, o.tag)
		for _, i := range eachIndexes {
			byRow = append(byRow, row[i].arg())
		}
	}
	result, err := tx.Exec(ctx, s.table.Update(len(outcomes), shared, each), s.table.UpdateArgs(sharedArgs, byRow, len(each))...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n != int64(len(outcomes)) {
		return fmt.Errorf("%w: an UPDATE of %d locked rows of id_generator changed %d; remove any trigger or rule that filters them", allot.ErrUnsafe, len(outcomes), n)
	}
	return nil
}

// insert is the one place that adds rows to id_generator.
func (s *Store) insert(ctx context.Context, tx *sqltx.Tx, outcomes []*outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	var args []any
	for _, o := range outcomes {
		args = append(args, o.tag)
		for _, value := range o.row.values() {
			args = append(args, value.arg())
		}
	}
	_, err := tx.Exec(ctx, s.Dialect.InsertTags(len(outcomes)), args...)
	switch {
	case sqlerr.Classify(s.Dialect, err) != sqlerr.Duplicate:
		return err
	case !tx.IsRetry || outcomes[0].memory.lastReserved > 0:
		return sqltx.ErrConflict // another process inserted it first; the next attempt reads that row
	}
	return fmt.Errorf("%w: the table's collation takes %q or another new tag for one that it has; choose another name (%w)", allot.ErrTagExists, outcomes[0].tag, err)
}
