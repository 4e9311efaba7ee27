package counter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// BatchSize is how many tags one transaction changes.
const BatchSize = 500

// inBatches calls do for each [BatchSize] of items, and starts no more after an
// error. Two batches run at a time, so that this process works on one while the
// server works on the other.
func inBatches[T any](ctx context.Context, items []T, do func(batch []T) error) error {
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for batch := range slices.Chunk(items, BatchSize) {
		group.Go(func() error {
			if err := stopped.Err(); err != nil {
				return fmt.Errorf("%w: %w", allot.ErrUnavailable, err)
			}
			return do(batch)
		})
	}
	return group.Wait()
}

// Lock reads the rows of up to [BatchSize] tags and holds them until tx ends.
// A tag that has no row is not in the map.
func (s *Store) Lock(ctx context.Context, tx *sqltx.Tx, tags ...string) (map[string]Row, error) {
	return s.readRows(ctx, tx, true, tags...)
}

// A Claim gives a tag its settings and moves it past an ID, as one change: no
// process can reserve between the two. It creates the tag if need be.
type Claim struct {
	Tag  string
	Past int64
	Settings
}

// Claim makes claims in tx, a transaction of [Store.Do], on the rows that
// [Store.Lock] returned for their tags. It never lowers a counter, and leaves a max
// rate as it is.
func (s *Store) Claim(ctx context.Context, tx *sqltx.Tx, locked map[string]Row, claims ...Claim) (err error) {
	var c change
	if c.view, err = s.History.Read(ctx, tx); err != nil {
		return err
	}
	if err := c.view.Writable(); err != nil {
		return err
	}
	for _, claim := range claims {
		o := outcome{tag: claim.Tag}
		if o.old, o.exists = locked[claim.Tag]; o.exists {
			claim.MaxRate = o.old.MaxRate
			o = o.edited(c.view, edit{settings: func(s *Settings) { *s = claim.Settings }, apply: advancing(claim.Past)})
		} else {
			o.row, o.err = created(NewTag{Name: claim.Tag, MaxID: claim.Past, Settings: claim.Settings}, c.view)
		}
		if o.err != nil {
			return o.err
		}
		c.outcomes = append(c.outcomes, o)
	}
	return s.writeRows(ctx, tx, c)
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

// SetSteps gives tags the step and max step of to, and returns how many it
// changed. It skips a tag that no longer has those of from.
func (s *Store) SetSteps(ctx context.Context, tags []string, from, to Settings) (changed int64, err error) {
	for batch := range slices.Chunk(tags, BatchSize) {
		if err := (Row{Tag: batch[0], Settings: to}).checkSettings(); err != nil {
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
