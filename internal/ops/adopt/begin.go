package adopt

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
)

// Begin raises each table's fence and readies its tag. Once it returns, writers
// that take their IDs from the tags may run beside those that do not.
func (mv Mover) Begin(ctx context.Context, requests ...Request) ([]Status, error) {
	moves, err := loadPlans(ctx, mv.reader(), requests, loadBegin)
	if err != nil {
		return nil, err
	}
	view, err := mv.Store.History.Poll(ctx)
	if err != nil {
		return nil, err
	}
	if mv.Store.Dialect.IsMySQL() && view.Region.Floor() > 0 {
		return nil, fmt.Errorf("%w: this database is region %d, and its IDs would not stay below the fence; adopt the tables in region 0", allot.ErrInvalid, view.Region.Number)
	}
	var advanced []counter.Row
	all, err := mv.each(ctx, "begin", moves, func(m *move) error {
		if !m.needsBegin() {
			return nil
		}
		advanced = append(advanced, m.row)
		return mv.begin(ctx, m)
	})
	if err != nil {
		return nil, err
	}
	// Processes that use a tag already may hold IDs that its table has.
	return all, counter.AwaitWatchers(ctx, advanced...)
}

func (m *move) needsBegin() bool {
	return m.Stage == Planned || m.Stage == Begun && len(m.fencing()) > 0
}

// loadBegin is the loader for begin.
func loadBegin(ctx context.Context, r reader, req Request) (*move, error) {
	m, err := loadPlan(ctx, r, req)
	switch {
	case err != nil:
		return nil, err
	case m.Stage != Planned && m.row.Tag == "":
		return nil, m.tagGone()
	case m.Stage == Finished && !m.sealed():
		return nil, fmt.Errorf("%w: table %s was adopted before, and has a native counter again; if no writer uses that, run `allot adopt finish`, and if none uses the tag, start over after %s",
			allot.ErrUnsafe, m.Table, DeleteAdoption(m.d, m.Table))
	case m.Stage == Begun && m.needsBegin() && !m.d.IsMySQL() && m.key.native.Last > m.Fence:
		return nil, fmt.Errorf("%w: the sequence of table %s has passed the fence into Allot's IDs; run `allot adopt undo`, or stop the old writers and run `allot adopt finish`", allot.ErrUnsafe, m.Table)
	case m.Stage == Planned && len(m.fencing()) > 0:
		m.Native = m.taken()
		if _, err := m.chooseFence(m.Fence); err != nil {
			return nil, fmt.Errorf("%w with --fence", err)
		}
	}
	return m, nil
}

func (mv Mover) begin(ctx context.Context, m *move) error {
	r := mv.reader()
	// The tables before this one may have taken minutes.
	now, err := loadBegin(ctx, r, m.request)
	if err != nil {
		return err
	}
	if err := r.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error { return tx.ExecAll(ctx, now.recording()...) }); err != nil {
		return err
	}
	// Of two runs at once, both go on with the fence that was recorded first.
	if now, err = loadPlan(ctx, r, m.request); err != nil {
		return err
	}
	if *m = *now; !m.needsBegin() {
		return nil
	}
	if err := mv.alter(ctx, m, change{ddl: m.fencing()}); err != nil {
		return err
	}
	if len(m.fencing()) > 0 {
		return fmt.Errorf("%w: the counter of table %s did not move to the fence; run `allot adopt begin` again", allot.ErrUnsafe, m.Table)
	}

	below, err := m.key.highestUpTo(ctx, r.Runner, m.Fence-1, true)
	if err != nil {
		return err
	}
	past, limit := m.opening(below)
	if limit != 0 && past >= limit {
		return fmt.Errorf("%w: the IDs of table %s reached %d before the fence was up; run this again with a higher --fence", allot.ErrExhausted, m.Table, past)
	}
	return mv.claim(ctx, m, past, limit, Begun, Planned, Begun)
}
