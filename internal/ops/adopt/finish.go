package adopt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// Finish makes inserts without an ID fail in each table, and lets its tag go past the
// fence. It changes nothing unless all the native counters stand still for the quiet
// period.
func (mv Mover) Finish(ctx context.Context, quiet time.Duration, requests ...Request) ([]Status, error) {
	moves, err := loadAll(ctx, mv.reader(), requests, loadFinish)
	if err != nil {
		return nil, err
	}
	stillOpen := slices.DeleteFunc(slices.Clone(moves), (*move).rejectsOldWriters)
	if err := mv.awaitQuiet(ctx, quiet, stillOpen); err != nil {
		return nil, err
	}
	return mv.forEachTable(ctx, "finish", moves, func(m *move) error {
		if m.Stage == Finished && m.rejectsOldWriters() {
			return nil
		}
		if err := mv.alter(ctx, m, m.finishChange()); err != nil {
			return err
		}
		// The DDL waited for every open insert, and m was read again after it. So highestUsed
		// covers every ID that old writers will ever get.
		return mv.updateTag(ctx, m, m.highestUsed(), m.finalLimit(), Finished, Begun, Sealed, Finished)
	})
}

// loadFinish is the [loader] for finish.
func loadFinish(ctx context.Context, r reader, req Request) (*move, error) {
	m, err := loadRecorded(ctx, r, req)
	switch {
	case err != nil:
		return nil, err
	case m.Stage == Planned || m.undoStarted():
		return nil, fmt.Errorf("%w: the adoption of table %s has not begun; run `allot adopt begin` and roll out the new code first", allot.ErrInvalid, m.Table)
	case m.row.Tag == "":
		return nil, m.errTagGone()
	}
	limit, reached := m.finalLimit(), max(m.highestUsed(), m.row.MaxID)
	if m.Stage != Finished && limit != 0 && reached >= limit {
		return nil, fmt.Errorf("%w: the IDs of table %s have reached %d, and tag %q would end at %d; widen %s, or raise the limit with `allot tag set --limit`",
			allot.ErrExhausted, m.Table, reached, m.Tag, limit, m.key.narrowest)
	}
	return m, nil
}

// awaitQuiet watches the native counters for the quiet period, and fails if any moves.
// It reads them after 0.1 s and then less and less often, so a busy old writer is
// reported at once, and a long wait costs the database little.
func (mv Mover) awaitQuiet(ctx context.Context, quiet time.Duration, moves []*move) error {
	const firstPause, longestPause, reportEvery = 100 * time.Millisecond, 5 * time.Second, 10 * time.Second
	var reported time.Time
	pause := firstPause
	for left := quiet; left > 0 && len(moves) > 0; {
		if time.Since(reported) >= reportEvery {
			reported = time.Now()
			mv.report("watching %d table(s) for old writers, for another %v", len(moves), left)
		}
		if err := sleep(ctx, min(pause, left)); err != nil {
			return err
		}
		if err := mv.checkCountersStandStill(ctx, moves); err != nil {
			return err
		}
		left -= pause
		pause = min(2*pause, longestPause)
	}
	return nil
}

// checkCountersStandStill fails if a native counter has moved since its move was read.
func (mv Mover) checkCountersStandStill(ctx context.Context, moves []*move) error {
	var busy []error
	for _, m := range moves {
		var now nativeCounter
		err := readUserTable(ctx, mv.Store.Runner, m.Table, func(ctx context.Context, tx *sqltx.Tx) (err error) {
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
	return joinRefusals(busy, len(moves))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
