package counter

// This file serves dispensers: the ticket table and Redis. A dispenser holds one
// range that was reserved here, hands it out in order, and may forget it.

import (
	"context"
	"time"

	"github.com/allot/allot"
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
	return min(whole(float64(size)*growth), maxRange)
}

// A Supply is a dispenser that lives in the store's own database.
type Supply struct {
	// Need is called under the lock of the tag's row, and says what to reserve.
	// A Want of 0 reserves nothing.
	Need func(context.Context, *sqltx.Tx) (Request, error)
	// Install records the segment in the dispenser.
	Install func(context.Context, *sqltx.Tx, allot.Segment) error
}

// Supply reserves a segment and installs it in one transaction, so segments are
// installed once each and in order. It may return nil with nothing installed;
// the caller looks at its dispenser again.
func (s *Store) Supply(ctx context.Context, tag string, to Supply) error {
	if _, err := s.change(ctx, tag, edit{apply: unchanged}); err != nil {
		return err // the row is unsound, or cannot be secured
	}
	var row Row
	err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		row = Row{}
		own := s.mark(tag)
		old, v, err := s.read(ctx, tx, tag, true)
		if err != nil || old.sound() != nil || old.diagnose(v, own) != stay {
			return err
		}
		req, err := to.Need(ctx, tx)
		if err != nil || req.Want == 0 {
			return err
		}
		var seg allot.Segment
		if row, seg, err = old.reserve(v, req); err != nil {
			return err
		}
		if err := s.write(ctx, tx, old, row); err != nil {
			return err
		}
		return to.Install(ctx, tx, seg)
	})
	if err == nil && row.Tag != "" {
		s.reservations.Add(1)
		s.remember(tag, mark{last: row.MaxID, server: row.Server, ceiling: row.Ceiling})
	}
	return err
}

// CatchUp advances a tag past an ID that its dispenser has reached, or as far
// towards it as the limit allows.
func (s *Store) CatchUp(ctx context.Context, tag string, past int64) error {
	_, err := s.change(ctx, tag, edit{apply: func(r Row, v View) (Row, error) { return r.advance(v, min(past, r.Highest())), nil }})
	return err
}

// Follow makes Watch reread a tag's row, although this store may never reserve from it.
func (s *Store) Follow(tag string) { s.remember(tag, mark{}) }
