package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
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

// A Request names a table. The other fields have defaults.
type Request struct {
	Table  string
	Column string // default: the one with a native counter
	Tag    string // default: the table's name
	Fence  int64
}

var (
	ownTable = regexp.MustCompile(`^(id_generator|allot_\w+)$`)

	// toolTable matches the tables of migration tools and other ID generators. They
	// write their own rows, and would stop working after finish.
	toolTable = regexp.MustCompile(`(?i)^((\w+_)?migrations?(_locks?)?|goose_db_version|ent_types|leaf_alloc|tiny_id_info)$`)
)

// Candidates returns the tables of the connection's own schema that have a native
// counter: the application's, and those that belong to a tool.
func Candidates(ctx context.Context, r *sqltx.Runner) (tables, tools []catalog.Table, err error) {
	if err := needFence(r.Dialect); err != nil {
		return nil, nil, err
	}
	var all []catalog.Table
	err = r.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Select(ctx, &all, selectCountedTables(r.Dialect))
	})
	for _, t := range all {
		switch {
		case ownTable.MatchString(t.Name):
		case toolTable.MatchString(t.Name):
			tools = append(tools, t)
		default:
			tables = append(tables, t)
		}
	}
	return tables, tools, err
}

func needFence(d sqltext.Dialect) error {
	if d == sqltext.SQLite {
		return fmt.Errorf("%w: SQLite has no fence to put between two kinds of writer; stop the application, run `allot tag create TAG --start N` with N above the table's highest ID, and start the new code", allot.ErrInvalid)
	}
	return nil
}

// A reader reads the database for a step. Without a store it also works before the
// migrations, but sees a tag as it is stored, before any jump that is due.
type reader struct {
	*sqltx.Runner
	store *counter.Store
}

// A loader reads one table's move for a step, or says why the step cannot run.
type loader func(context.Context, reader, Request) (*move, error)

