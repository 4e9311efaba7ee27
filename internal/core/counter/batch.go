package counter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/sqlgen"
)

// BatchSize is how many tags an operator's change locks at a time.
const BatchSize = 250

// Lock reads the rows of up to [BatchSize] tags and holds them until tx ends.
// A tag that has no row is not in the map.
func (s *Store) Lock(ctx context.Context, tx *sqltx.Tx, tags ...string) (map[string]Row, error) {
	var rows []Row
	err := tx.Select(ctx, &rows, s.Dialect.SelectTagsIn(len(tags), true), sqltx.Args(tags)...)
	return ByTag(rows), err
}

// ByTag indexes rows.
func ByTag(rows []Row) map[string]Row {
	byTag := make(map[string]Row, len(rows))
	for _, row := range rows {
		byTag[row.Tag] = row
	}
	return byTag
}

// A Claim gives a tag its settings and moves it past an ID, as one change: no
// process can reserve between the two. It creates the tag if need be.
type Claim struct {
	Tag  string
	Past int64
	Settings
}

// Claim makes claims in tx, on the rows that [Store.Lock] returned for their
// tags. It never lowers a counter, and leaves a max rate as it is.
func (s *Store) Claim(ctx context.Context, tx *sqltx.Tx, locked map[string]Row, claims ...Claim) error {
	v, err := s.probe(ctx, tx, 0)
	if err != nil {
		return err
	}
	var created int
	var args []any
	for _, c := range claims {
		old, exists := locked[c.Tag]
		if !exists {
			row := Row{Tag: c.Tag, MaxID: c.Past, Settings: c.Settings}
			if err := cmp.Or(CheckTag(c.Tag), row.sound(), row.valid()); err != nil {
				return err
			}
			created++
			args = append(append(args, row.Tag, row.MaxID, row.Step, row.MaxStep, row.Limit, row.MaxRate), row.stamp(v, 0).state()...)
			continue
		}
		row := old
		row.Settings = c.Settings
		row.MaxRate = old.MaxRate
		if err := row.valid(); err != nil {
			return err
		}
		if row, err = row.Secured(v); err != nil {
			return err
		}
		if row, err = advanced(row, v, c.Past); err != nil {
			return err
		}
		if err := s.write(ctx, tx, old, row); err != nil {
			return err
		}
	}
	if created == 0 {
		return nil
	}
	_, err = tx.Exec(ctx, s.Dialect.InsertTags(created), args...)
	switch {
	case s.Dialect.Classify(err) != sqlgen.Duplicate:
		return err
	case !tx.Again:
		return sqltx.ErrConflict // look again at what got there first
	}
	return fmt.Errorf("%w: the table takes a new tag for one that it has, perhaps in another case; choose another name (%w)", allot.ErrTagExists, err)
}

// AwaitWatchers waits until running processes have heard of a claim, if any of
// the rows had ever been reserved from before it.
func AwaitWatchers(ctx context.Context, rows ...Row) error {
	if !slices.ContainsFunc(rows, Row.Used) {
		return nil
	}
	select {
	case <-time.After(WatchInterval + time.Second):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Used reports whether Allot has ever reserved from the row.
func (r Row) Used() bool { return r.Usage.At != 0 }

// Secured returns the row as a new process would find it fit to reserve from,
// after any jump, or the error that the process would get.
func (r Row) Secured(v View) (Row, error) {
	if err := r.sound(); err != nil {
		return r, err
	}
	r, _, err := r.secure(v, mark{})
	return r, err
}

// SetSteps gives tags the step and max step of to, and returns how many it
// changed. It passes over a tag that no longer has those of from.
func (s *Store) SetSteps(ctx context.Context, tags []string, from, to Settings) (changed int64, err error) {
	for batch := range slices.Chunk(tags, BatchSize) {
		if err := (Row{Tag: batch[0], Settings: to}).valid(); err != nil {
			return changed, err
		}
		var n int64
		err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
			result, err := tx.Exec(ctx, s.Dialect.SetSteps(len(batch)), sqltx.Args(batch, to.Step, to.MaxStep, from.Step, from.MaxStep)...)
			if err == nil {
				n, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return changed, err
		}
		changed += n
	}
	return changed, nil
}
