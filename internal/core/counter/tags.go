package counter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// A NewTag is a tag to create.
type NewTag struct {
	Name  string
	MaxID int64
	Settings

	// NeverUsed is the caller's promise that this is not a tag that a failover has lost.
	NeverUsed bool
}

// created returns the first row of a tag.
func created(t NewTag, v history.View) (Row, error) {
	row := Row{Tag: t.Name, MaxID: t.MaxID, StartAfter: t.MaxID, Settings: t.Settings}
	if err := cmp.Or(CheckTag(t.Name), row.checkSettings()); err != nil {
		return row, err
	}
	if t.NeverUsed {
		row.Bucket, row.Failover = budget.Full(), v.LastFailover
	}
	row, err := row.AfterJumps(v)
	if errors.Is(err, allot.ErrExhausted) {
		return row, fmt.Errorf("%w: %w: tag %q may be one that the failover of the last day lost, and starting past its IDs would pass its limit, %d. "+
			"If it is new, or starts above every ID that it has issued, create it with `allot tag create --never-used` or Tag.NeverUsed", allot.ErrUnsafe, allot.ErrExhausted, t.Name, row.Highest())
	}
	return row, err
}

// Create adds a tag, and reports whether it was new. A name that looks like another
// gives [allot.ErrTagExists].
func (s *Store) Create(ctx context.Context, t NewTag) (isNew bool, err error) {
	if err := cmp.Or(storable(t.Name), Row{Tag: t.Name, MaxID: t.MaxID, Settings: t.Settings}.checkSettings()); err != nil {
		return false, err
	}
	if s.memoryOf(t.Name).lastReserved > 0 { // this process has used the tag; if its row is gone, the edit puts it back
		_, err := s.edit(ctx, t.Name, edit{whileSealed: true})
		return false, err
	}
	// Most calls find the tag, and need no transaction.
	var alike []string
	find := func(ctx context.Context, tx *sqltx.Tx) (err error) {
		alike, err = LookAlikes(ctx, tx, s.Dialect, t.Name)
		return err
	}
	if err := s.Do(ctx, sqltx.Read|sqltx.Autocommit, find); err != nil || slices.Contains(alike, t.Name) {
		return false, err
	}
	o := outcome{tag: t.Name}
	err = s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		v, err := s.History.Read(ctx, tx)
		if err == nil && tx.IsRetry {
			err = find(ctx, tx)
		}
		switch {
		case err != nil || slices.Contains(alike, t.Name):
			return err // isNew stays true if an earlier attempt's COMMIT got no answer but took effect
		case len(alike) > 0 && strings.EqualFold(alike[0], t.Name):
			return fmt.Errorf("%w: %q differs from tag %q only by case; use that one or choose another name", allot.ErrTagExists, t.Name, alike[0])
		case len(alike) > 0:
			return fmt.Errorf("%w: %+q looks just like tag %+q; use that one or choose another name", allot.ErrTagExists, t.Name, alike[0])
		}
		if o.row, err = created(t, v); err == nil {
			err = v.Writable()
		}
		if err == nil {
			err = s.writeRows(ctx, tx, change{v, []outcome{o}})
		}
		isNew = err == nil
		return err
	})
	if isNew = isNew && err == nil; isNew && o.row.JumpedAt != 0 {
		s.Logger.Warn("allot: a recent failover may have lost this tag, so it starts past any ID that it can have issued; --never-used says that a tag is new",
			"tag", t.Name, "first", o.row.MaxID+1)
	}
	return isNew, err
}

// Get returns a tag's row as it is stored, and the history as of then.
func (s *Store) Get(ctx context.Context, tag string) (row Row, v history.View, err error) {
	if err := storable(tag); err != nil {
		return row, v, fmt.Errorf("%w: %w", allot.ErrUnknownTag, err)
	}
	err = s.Do(ctx, sqltx.Read|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		rows, err := s.readRows(ctx, tx, false, tag)
		if err != nil {
			return err
		}
		var exists bool
		if row, exists = rows[tag]; !exists {
			return s.unknown(ctx, tx, tag)
		}
		v, err = s.History.Read(ctx, tx)
		return err
	})
	row.Region = v.Region
	return row, v, err
}

