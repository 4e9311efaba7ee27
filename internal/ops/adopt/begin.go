package adopt

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
)

// Begin puts each table's fence in place, and creates or advances its tag. Once it
// returns, writers that take their IDs from the tags may run beside those that do not.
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
	all, err := mv.forEachTable(ctx, "begin", moves, mv.reloading(ctx, loadBegin, func(m *move) error {
		if !m.needsBegin() {
			return nil
		}
		if !m.keptApartByUndo() {
			advanced = append(advanced, m.row)
		}
		return mv.begin(ctx, m)
	}))
	if err != nil {
		return nil, err
	}
	// A process that was already using a tag may have IDs in memory that its table holds.
	// Wait until it has dropped them.
	return all, counter.AwaitWatchers(ctx, advanced...)
}

// needsBegin reports whether begin has not completed, or the fence has fallen since.
func (m *move) needsBegin() bool {
	return m.Stage == Planned || (m.Stage == Begun && len(m.fenceDDL()) > 0)
}

// keptApartByUndo reports whether the table was moved with the same tag before, and
// the tag has stayed below the native IDs since that was undone.
func (m *move) keptApartByUndo() bool {
	return m.stored.Stage == Undone && m.stored.Tag == m.Tag && m.row.Highest() < m.stored.Fence && m.key.native.Last >= m.stored.Fence-1
}

// loadBegin is the [loader] for begin.
func loadBegin(ctx context.Context, r reader, req Request) (*move, error) {
	m, err := loadPlan(ctx, r, req)
	switch {
	case err != nil:
		return nil, err
	case m.Stage != Planned && m.row.Tag == "":
		return nil, m.errTagGone()
	case m.Stage == Finished && !m.rejectsOldWriters():
		return nil, fmt.Errorf("%w: table %s was adopted before, and has a native counter again. If no writer uses that counter, run `allot adopt finish`. If no writer uses the tag, start over after %s",
			allot.ErrUnsafe, m.Table, DeleteAdoption(m.d, m.Table))
	case m.Stage == Begun && m.needsBegin() && !m.d.IsMySQL() && m.key.native.Last > m.Fence:
		return nil, fmt.Errorf("%w: the sequence of table %s has passed the fence into Allot's IDs; run `allot adopt undo`, or stop the old writers and run `allot adopt finish`", allot.ErrUnsafe, m.Table)
	case m.Stage == Planned && len(m.fenceDDL()) > 0:
		// An earlier run chose the fence, and the table may have grown past it since.
		m.Native = m.highestUsed()
		if _, err := m.chooseFence(m.Fence); err != nil {
			return nil, fmt.Errorf("%w with --fence", err)
		}
	}
	return m, nil
}

// begin records the fence, runs the DDL, and then moves the tag to its side.
func (mv Mover) begin(ctx context.Context, m *move) error {
	r := mv.reader()
	if err := r.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error { return tx.ExecAll(ctx, m.recordStatements()...) }); err != nil {
		return err
	}
	// If two runs race, only the first insert takes effect. Read the record back, so that
	// both use the same fence.
	now, err := loadPlan(ctx, r, m.request)
	if err != nil {
		return err
	}
	*m = *now
	if !m.needsBegin() {
		return nil
	}
	// While AUTO_INCREMENT is below the fence, it knows of deleted rows on the tag's
	// side. The DDL makes it forget them.
	var nativeBelow int64
	if len(m.fenceDDL()) > 0 {
		nativeBelow = m.key.native.Last
	}
	if err := mv.alter(ctx, m, change{ddl: m.fenceDDL()}); err != nil {
		return err
	}
	if len(m.fenceDDL()) > 0 {
		return fmt.Errorf("%w: the counter of table %s did not move to the fence; run `allot adopt begin` again", allot.ErrUnsafe, m.Table)
	}

	if m.d.IsMySQL() {
		if err := m.key.awaitOpenInserts(ctx, r.Runner, m.Fence-1); err != nil {
			return err
		}
	}
	below, err := m.key.highestUpTo(ctx, r.Runner, m.Fence-1)
	if err != nil {
		return err
	}
	past, limit := m.tagRange(max(below, nativeBelow))
	if limit != 0 && past >= limit {
		return fmt.Errorf("%w: the IDs of table %s reached %d before the fence was up; run this again with a higher --fence", allot.ErrExhausted, m.Table, past)
	}
	return mv.updateTag(ctx, m, past, limit, Begun, Planned, Begun)
}
