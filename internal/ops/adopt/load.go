package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
	"github.com/allot/allot/internal/ops/keycheck"
)

// A Request names a table to run a step on. Only Table is required.
type Request struct {
	Table  string
	Column string // default: the one with a native counter
	Tag    string // default: the table's name
	Fence  int64  // default: see chooseFence
}

func refuseSQLite(d sqltext.Dialect) error {
	if d == sqltext.SQLite {
		return fmt.Errorf("%w: on SQLite, old and new writers cannot share a table; stop the application, run `allot tag create TAG --start N` with N above the table's highest ID, and start the new code", allot.ErrInvalid)
	}
	return nil
}

// A reader reads what a step depends on. With a store, it sees each tag after any jump
// that is due. Plan and status have no store, so that they write nothing and work
// before the migrations; they see the tag as it is stored.
type reader struct {
	*sqltx.Runner
	store *counter.Store
}

// A loader reads one table's move for a step, or returns the reason why the step
// cannot run on that table.
type loader func(context.Context, reader, Request) (*move, error)

// loadAll loads every table before any is changed, and reports all the refusals at
// once. A table that is named twice with the same tag and column counts once.
func loadAll(ctx context.Context, r reader, requests []Request, load loader) ([]*move, error) {
	if err := refuseSQLite(r.Dialect); err != nil {
		return nil, err
	}
	var (
		moves    []*move
		refusals []error
	)
	for _, req := range requests {
		m, err := load(ctx, r, req)
		if errors.Is(err, allot.ErrUnavailable) || errors.Is(err, allot.ErrSchema) {
			return nil, err // this is not about one table, so the others would fail too
		}
		if err != nil {
			refusals = append(refusals, err)
			continue
		}
		switch i := slices.IndexFunc(moves, func(other *move) bool { return other.Table == m.Table }); {
		case i < 0:
			m.request = req
			moves = append(moves, m)
		case moves[i].Tag != m.Tag || moves[i].Column != m.Column:
			refusals = append(refusals, fmt.Errorf("%w: table %s is named twice, with different tags or columns; name it once", allot.ErrInvalid, m.Table))
		}
	}
	return moves, joinRefusals(refusals, len(requests))
}

// joinRefusals returns one error for the refusals among a number of tables, or nil if
// there are none.
func joinRefusals(refusals []error, tables int) error {
	if len(refusals) == 0 || tables == 1 {
		return errors.Join(refusals...)
	}
	return fmt.Errorf("no table was changed, since %d of %d cannot take this step; correct them, or leave them out with --except:\n%w", len(refusals), tables, errors.Join(refusals...))
}

// findRecord resolves a table's name, and returns a move with its record, if it has
// one. It also returns the records of all the other tables.
func findRecord(ctx context.Context, r reader, req Request) (m *move, others []Adoption, err error) {
	m = &move{d: r.Dialect}
	if m.Table, err = catalog.Find(ctx, r.Runner, req.Table); err != nil {
		return nil, nil, err
	}
	others, err = Records(ctx, r.Runner)
	if i := slices.IndexFunc(others, func(a Adoption) bool { return a.Table == m.Table }); i >= 0 {
		m.Adoption, m.stored = others[i], others[i]
		others = slices.Delete(others, i, i+1)
	}
	return m, others, err
}

// resume reads the column and the tag of a table that has a record. It fails if req
// names another column or tag than the record does.
func (m *move) resume(ctx context.Context, r reader, req Request) error {
	switch {
	case !m.recorded():
		return fmt.Errorf("%w: table %s has not been adopted; start with `allot adopt plan`", allot.ErrInvalid, m.Table)
	case req.Tag != "" && req.Tag != m.Tag, req.Column != "" && !strings.EqualFold(req.Column, m.Column):
		return fmt.Errorf("%w: table %s is being adopted with column %q and tag %q; leave out --column and --tag", allot.ErrInvalid, m.Table, m.Column, m.Tag)
	}
	return m.read(ctx, r)
}

// loadRecorded is the [loader] for status. It needs a table whose adoption has
// started.
func loadRecorded(ctx context.Context, r reader, req Request) (*move, error) {
	m, _, err := findRecord(ctx, r, req)
	if err != nil {
		return nil, err
	}
	return m, m.resume(ctx, r, req)
}

// loadPlan is the [loader] for plan. It reads how far a table's adoption has come, or
// works out a new one.
func loadPlan(ctx context.Context, r reader, req Request) (*move, error) {
	m, others, err := findRecord(ctx, r, req)
	if err != nil {
		return nil, err
	}
	if !m.recorded() || m.Stage == Undone {
		return m, m.start(ctx, r, req, others)
	}
	if m.Stage == Undoing {
		return nil, fmt.Errorf("%w: the adoption of table %s is half undone; run `allot adopt undo` first", allot.ErrInvalid, m.Table)
	}
	if err := m.resume(ctx, r, req); err != nil {
		return nil, err
	}
	if req.Fence == 0 || req.Fence == m.Fence {
		return m, nil
	}
	if m.Stage != Planned {
		return nil, fmt.Errorf("%w: the fence of table %s stands at %d with IDs on both sides, and cannot move; leave out --fence, or run `allot adopt undo` first", allot.ErrUnsafe, m.Table, m.Fence)
	}
	m.Native = m.highestUsed()
	m.Fence, err = m.chooseFence(req.Fence)
	return m, err
}

