package counter

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Request asks for a segment.
type Request struct {
	Want int64

	// Exact asks for Want IDs rather than whole steps, to be issued at once. The
	// limit can still make the segment shorter.
	Exact bool

	// When the budget is low, a request gets only what a caller is waiting for. Need is
	// that number, and Preload says that nobody waits. With neither set, it is one ID.
	Need    int64
	Preload bool

	// For the tag's usage: whether this is a buffer's first request, and how many
	// IDs it has issued since its last.
	Start  bool
	Issued int64
}

func (req Request) needed() int64 {
	switch {
	case req.Preload:
		return 0
	case req.Exact:
		return max(req.Want, 1)
	}
	return max(req.Need, 1)
}

// Reserve takes the next segment of a tag. If an attempt's commit is in doubt,
// its range is dropped and the next attempt takes another.
//
// It holds no lock across a round trip unless its first attempt fails.
func (s *Store) Reserve(ctx context.Context, tag string, req Request) (allot.Segment, error) {
	if err := storable(tag); err != nil {
		return allot.Segment{}, fmt.Errorf("%w: %w", allot.ErrUnknownTag, err)
	}
	for {
		var (
			seg allot.Segment
			c   change
		)
		take := edit{apply: func(r Row, v history.View) (_ Row, err error) {
			r, seg, err = r.reserve(v.Now, req)
			return r, err
		}}
		err := s.History.Issue(ctx, sqltx.Write|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) (v history.View, err error) {
			c = change{}
			if own := s.memoryOf(tag); tx.Autocommit && own.lastReserved > 0 {
				if seg, v, err = s.reservePaid(ctx, tx, own, req); !errors.Is(err, sqltx.ErrConflict) {
					return v, err
				}
			}
			if c, err = s.changeOne(ctx, tx, take, tag); !tx.Autocommit || !errors.Is(err, errLostRace) {
				return c.view, err
			}
			// The process that won the race has paid ahead, and has most likely left the row as
			// this attempt would have. So the one-statement reservation will probably work now.
			o := c.outcomes[0]
			c = change{}
			if seg, v, err = s.reservePaid(ctx, tx, tagMemory{lastReserved: max(o.memory.lastReserved, o.row.JumpedTo), row: o.row}, req); err == nil {
				s.remember(tag, func(own *tagMemory) { own.update(o.row, v.Now) })
			}
			return v, err
		})
		if err := s.afterCommitOne(ctx, c, err); err != nil {
			return allot.Segment{}, err
		}
		if len(c.outcomes) > 0 && c.outcomes[0].correction == repair {
			continue // its segment may lie below a failover that the repair has just recorded
		}
		s.noteReserved(tag, seg, c)
		return seg, nil
	}
}

// reservePaid takes a segment of the IDs that are paid for, in one statement. It
// returns [sqltx.ErrConflict] unless the stored row agrees with own.row in all that
// matters, and has enough.
func (s *Store) reservePaid(ctx context.Context, tx *sqltx.Tx, own tagMemory, req Request) (allot.Segment, history.View, error) {
	v, err := s.History.Recent(ctx, tx)
	if err != nil {
		return allot.Segment{}, v, err
	}
	row := own.row
	row.MaxID = max(row.MaxID, own.lastReserved)
	size := row.segmentSize(req)
	historyChanged := v.Sealed() || row.Failover < v.LastFailover || row.Region != v.Region
	canBePaidAhead := size > 0 && size <= row.Enforced.Burst/aheadShare
	usageIsStale := row.Usage.days(v.Now) > 2
	if historyChanged || !canBePaidAhead || usageIsStale || s.noInsertID.Load() {
		return allot.Segment{}, v, sqltx.ErrConflict
	}
	u := usageOf(req, size).times(row.Usage.weight(v.Now))
	args := v.Guard(size, u.Reservations, u.Reserved, u.Issued, u.Starts, row.Tag, size, max(own.lastReserved, v.Region.Floor()),
		row.Step, row.MaxStep, row.Limit, row.MaxRate, row.Failover, row.Usage.At)
	if s.Dialect.IsMySQL() {
		row.MaxID, err = s.reserveOnMySQL(ctx, tx, args)
	} else if err = tx.Get(ctx, &row.MaxID, s.reserve, args...); errors.Is(err, sql.ErrNoRows) {
		err = sqltx.ErrConflict
	}
	if err == nil && row.MaxID > row.Highest() {
		err = sqltx.ErrConflict // paid for before the database became a region
	}
	if err != nil {
		return allot.Segment{}, v, err
	}
	return row.segment(size), v, nil
}

func (s *Store) reserveOnMySQL(ctx context.Context, tx *sqltx.Tx, args []any) (maxID int64, err error) {
	result, err := tx.Exec(ctx, s.reserve, args...)
	if err != nil {
		return 0, err
	}
	if n, err := result.RowsAffected(); err != nil || n != 1 {
		return 0, sqltx.ErrConflict
	}
	if maxID, err = result.LastInsertId(); err != nil || maxID <= 0 {
		s.noInsertID.Store(true) // this one segment is a gap
		return 0, sqltx.ErrConflict
	}
	return maxID, nil
}

// noteReserved notes a segment that this process now owns. c is the change that took
// it, or the zero value if it was paid for already.
func (s *Store) noteReserved(tag string, seg allot.Segment, c change) {
	s.reservations.Add(1)
	s.remember(tag, func(own *tagMemory) {
		if len(c.outcomes) > 0 {
			own.update(c.outcomes[0].row, c.view.Now)
		}
		own.lastReserved = max(own.lastReserved, seg.Last)
	})
}

// ReserveMany takes a first segment of each of some tags, [BatchSize] to a
// transaction. It leaves out a tag that cannot give one at once. For such a tag,
// [Store.Reserve] returns the error or waits.
func (s *Store) ReserveMany(ctx context.Context, tags []string) (map[string]allot.Segment, error) {
	segments := make(map[string]allot.Segment, len(tags))
	tags = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(tags))), func(tag string) bool { return storable(tag) != nil })
	var mu sync.Mutex
	err := inBatches(ctx, tags, func(batch []string) error {
		var c change
		taken := make(map[string]allot.Segment, len(batch))
		take := edit{apply: func(r Row, v history.View) (_ Row, err error) {
			r, taken[r.Tag], err = r.reserve(v.Now, Request{Start: true})
			return r, err
		}}
		err := s.History.Issue(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (_ history.View, err error) {
			c, err = s.change(ctx, tx, take, batch...)
			return c.view, err
		})
		if err == nil {
			err = s.afterCommit(ctx, c)
		}
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for i, o := range c.outcomes {
			if o.err == nil && o.correction != repair {
				segments[o.tag] = taken[o.tag]
				s.noteReserved(o.tag, taken[o.tag], change{c.view, c.outcomes[i : i+1]})
			}
		}
		return nil
	})
	return segments, err
}
