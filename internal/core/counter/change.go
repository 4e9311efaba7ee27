package counter

// This file is the way that a row changes: read it, apply its jumps, edit it by the
// rule, and write it back if nobody else has. The one short cut, a reservation of
// IDs that are paid for already, is in reserve.go.

import (
	"context"
	"errors"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// An edit is a change to a row. Any of its steps may be nil.
type edit struct {
	// before changes the stored row, before any jump.
	before func(Row, history.View) (Row, error)
	// settings changes the settings once the jump has been worked out under the old ones.
	settings func(*Settings)
	// apply changes the row once its jumps are applied and its bucket is refilled.
	apply func(Row, history.View) (Row, error)

	// whileSealed allows the edit on a sealed database, where no jump is made.
	whileSealed bool
}

// An outcome is the result of an edit for one tag: the row as it was read, old, and the
// row to write.
type outcome struct {
	tag        string
	memory     tagMemory
	exists     bool // the tag has a row; otherwise row, if it has a name, is to be inserted
	old, row   Row
	correction correction
	err        error // why the edit was refused; row then equals old, or has only the repair
}

// edited works out what an edit makes of a row.
func (o outcome) edited(v history.View, e edit) outcome {
	o.old.Region = v.Region
	row := o.old
	refuse := func(err error) outcome {
		o.row, o.err = o.old, err
		return o
	}
	if e.before != nil {
		var err error
		if row, err = e.before(row, v); err != nil {
			return refuse(err)
		}
	}
	if row.MaxID >= 0 {
		row, o.correction = row.applyJumps(v, o.memory)
	}
	if e.settings != nil {
		e.settings(&row.Settings)
	}
	// These checks use the counter from before the jump. A jump past the limit gets an
	// error of its own below.
	stored := row
	stored.MaxID = o.old.MaxID
	if e.settings != nil {
		if err := stored.checkSettings(); err != nil {
			return refuse(err)
		}
	}
	if err := stored.checkStored(); err != nil {
		return refuse(err)
	}
	if err := row.checkJump(o.old.MaxID); err != nil && o.correction != noCorrection {
		return refuse(err)
	}
	if o.correction == noCorrection && o.exists && e.apply == nil && e.settings == nil && e.before == nil {
		o.row = o.old
		return o
	}
	o.row = row.refilled(v.Now)
	if e.apply == nil {
		return o
	}
	switch applied, err := e.apply(o.row, v); {
	case err == nil:
		o.row = applied
	case o.correction == repair:
		o.err = err // a repair depends on the time, so it is stored whatever comes of the edit
	default:
		return refuse(err)
	}
	return o
}

// stored reports whether the table holds row, with its jumps applied, once the change
// is committed.
func (o outcome) stored() bool {
	return o.row.Tag != "" && (o.correction == noCorrection || o.row != o.old)
}

// A change is the outcome of an edit of some tags, in their order.
type change struct {
	view     history.View
	outcomes []outcome
}

// change makes an edit to up to [BatchSize] tags in tx. In autocommit mode it
// takes one tag and no lock. Once tx is committed, the caller must call afterCommit.
func (s *Store) change(ctx context.Context, tx *sqltx.Tx, e edit, tags ...string) (c change, err error) {
	c.outcomes = make([]outcome, len(tags))
	for i, tag := range tags {
		// Look at the memory before reading the rows. A row that is then below what this
		// process has reserved has really gone back, and was not just read too early.
		c.outcomes[i] = outcome{tag: tag, memory: s.memoryOf(tag)}
	}
	rows, err := s.readRows(ctx, tx, !tx.Autocommit, tags...)
	if err != nil {
		return c, err
	}
	if c.view, err = s.History.Read(ctx, tx); err != nil {
		return c, err
	}
	if err := c.view.Writable(); err != nil && !e.whileSealed {
		return c, err
	}
	for i, o := range c.outcomes {
		switch o.old, o.exists = rows[o.tag]; {
		case o.exists:
			o = o.edited(c.view, e)
		case o.memory.lastReserved > 0: // the row was deleted, or lost in a failover; put it back above every ID that it can have given
			o.old = Row{Tag: o.tag, Settings: o.memory.row.Settings, StartAfter: o.memory.row.StartAfter, RetiredAt: o.memory.row.RetiredAt, Bucket: o.memory.row.Bucket, Failover: c.view.LastFailover}
			o = o.edited(c.view, e)
		default:
			o.err = allot.ErrUnknownTag
		}
		if c.view.Sealed() && o.correction != noCorrection {
			o.row, o.err = o.old, c.view.Writable()
		}
		c.outcomes[i] = o
	}
	return c, s.writeRows(ctx, tx, c)
}

// readRows returns the rows of those of the tags that exist, spelt exactly so.
func (s *Store) readRows(ctx context.Context, tx *sqltx.Tx, lock bool, tags ...string) (map[string]Row, error) {
	query := s.selectTag
	if lock || len(tags) > 1 {
		query = s.Dialect.SelectTagsIn(len(tags), lock)
	}
	rows := make([]Row, 0, len(tags))
	if err := tx.Select(ctx, &rows, query, sqltx.Args(tags)...); err != nil {
		return nil, fmt.Errorf("reading the row of tag %q: %w", tags[0], err)
	}
	return ByTag(rows), nil
}

// edit makes an edit to one tag in a transaction, and returns the row that it committed.
func (s *Store) edit(ctx context.Context, tag string, e edit) (Row, error) {
	if err := storable(tag); err != nil {
		return Row{}, fmt.Errorf("%w: %w", allot.ErrUnknownTag, err)
	}
	var c change
	err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		c, err = s.changeOne(ctx, tx, e, tag)
		return err
	})
	if settled := s.afterCommitOne(ctx, c, err); settled != nil {
		return Row{}, settled
	}
	return c.outcomes[0].row, c.outcomes[0].err
}

// errLostRace is the conflict in which another process changed a healthy row first.
var errLostRace = fmt.Errorf("%w", sqltx.ErrConflict)

// changeOne is change for one tag. It returns the edit's refusal, unless there is
// a repair to commit first.
func (s *Store) changeOne(ctx context.Context, tx *sqltx.Tx, e edit, tag string) (change, error) {
	c, err := s.change(ctx, tx, e, tag)
	switch o := c.outcomes[0]; {
	case errors.Is(err, sqltx.ErrConflict) && o.exists && o.err == nil && o.correction != repair:
		return c, errLostRace
	case err != nil:
		return change{}, err
	case o.old.Tag == "":
		return change{}, s.unknown(ctx, tx, tag)
	case o.row == o.old:
		return c, o.err
	}
	return c, nil
}
