package adopt

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/ops/keycheck"
)

// Undo gives each table back to its native counter, from any stage. The tag is
// first limited to the IDs below a fence, and the counter then goes on from that
// fence. So writers that still use the tag may run until they are rolled back.
func (mv Mover) Undo(ctx context.Context, requests ...Request) ([]Status, error) {
	moves, err := loadAll(ctx, mv.reader(), requests, loadUndo)
	if err != nil {
		return nil, err
	}
	return mv.each(ctx, "undo", moves, func(m *move) error {
		// An earlier table may have had the same tag.
		now, err := loadUndo(ctx, mv.reader(), m.request)
		if err != nil {
			return err
		}
		if *m = *now; m.Stage == Planned {
			return mv.forget(ctx, m)
		}
		if !m.stored.reversed() {
			if err := mv.claim(ctx, m, 0, keycheck.Limit(m.row.Limit, m.Fence-1), Undoing, m.stored.Stage); err != nil {
				return err
			}
		}
		if err := mv.alter(ctx, m, change{ddl: m.restoring(), record: []string{updateAdoption(m.d, m.at(Undoing), m.at(Undone))}}); err != nil {
			return err
		}
		m.Stage = Undone
		return nil
	})
}

// loadUndo is the loader for undo. It chooses the fence that the tag will end at.
func loadUndo(ctx context.Context, r reader, req Request) (*move, error) {
	m, others, err := lookUp(ctx, r, req)
	if err != nil {
		return nil, err
	}
	if err := m.resume(ctx, r, req); err != nil || m.Stage == Planned {
		return m, err
	}
	// In the MySQL family, begin has already put both counters where undo wants them.
	keepsFence := m.reversed() || m.allotBelow() && m.row.Highest() < m.Fence
	switch {
	case m.d.IsMySQL() && m.key.Counter == "":
		return nil, fmt.Errorf("%w: %s no longer has AUTO_INCREMENT, and adding it copies the table; add it with your schema tool, and run `allot adopt undo` before any old writer starts", allot.ErrInvalid, m.key.Column)
	case keepsFence && req.Fence != 0 && req.Fence != m.Fence:
		return nil, fmt.Errorf("%w: the native counter of table %s goes on from the fence at %d, which cannot move; leave out --fence", allot.ErrUnsafe, m.Table, m.Fence)
	case m.reversed():
		return m, nil
	case m.row.Tag == "":
		return nil, m.tagGone()
	}
	if m.Stage = Undoing; keepsFence {
		return m, nil
	}
	if err := m.tagIsFree(others); err != nil {
		return nil, err
	}
	m.OwnLimit, m.Native = m.row.Limit, m.row.MaxID
	m.Fence, err = m.chooseFence(req.Fence)
	return m, err
}

// forget undoes an adoption whose tag was never made ready, so no fence is needed.
func (mv Mover) forget(ctx context.Context, m *move) error {
	c := change{record: []string{deleteAt(m.d, m.Table, Planned)}}
	if m.key.native.Highest == m.Fence {
		c.ddl = []string{uncapSequence(m.key.sequence())}
	}
	err := mv.alter(ctx, m, c)
	m.Stage, m.Fence, m.stored = Undone, 0, Adoption{}
	return err
}