// loadAll reads every table before any is changed, and reports all the refusals
// at once. A table that is named twice in the same way counts once.
func loadAll(ctx context.Context, r reader, requests []Request, load loader) ([]*move, error) {
	if err := needFence(r.Dialect); err != nil {
		return nil, err
	}
	var (
		moves    []*move
		refusals []error
	)
	for _, req := range requests {
		m, err := load(ctx, r, req)
		if errors.Is(err, allot.ErrUnavailable) || errors.Is(err, allot.ErrSchema) {
			return nil, err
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
	return moves, refuseAll(refusals, len(requests))
}

func refuseAll(refusals []error, tables int) error {
	if len(refusals) == 0 || tables == 1 {
		return errors.Join(refusals...)
	}
	return fmt.Errorf("no table was changed, since %d of %d cannot take this step; correct them, or leave them out with --except:\n%w", len(refusals), tables, errors.Join(refusals...))
}

// lookUp finds a table's record, if it has one, and returns those of the other tables too.
func lookUp(ctx context.Context, r reader, req Request) (m *move, others []Adoption, err error) {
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

// resume reads the move of a table that has a record, which req must agree with.
func (m *move) resume(ctx context.Context, r reader, req Request) error {
	switch {
	case !m.recorded():
		return fmt.Errorf("%w: table %s has not been adopted; start with `allot adopt plan`", allot.ErrInvalid, m.Table)
	case cmp.Or(req.Tag, m.Tag) != m.Tag, !strings.EqualFold(cmp.Or(req.Column, m.Column), m.Column):
		return fmt.Errorf("%w: table %s is being adopted with column %q and tag %q; leave out --column and --tag", allot.ErrInvalid, m.Table, m.Column, m.Tag)
	}
	return m.read(ctx, r)
}

// loadRecorded is the loader for a table whose adoption has started.
func loadRecorded(ctx context.Context, r reader, req Request) (*move, error) {
	m, _, err := lookUp(ctx, r, req)
	if err != nil {
		return nil, err
	}
	return m, m.resume(ctx, r, req)
}

// loadPlan is the loader for plan and begin. It reads where a table's adoption
// stands, or works out a new one.
func loadPlan(ctx context.Context, r reader, req Request) (*move, error) {
	m, others, err := lookUp(ctx, r, req)
	if err != nil {
		return nil, err
	}
	if !m.recorded() || m.Stage == Undone {
		return m, m.start(ctx, r, req, others)
	}
	if m.Stage == Undoing {
		return nil, fmt.Errorf("%w: the adoption of table %s is half undone; run `allot adopt undo` first", allot.ErrInvalid, m.Table)
	}
	if err := m.resume(ctx, r, req); err != nil || cmp.Or(req.Fence, m.Fence) == m.Fence {
		return m, err
	}
	if m.Stage != Planned {
		return nil, fmt.Errorf("%w: the fence of table %s stands at %d with IDs on both sides, and cannot move; leave out --fence, or run `allot adopt undo` first", allot.ErrUnsafe, m.Table, m.Fence)
	}
	m.Native = m.taken()
	m.Fence, err = m.chooseFence(req.Fence)
	return m, err
}

// start works out a new adoption. After an undone one, it keeps that one's column and tag.
func (m *move) start(ctx context.Context, r reader, req Request, others []Adoption) (err error) {
	undone := m.stored
	m.Adoption = Adoption{Table: m.Table, Column: cmp.Or(req.Column, undone.Column), Tag: cmp.Or(req.Tag, undone.Tag, m.Table.Name), Stage: Planned}
	if err := counter.CheckTag(m.Tag); err != nil {
		return fmt.Errorf("%w, or name another with --tag", err)
	}
	if err := m.read(ctx, r); err != nil {
		return err
	}
	m.Column, m.OwnLimit, m.Native = m.key.Name, m.row.Limit, m.taken()
	// The limit that undo put on the tag can go, unless another table relies on it.
	shared := slices.ContainsFunc(others, func(a Adoption) bool { return a.Tag == m.Tag && a.reversed() })
	if undone.Tag == m.Tag && m.row.Limit == undone.Fence-1 && !shared {
		m.OwnLimit = undone.OwnLimit
	}
	if err := m.admit(ctx, r, others); err != nil {
		return err
	}
	m.Fence, err = m.chooseFence(req.Fence)
	return err
}

// admit refuses a new adoption that could not be carried through.
func (m *move) admit(ctx context.Context, r reader, others []Adoption) error {
	switch k := m.key; {
	case k.Counter == "":
		return noCounter(m.Table)
	case k.native.Increment < 0:
		return fmt.Errorf("%w: the sequence of %s counts down; give it a positive INCREMENT", allot.ErrInvalid, k.Column)
	case m.row.RetiredAt != 0:
		return fmt.Errorf("%w: tag %q is retired; name another with --tag, or bring it back with `allot tag retire --undo`", allot.ErrInvalid, m.Tag)
	case k.Nullable:
		return fmt.Errorf("%w: %s allows NULL, so an insert without an ID would pass once its default is gone; make it NOT NULL", allot.ErrUnsafe, k.Column)
	}
	if err := cmp.Or(m.tagIsFree(others), keycheck.Outgrown(m.row, m.key.narrowest)); err != nil {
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

// tagIsFree refuses to fence a tag that another table's unfinished move has fenced.
func (m *move) tagIsFree(others []Adoption) error {
	for _, other := range others {
		if strings.EqualFold(other.Tag, m.Tag) && other.Stage != Finished && !other.reversed() {
			return fmt.Errorf("%w: tag %q is bound to the fence of table %s; finish that adoption first, or give table %s another tag", allot.ErrUnsafe, m.Tag, other.Table, m.Table)
		}
	}
	return nil
}

func (m *move) read(ctx context.Context, r reader) (err error) {
	if m.key, err = readKey(ctx, r.Runner, m.Table, m.Column); err != nil {
		return err
	}
	return m.readRow(ctx, r)
}

func (m *move) readRow(ctx context.Context, r reader) error {
	rows, err := sqltx.SelectIfMigrated[counter.Row](ctx, r.Runner, m.d.SelectTagsIn(1, false), m.Tag)
	if m.row = counter.ByTag(rows)[m.Tag]; err != nil || m.row.Tag == "" || r.store == nil {
		return err
	}
	secured, err := keycheck.Current(ctx, r.store, m.Tag)
	if errors.Is(err, allot.ErrExhausted) {
		return nil // a jump that would pass the limit is left due, since finish may lift that limit
	}
	m.row = secured
	return err
}
