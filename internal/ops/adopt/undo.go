package adopt

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/ops/keycheck"
)

// Undo gives each table back to its native counter, from any stage. It first limits
// the tag to the IDs below a fence, and then starts the native counter at that fence.
// So writers that still use the tag can keep running until they are rolled back.
func (mv Mover) Undo(ctx context.Context, requests ...Request) ([]Status, error) {
	moves, err := loadAll(ctx, mv.reader(), requests, loadUndo)
	if err != nil {
		return nil, err
	}
	return mv.forEachTable(ctx, "undo", moves, mv.reloading(ctx, loadUndo, func(m *move) error { return mv.undo(ctx, m) }))
}

// undo limits the tag, and then runs the DDL.
func (mv Mover) undo(ctx context.Context, m *move) error {
	if m.Stage == Planned {
		return mv.undoPlanned(ctx, m)
	}
	if !m.stored.undoStarted() {
		limit := keycheck.Limit(m.row.Limit, m.Fence-1)
		if err := mv.updateTag(ctx, m, 0, limit, Undoing, m.stored.Stage); err != nil {
			return err
		}
	}
	markUndone := updateAdoption(m.d, m.atStage(Undoing), m.atStage(Undone))
	if err := mv.alter(ctx, m, change{ddl: m.undoDDL(), record: []string{markUndone}}); err != nil {
		return err
	}
	m.Stage = Undone
	return nil
}

// loadUndo is the [loader] for undo. It chooses the fence that the tag will end at.
func loadUndo(ctx context.Context, r reader, req Request) (*move, error) {
	m, others, err := findRecord(ctx, r, req)
	if err != nil {
		return nil, err
	}
	if err := m.resume(ctx, r, req); err != nil || m.Stage == Planned {
		return m, err
	}
	// The fence stays if an earlier undo chose it, or if begin has left the tag below it,
	// as it does on MySQL and MariaDB.
	keepsFence := m.undoStarted() || (m.allotBelow() && m.row.Highest() < m.Fence)
	switch {
	case m.d.IsMySQL() && m.key.Counter == "":
		return nil, fmt.Errorf("%w: %s no longer has AUTO_INCREMENT, and adding it copies the table; add it with your schema tool, and run `allot adopt undo` before any old writer starts", allot.ErrInvalid, m.key.Column)
	case keepsFence && req.Fence != 0 && req.Fence != m.Fence:
		return nil, fmt.Errorf("%w: the native counter of table %s goes on from the fence at %d, which cannot move; leave out --fence", allot.ErrUnsafe, m.Table, m.Fence)
	case m.undoStarted():
		return m, nil
	case keepsFence && len(m.fenceDDL()) > 0:
		return nil, fmt.Errorf("%w: the fence of table %s is down, so old writers may have taken IDs that the tag has yet to issue; run `allot adopt begin` to repair it, and then undo", allot.ErrUnsafe, m.Table)
	case m.row.Tag == "":
		return nil, m.errTagGone()
	}
	m.Stage = Undoing
	if keepsFence {
		return m, nil
	}
	if err := m.checkTagIsFree(others); err != nil {
		return nil, err
	}
	m.OwnLimit, m.Native = m.row.Limit, m.row.MaxID
	m.Fence, err = m.chooseFence(req.Fence)
	return m, err
}

// undoPlanned undoes an adoption that never got past Planned. No new code has used the
// tag, so it needs no fence, and the record is simply deleted.
func (mv Mover) undoPlanned(ctx context.Context, m *move) error {
	c := change{record: []string{deleteAtStage(m.d, m.Table, Planned)}}
	if m.key.native.Highest == m.Fence {
		c.ddl = []string{uncapSequence(m.key.sequence())}
	}
	err := mv.alter(ctx, m, c)
	m.Stage, m.Fence, m.stored = Undone, 0, Adoption{}
	return err
}
