package adopt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// Finish shuts old writers out of each table and frees its tag of the fence. It
// changes nothing unless all the native counters stand still for one quiet period.
func (mv Mover) Finish(ctx context.Context, quiet time.Duration, requests ...Request) ([]Status, error) {
	moves, err := loadAll(ctx, mv.reader(), requests, loadFinish)
	if err != nil {
		return nil, err
	}
	if err := mv.awaitQuiet(ctx, quiet, slices.DeleteFunc(slices.Clone(moves), (*move).sealed)); err != nil {
		return nil, err
	}
	return mv.each(ctx, "finish", moves, func(m *move) error {
		if m.Stage == Finished && m.sealed() {
			return nil
		}
		if err := mv.alter(ctx, m, m.sealing()); err != nil {
			return err
		}
		// Sealing waited for every open insert, so no native ID is still to come.
		return mv.claim(ctx, m, m.taken(), m.closingLimit(), Finished, Begun, Sealed, Finished)
	})
}

// loadFinish is the loader for finish.
func loadFinish(ctx context.Context, r reader, req Request) (*move, error) {
	m, err := loadRecorded(ctx, r, req)
	switch {
	case err != nil:
		return nil, err
	case m.Stage == Planned || m.reversed():
		return nil, fmt.Errorf("%w: the adoption of table %s has not begun; run `allot adopt begin` and roll out the new code first", allot.ErrInvalid, m.Table)
	case m.row.Tag == "":
		return nil, m.tagGone()
	}
	if limit, reached := m.closingLimit(), max(m.taken(), m.row.MaxID); m.Stage != Finished && limit != 0 && reached >= limit {
		return nil, fmt.Errorf("%w: the IDs of table %s have reached %d, and tag %q would end at %d; widen %s, or raise the limit with `allot tag set --limit`",
			allot.ErrExhausted, m.Table, reached, m.Tag, limit, m.key.narrowest)
	}
	return m, nil
}

// awaitQuiet watches the native counters for the quiet period, and fails as soon
// as any has moved.
func (mv Mover) awaitQuiet(ctx context.Context, quiet time.Duration, moves []*move) error {
	const looks, looksPerReport = 20, 4
	for look := 0; look < looks && len(moves) > 0; look++ {
		if left := quiet / looks * time.Duration(looks-look); look == 0 || look%looksPerReport == 0 && quiet >= 5*time.Second {
			mv.report("watching %d table(s) for old writers, for another %v", len(moves), left.Round(time.Millisecond))
		}
		if err := sleep(ctx, quiet/looks); err != nil {
			return err
		}
		var busy []error
		for _, m := range moves {
			var now nativeCounter
			err := examine(ctx, mv.Store.Runner, m.Table, func(ctx context.Context, tx *sqltx.Tx) (err error) {
				now, err = m.key.readCounter(ctx, tx, m.d)
				return err
			})
			if err != nil {
				return err
			}
			if now.Last != m.key.native.Last {
				busy = append(busy, fmt.Errorf("%w: old writers are still inserting into table %s: its own counter just went from %d to %d; finish once every writer takes its IDs from tag %q",
					allot.ErrUnsafe, m.Table, m.key.native.Last, now.Last, m.Tag))
			}
		}
		if len(busy) > 0 {
			return refuseAll(busy, len(moves))
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
