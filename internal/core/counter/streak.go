package counter

import (
	"context"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// rest is how long a tag keeps to transactions after a direct write was not
// possible. Under contention they do better, as they queue for the row's lock.
const rest = time.Second

// Streaks makes a stream of reservations cheap. The zero value is ready for use.
type Streaks struct{ byTag sync.Map } // of tags that exist

// A streak is what the last direct reservation of a tag left for the next.
type streak struct {
	query     string
	last      reading
	at, after time.Time // when last was read; when to stop resting
}

type reading struct {
	Row
	Probe
	Durable bool `db:"durable"`
}

// Reserve is [Store.Reserve] for a caller that has one call a tag under way at a time.
func (ks *Streaks) Reserve(ctx context.Context, s *Store, tag string, req Request) (allot.Segment, error) {
	if k, ok := ks.byTag.Load(tag); ok {
		if seg, ok := k.(*streak).reserve(ctx, s, tag, req); ok {
			return seg, nil
		}
		return s.Reserve(ctx, tag, req)
	}
	seg, err := s.Reserve(ctx, tag, req)
	if err == nil {
		ks.byTag.Store(tag, &streak{query: s.Dialect.WithDurable(s.Dialect.PeekTag())})
	}
	return seg, err
}

// reserve makes the usual compare-and-swap without a transaction. A transaction
// would show that the read and the write reached one server. Here, finding that
// server again after the write shows it; otherwise the segment is dropped.
func (k *streak) reserve(ctx context.Context, s *Store, tag string, req Request) (seg allot.Segment, done bool) {
	if time.Now().Before(k.after) || !s.sightedLately() {
		return seg, false
	}
	s.Direct(ctx, func(ctx context.Context, tx *sqltx.Tx) error {
		own, before := s.mark(tag), k.last
		if time.Since(k.at) > sqltx.Streak {
			if err := tx.Get(ctx, &before, k.query, tag); err != nil {
				return err
			}
		}
		v, known := s.Sighted(before.Probe)
		if !known || !before.Durable || before.Tag != tag || before.sound() != nil || before.diagnose(v, own) != stay {
			return nil
		}
		row, reserved, err := before.reserve(v, req)
		if err != nil {
			return nil // the transaction will meet the same error, and report it
		}
		if err := s.write(ctx, tx, before.Row, row); err != nil {
			return err
		}
		if err := tx.Get(ctx, &k.last, k.query, tag); err != nil {
			return err
		}
		if k.last.Durable && k.last.Fingerprint == before.Fingerprint && k.last.Settings == before.Settings {
			seg, done = reserved, true
			s.reservations.Add(1)
			s.remember(tag, mark{last: seg.Last, server: row.Server, ceiling: row.Ceiling})
		}
		return nil
	})
	if done {
		k.at = time.Now()
	} else {
		k.at, k.after = time.Time{}, time.Now().Add(rest)
	}
	return seg, done
}