// start works out a new adoption. If an earlier one was undone, its column and its tag
// are the defaults.
func (m *move) start(ctx context.Context, r reader, req Request, others []Adoption) (err error) {
	undone := m.stored
	m.Adoption = Adoption{Table: m.Table, Column: cmp.Or(req.Column, undone.Column), Tag: cmp.Or(req.Tag, undone.Tag, m.Table.Name), Stage: Planned}
	if err := counter.CheckTag(m.Tag); err != nil {
		return fmt.Errorf("%w, or name another with --tag", err)
	}
	if err := m.read(ctx, r); err != nil {
		return err
	}
	m.Column, m.OwnLimit, m.Native = m.key.Name, m.row.Limit, m.highestUsed()
	// Undo limited the tag to keep it out of this table's native IDs. That limit can now
	// be lifted, unless the tag must also stay out of another undone table's.
	shared := slices.ContainsFunc(others, func(a Adoption) bool { return a.Tag == m.Tag && a.undoStarted() })
	if undone.Tag == m.Tag && m.row.Limit == undone.Fence-1 && !shared {
		m.OwnLimit = undone.OwnLimit
	}
	if err := m.checkAdoptable(ctx, r, others); err != nil {
		return err
	}
	m.Fence, err = m.chooseFence(req.Fence)
	return err
}

// checkAdoptable refuses a new adoption that could not be completed.
func (m *move) checkAdoptable(ctx context.Context, r reader, others []Adoption) error {
	switch k := m.key; {
	case k.Counter == "":
		return errNoCounter(m.Table)
	case k.native.Increment < 0:
		return fmt.Errorf("%w: the sequence of %s counts down; give it a positive INCREMENT", allot.ErrInvalid, k.Column)
	case m.row.RetiredAt != 0:
		return fmt.Errorf("%w: tag %q is retired; name another with --tag, or bring it back with `allot tag retire --undo`", allot.ErrInvalid, m.Tag)
	case k.Nullable:
		return fmt.Errorf("%w: %s allows NULL, so an insert without an ID would pass once its default is gone; make it NOT NULL", allot.ErrUnsafe, k.Column)
	}
	if err := cmp.Or(m.checkTagIsFree(others), keycheck.Outgrown(m.row, m.key.narrowest)); err != nil {
		return err
	}
	if m.row.Tag != "" {
		return nil
	}
	var alike []string
	err := r.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		alike, err = counter.LookAlikes(ctx, tx, m.d, m.Tag)
		return err
	})
	if sqlerr.Classify(m.d, err) == sqlerr.Missing {
		return nil // before the migrations there is no tag
	}
	if len(alike) > 0 {
		return fmt.Errorf("%w: %q looks like tag %q, or differs from it only by case; name that one or another with --tag", allot.ErrTagExists, m.Tag, alike[0])
	}
	return err
}

// checkTagIsFree fails if another table's unfinished adoption uses the same tag. A tag
// has one counter and one limit, so it can respect only one fence at a time.
func (m *move) checkTagIsFree(others []Adoption) error {
	for _, other := range others {
		if strings.EqualFold(other.Tag, m.Tag) && other.Stage != Finished && !other.undoStarted() {
			return fmt.Errorf("%w: tag %q is bound to the fence of table %s; finish that adoption first, or give table %s another tag", allot.ErrUnsafe, m.Tag, other.Table, m.Table)
		}
	}
	return nil
}

// read reads the present state of m's column and tag.
func (m *move) read(ctx context.Context, r reader) (err error) {
	if m.key, err = readKey(ctx, r.Runner, m.Table, m.Column); err != nil {
		return err
	}
	return m.readRow(ctx, r)
}

// readRow reads the tag's row. It leaves m.row zero if there is no such tag.
func (m *move) readRow(ctx context.Context, r reader) error {
	rows, err := sqltx.SelectIfMigrated[counter.Row](ctx, r.Runner, m.d.SelectTagsIn(1, false), m.Tag)
	m.row = counter.ByTag(rows)[m.Tag]
	if err != nil || m.row.Tag == "" || r.store == nil {
		return err
	}
	secured, err := keycheck.Current(ctx, r.store, m.Tag)
	if errors.Is(err, allot.ErrExhausted) {
		// A jump is due that would pass the tag's limit. Go on with the row as it is
		// stored, since finish may be about to lift that limit.
		return nil
	}
	m.row = secured
	return err
}
