package counter

// This file is the way that a row changes: read it, secure it, edit it by the
// rule, and write it back if nobody else has. The one short cut, a reservation of
// IDs that are paid for already, is in reserve.go.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// An edit is a change to a row. Any of its steps may be nil.
type edit struct {
	// before changes the stored row, ahead of any jump.
	before func(Row, history.View) (Row, error)
	// settings changes the settings once the jump has been worked out under the old ones.
	settings func(*Settings)
	// apply changes the secured row.
	apply func(Row, history.View) (Row, error)

	// whileSealed allows the edit on a sealed database, where no jump is made.
	whileSealed bool
}

// An outcome is what became of one tag in a change.
type outcome struct {
	tag      string
	own      memory
	exists   bool // old was stored; otherwise row, if it has a tag, is to be inserted
	old, row Row
	moved    move
	err      error // the edit's refusal; row is then old, or only repaired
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
		row, o.moved = row.applyJumps(v, o.own)
	}
	if e.settings != nil {
		e.settings(&row.Settings)
	}
	// Judged by the stored counter, as a jump past the limit has its own error.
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
	if err := row.stopped(o.old.MaxID); err != nil && o.moved != stay {
		return refuse(err)
	}
	if o.moved == stay && o.exists && e.apply == nil && e.settings == nil && e.before == nil {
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
	case o.moved == repair:
		o.err = err // a repair depends on the time, so it is stored whatever comes of the edit
	default:
		return refuse(err)
	}
	return o
}

// stored reports whether the row stands secured in the table once the change is committed.
func (o outcome) stored() bool { return o.row.Tag != "" && (o.moved == stay || o.row != o.old) }

// A change is the outcome of an edit of some tags, in their order.
type change struct {
	view     history.View
	outcomes []outcome
}

// change makes an edit to up to [BatchSize] tags in tx. Outside a transaction it
// takes one tag and no lock. The caller settles the change once it is committed.
func (s *Store) change(ctx context.Context, tx *sqltx.Tx, e edit, tags ...string) (c change, err error) {
	c.outcomes = make([]outcome, len(tags))
	for i, tag := range tags {
		// Taken before the rows are read, so that each must be at or above it.
		c.outcomes[i] = outcome{tag: tag, own: s.memoryOf(tag)}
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
		case o.own.last > 0: // deleted, or lost in a failover: it is put back, past all that it can have given
			o.old = Row{Tag: o.tag, Settings: o.own.row.Settings, RetiredAt: o.own.row.RetiredAt, Bucket: o.own.row.Bucket, Failover: c.view.LastFailover}
			o = o.edited(c.view, e)
		default:
			o.err = allot.ErrUnknownTag
		}
		if c.view.Sealed() && o.moved != stay {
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

// writeRows writes the rows that a change has altered, and posts their notices.
func (s *Store) writeRows(ctx context.Context, tx *sqltx.Tx, c change) error {
	var (
		updated, inserted []*outcome
		noticed           []string
	)
	revision := rand.Int64N(1 << 62) // not a count, which two histories could both reach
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
		// After a failover every process rereads its tags, and needs no notice.
		if o.row.AdvancedPast > o.old.AdvancedPast && (o.moved != jump || o.row.AdvancedPast != o.row.JumpedTo || o.row.JumpedTo == o.old.JumpedTo) {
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

// update writes the columns that differ. One row is written if it is as it was
// read; several are locked.
func (s *Store) update(ctx context.Context, tx *sqltx.Tx, v history.View, outcomes []*outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	var (
		names              = sqltext.TagColumns()
		shared, each       []string
		sharedArgs, byRow  []any
		own                []int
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
			each, own = append(each, name), append(own, i)
		case changed[i]:
			shared, sharedArgs = append(shared, name), append(sharedArgs, first[i].arg())
		}
	}
	if o := outcomes[0]; len(outcomes) == 1 {
		return tx.CompareAndSwap(ctx, s.table.CompareAndSwap(shared), v.Guard(append(sharedArgs, o.tag, o.old.MaxID, o.old.Revision, v.Now+budget.MaxWriteDelay)...)...)
	}
	for _, o := range outcomes {
		row := o.row.values()
		byRow = append(byRow, o.tag)
		for _, i := range own {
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
	case !tx.IsRetry || outcomes[0].own.last > 0:
		return sqltx.ErrConflict // look again at what got there first
	}
	return fmt.Errorf("%w: the table's collation takes %q or another new tag for one that it has; choose another name (%w)", allot.ErrTagExists, outcomes[0].tag, err)
}

// afterCommit acts on a committed change: it remembers the rows, tells the watchers,
// and counts and reports what was repaired.
func (s *Store) afterCommit(ctx context.Context, c change) error {
	var repaired []outcome
	for _, o := range c.outcomes {
		if !o.stored() {
			if o.moved == repair {
				s.drop(o.tag, o.own.last) // the row cannot be repaired, so others may reserve these
			}
			continue
		}
		if o.own.at != 0 { // the tag is followed
			s.remember(o.tag, func(own *memory) { own.saw(o.row, c.view.Now) })
		}
		s.drop(o.tag, o.row.AdvancedPast)
		switch o.moved {
		case jump:
			s.jumps.Add(1)
		case repair:
			s.repairs.Add(1)
			repaired = append(repaired, o)
		case stay, enter:
		}
	}
	if len(repaired) == 0 {
		return nil
	}
	o := repaired[0]
	s.Logger.Error("allot: the counter had gone back or was deleted, and has been repaired; check for IDs issued twice in between",
		"tag", o.tag, "found", o.old.MaxID, "reserved", o.own.last, "to", o.row.JumpedTo, "other_tags", len(repaired)-1)

	// A row that went back with no failover to explain it may not be the only one.
	unexplained := func(o outcome) bool {
		return o.exists && o.old.MaxID < o.own.last && o.own.row.Failover == c.view.LastFailover
	}
	if i := slices.IndexFunc(repaired, unexplained); i >= 0 {
		return s.History.RecordRewind(ctx, c.view, fmt.Sprintf("a running process saw the counter of tag %q go back", repaired[i].tag))
	}
	return nil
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

// errOvertaken is a conflict with another writer of a row that was sound.
var errOvertaken = fmt.Errorf("%w", sqltx.ErrConflict)

// changeOne is change for one tag. It returns the edit's refusal, unless there is
// a repair to commit first.
func (s *Store) changeOne(ctx context.Context, tx *sqltx.Tx, e edit, tag string) (change, error) {
	c, err := s.change(ctx, tx, e, tag)
	switch o := c.outcomes[0]; {
	case errors.Is(err, sqltx.ErrConflict) && o.exists && o.err == nil && o.moved != repair:
		return c, errOvertaken
	case err != nil:
		return change{}, err
	case o.old.Tag == "":
		return change{}, s.unknown(ctx, tx, tag)
	case o.row == o.old:
		return c, o.err
	}
	return c, nil
}

// afterCommitOne follows a transaction that called changeOne and ended with err.
func (s *Store) afterCommitOne(ctx context.Context, c change, err error) error {
	if err == nil {
		return s.afterCommit(ctx, c)
	}
	if len(c.outcomes) > 0 && c.outcomes[0].row == c.outcomes[0].old {
		_ = s.afterCommit(ctx, c) // nothing was written, so it does no I/O
	}
	return err
}