// Set changes a tag's settings to what update makes of them.
func (s *Store) Set(ctx context.Context, tag string, update func(*Settings)) error {
	return s.Update(ctx, tag, Update{Settings: update})
}

// Advance makes sure that no ID up to past is issued from now on. It never
// lowers the counter.
func (s *Store) Advance(ctx context.Context, tag string, past int64) error {
	return s.announce(ctx, tag, edit{apply: advancing(past)})
}

// Retire ends a tag and keeps its counter, or with retired false brings it back.
func (s *Store) Retire(ctx context.Context, tag string, retired bool) error {
	return s.Update(ctx, tag, Update{Retired: &retired})
}

// An Update is an operator's change to a tag. Any of its fields may be nil.
type Update struct {
	Check    func(stored Row) error // an error refuses the whole update
	Settings func(*Settings)
	Retired  *bool
}

// Update checks and changes a tag in one transaction.
func (s *Store) Update(ctx context.Context, tag string, u Update) error {
	e := edit{settings: u.Settings}
	if u.Check != nil {
		e.before = func(r Row, _ history.View) (Row, error) { return r, u.Check(r) }
	}
	if u.Retired == nil {
		_, err := s.edit(ctx, tag, e)
		return err
	}
	e.apply = func(r Row, v history.View) (Row, error) {
		if !*u.Retired {
			r.RetiredAt = 0
			return r, nil
		}
		r.RetiredAt = cmp.Or(r.RetiredAt, v.Now)
		return r.advance(r.MaxID), nil // makes processes drop all that they hold
	}
	return s.announce(ctx, tag, e)
}

// Resume advances a tag and cancels the jumps that are due. The operator promises that
// no ID above past is in use, or in any process's memory.
func (s *Store) Resume(ctx context.Context, tag string, past int64) error {
	if own := s.memoryOf(tag); own.lastReserved > past {
		return fmt.Errorf("%w: this process has reserved IDs of tag %q up to %d; resume past that, or from a process that has not used the tag", allot.ErrUnsafe, tag, own.lastReserved)
	}
	return s.announce(ctx, tag, edit{before: func(r Row, v history.View) (Row, error) { return r.resumed(v, past), r.checkAdvance(past) }})
}

// announce makes an edit that tells processes to drop IDs. It then waits for
// [history.Fresh], the longest that a process which issues tickets goes without
// reading the history.
func (s *Store) announce(ctx context.Context, tag string, e edit) error {
	_, err := s.edit(ctx, tag, e)
	if err == nil {
		time.Sleep(history.FreshFor)
	}
	return err
}

// SetRegion makes the database a region, unless a counter is past that region's IDs.
func (s *Store) SetRegion(ctx context.Context, region history.Region) error {
	var highest []Row
	err := s.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error { return tx.Select(ctx, &highest, sqltext.HighestTag) })
	if err != nil {
		return err
	}
	if len(highest) > 0 && region.Number >= 0 && highest[0].MaxID > region.Ceiling() {
		return fmt.Errorf("%w: tag %q has reached %d, past the IDs of region %d, and a counter is never lowered; choose a higher region, and give no other database a lower one",
			allot.ErrUnsafe, highest[0].Tag, highest[0].MaxID, region.Number)
	}
	return s.History.SetRegion(ctx, region)
}

func advancing(past int64) func(Row, history.View) (Row, error) {
	return func(r Row, _ history.View) (Row, error) { return r.advance(past), r.checkAdvance(past) }
}

func (r Row) checkAdvance(past int64) error {
	if past > r.Region.Ceiling() {
		return fmt.Errorf("%w: cannot advance tag %q past %d, which is another region's ID; those of region %d end at %d", allot.ErrInvalid, r.Tag, past, r.Region.Number, r.Region.Ceiling())
	}
	if past < 0 || past > r.Highest() {
		return fmt.Errorf("%w: cannot advance tag %q past %d; give an ID from 0 to its limit, %d, or raise the limit first", allot.ErrInvalid, r.Tag, past, r.Highest())
	}
	return nil
}
