package counter

// This file serves the ticket table and Redis, which are called dispensers here. A
// dispenser holds one segment, reserved from id_generator, and hands out its IDs in
// order. If it loses the segment, that is only a gap.

import (
	"context"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// A dispenser's range is sized to last this long.
	rangeLife = time.Minute

	// A range is at most this many times the one before, which was used up.
	rangeGrowth = 4

	// maxRange keeps offsets into a range exact in Lua's numbers.
	maxRange = 1 << 32
)

// NextRange returns how many IDs to ask for after a range of size lasted for age.
func NextRange(size int64, age time.Duration) int64 {
	growth := min(rangeGrowth, float64(rangeLife)/float64(max(age, 1)))
	return int64(min(max(float64(size)*growth, 0), maxRange))
}

// A Dispenser is the part of a dispenser that lives in the store's own database.
type Dispenser struct {
	// Need is called under the lock of the tag's row, and says what to reserve.
	// A Want of 0 reserves nothing.
	Need func(context.Context, *sqltx.Tx, history.View) (Request, error)
	// Install records the segment in the dispenser.
	Install func(context.Context, *sqltx.Tx, allot.Segment) error
}

// Refill reserves a segment and installs it in one transaction, so segments are
// installed once each and in order. It may return nil with nothing installed;
// the caller looks at its dispenser again.
func (s *Store) Refill(ctx context.Context, tag string, to Dispenser) error {
	var (
		c   change
		seg allot.Segment
	)
	err := s.History.Issue(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (_ history.View, err error) {
		seg = allot.Segment{}
		c, err = s.changeOne(ctx, tx, edit{apply: func(r Row, v history.View) (Row, error) {
			req, err := to.Need(ctx, tx, v)
			if err == nil && req.Want > 0 {
				r, seg, err = r.reserve(v.Now, req)
			}
			return r, err
		}}, tag)
		if err == nil && seg.Last > 0 {
			err = to.Install(ctx, tx, seg)
		}
		return c.view, err
	})
	if err = s.afterCommitOne(ctx, c, err); err == nil && seg.Last > 0 {
		s.noteReserved(tag, seg, c)
	}
	return err
}

// CatchUp advances a tag past an ID that its dispenser has reached, or as far
// towards it as the limit allows.
func (s *Store) CatchUp(ctx context.Context, tag string, past int64) error {
	_, err := s.edit(ctx, tag, edit{apply: func(r Row, _ history.View) (Row, error) { return r.advance(min(past, r.Highest())), nil }})
	return err
}
