package counter

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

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

	// Need is how many of the IDs a caller is waiting for, and Preload says that none
	// is. They matter when the budget is low. With neither, one ID is needed.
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
			if own := s.memoryOf(tag); tx.Autocommit && own.last > 0 {
				if seg, v, err = s.reservePaid(ctx, tx, own, req); !errors.Is(err, sqltx.ErrConflict) {
					return v, err
				}
			}
			if c, err = s.changeOne(ctx, tx, take, tag); !tx.Autocommit || !errors.Is(err, errOvertaken) {
				return c.view, err
			}
			// Whoever came first has paid ahead, and has most likely left the row as this
			// attempt would have.
			o := c.outcomes[0]
			c = change{}
			if seg, v, err = s.reservePaid(ctx, tx, memory{last: max(o.own.last, o.row.JumpedTo), row: o.row}, req); err == nil {
				s.remember(tag, func(own *memory) { own.saw(o.row, v.Now) })
			}
			return v, err
		})
		if err := s.afterCommitOne(ctx, c, err); err != nil {
			return allot.Segment{}, err
		}
		if len(c.outcomes) > 0 && c.outcomes[0].moved == repair {
			continue // its segment may lie below a failover that the repair has just recorded
		}
		s.reserved(tag, seg, c)
		return seg, nil
	}
}

// reservePaid takes a segment of the IDs that are paid for, in one statement. It
// returns [sqltx.ErrConflict] unless the stored row agrees with own.row in all that
// matters, and has enough.
func (s *Store) reservePaid(ctx context.Context, tx *sqltx.Tx, own memory, req Request) (allot.Segment, history.View, error) {
	v, err := s.History.Recent(ctx, tx)
	if err != nil {
		return allot.Segment{}, v, err
	}
	row := own.row
	row.MaxID = max(row.MaxID, own.last)
	size := row.size(req)
	if v.Sealed() || row.Failover < v.LastFailover || row.Region != v.Region || size <= 0 || size > row.Enforced.Burst/aheadShare || row.Usage.days(v.Now) > 2 || s.noInsertID.Load() {
		return allot.Segment{}, v, sqltx.ErrConflict
	}
	u := usageOf(req, size).times(row.Usage.weight(v.Now))
	args := v.Guard(size, u.Reservations, u.Reserved, u.Issued, u.Starts, row.Tag, size, max(own.last, v.Region.Floor()),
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

// reserved notes a segment that this process now owns. c is the change that took
// it, or the zero value if it was paid for already.
func (s *Store) reserved(tag string, seg allot.Segment, c change) {
	s.reservations.Add(1)
	s.remember(tag, func(own *memory) {
		if len(c.outcomes) > 0 {
			own.saw(c.outcomes[0].row, c.view.Now)
		}
		own.last = max(own.last, seg.Last)
	})
}

// ReserveMany takes a first segment of each of some tags, [BatchSize] to a
// transaction. It passes over a tag that cannot give one at once, which
// [Store.Reserve] would explain or wait for.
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
			if o.err == nil && o.moved != repair {
				segments[o.tag] = taken[o.tag]
				s.reserved(o.tag, taken[o.tag], change{c.view, c.outcomes[i : i+1]})
			}
		}
		return nil
	})
	return segments, err
}

// A Tail is a run of IDs that this store reserved and nobody issued.
type Tail struct {
	Tag    string
	Unused allot.Segment
	Issued int64 // since the tag's last reservation
}

// HandBack hands tails back, each if it still ends its counter, and returns how many
// it got to. It tries once: had a lost attempt succeeded, the same IDs could by now
// be another process's, with the counter at the same value.
func (s *Store) HandBack(ctx context.Context, tails ...Tail) (int, error) {
	var done atomic.Int64
	err := inBatches(ctx, tails, func(batch []Tail) error {
		tags, byTag := make([]string, len(batch)), make(map[string]Tail, len(batch))
		for i, tail := range batch {
			tags[i], byTag[tail.Tag] = tail.Tag, tail
			// Lowered first, so that the hand-back is not taken for a rewind.
			s.remember(tail.Tag, func(own *memory) {
				if own.last == tail.Unused.Last {
					own.last = tail.Unused.First - 1
				}
			})
		}
		handBack := edit{whileSealed: true, apply: func(r Row, v history.View) (Row, error) {
			return r.handBack(v.Now, byTag[r.Tag].Unused, byTag[r.Tag].Issued), nil
		}}
		mode := sqltx.WriteOnce
		if len(batch) == 1 {
			mode |= sqltx.Autocommit
		}
		var c change
		err := s.Do(ctx, mode, func(ctx context.Context, tx *sqltx.Tx) (err error) {
			c, err = s.change(ctx, tx, handBack, tags...)
			return err
		})
		if err == nil {
			err = s.afterCommit(ctx, c)
		}
		if err == nil {
			done.Add(int64(len(batch)))
		}
		return err
	})
	return int(done.Load()), err
}
