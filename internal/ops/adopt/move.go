// Package adopt moves a live table off its native counter while old and new
// writers both insert.
//
// A fence splits the IDs that are left between them. In the MySQL family an
// explicit ID pulls AUTO_INCREMENT up behind it, so the native counter goes above
// the fence and Allot stays below. A PostgreSQL sequence can be capped, so there
// it stays below and Allot goes above.
//
// The fence is recorded before it is raised, and each step looks at the database
// to see what is left to do, so any step can be run again.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
	"github.com/allot/allot/sqlgen"
)

// The stages of an adoption.
const (
	Planned  = "planned"  // the fence is chosen, but the tag is not ready
	Begun    = "begun"    // both kinds of writer may run
	Sealed   = "sealed"   // inserts without an ID fail
	Finished = "finished" // and the tag is past every native ID
)

const (
	// usualRoom is the least that the default fence leaves below it, if the columns
	// allow. It is wide enough for many jumps after a failover.
	usualRoom = 100_000_000
	minRoom   = 100
)

// A Request names a table. The other fields have defaults.
type Request struct {
	Table  string
	Column string // default: the one with a native counter
	Tag    string // default: the table's name
	Fence  int64
}

// A move is an adoption with all that its next step depends on.
type move struct {
	Adoption
	stored Adoption // zero until it is recorded
	d      sqlgen.Dialect
	key    key
	row    counter.Row // zero until the tag exists
}

// load reads where a table's adoption stands, or works out a new one.
func load(ctx context.Context, r *sqltx.Runner, req Request) (m move, err error) {
	m.d = r.Dialect
	if m.d == sqlgen.SQLite {
		return m, fmt.Errorf("%w: SQLite has no fence to put between two kinds of writer; stop the application, run `allot tag create TAG --start N` with N above the table's highest ID, and start the new code", allot.ErrInvalid)
	}
	table, err := catalog.Find(ctx, r, req.Table)
	if err != nil {
		return m, err
	}
	all, err := Records(ctx, r)
	if err != nil {
		return m, err
	}
	for _, a := range all {
		if a.Table == table {
			m.stored = a
		}
	}
	if m.recorded() {
		switch a := m.stored; {
		case cmp.Or(req.Tag, a.Tag) != a.Tag, !strings.EqualFold(cmp.Or(req.Column, a.Column), a.Column):
			return m, fmt.Errorf("%w: table %s is being adopted with column %q and tag %q; leave out --column and --tag", allot.ErrInvalid, table, a.Column, a.Tag)
		case cmp.Or(req.Fence, a.Fence) != a.Fence && a.Stage != Planned:
			return m, fmt.Errorf("%w: the fence of table %s stands at %d with IDs on both sides, and cannot move; leave out --fence", allot.ErrUnsafe, table, a.Fence)
		}
	}
	m.Adoption = cmp.Or(m.stored, Adoption{Table: table, Column: req.Column, Tag: cmp.Or(req.Tag, table.Name), Stage: Planned})
	if err := counter.CheckTag(m.Tag); err != nil {
		return m, fmt.Errorf("%w, or name another with --tag", err)
	}
	if err := m.read(ctx, r); err != nil {
		return m, err
	}
	if !m.recorded() {
		m.Column, m.OwnLimit = m.key.Name, m.row.Limit
		if err := m.admit(ctx, r, all); err != nil {
			return m, err
		}
	}
	if !m.recorded() || cmp.Or(req.Fence, m.Fence) != m.Fence {
		m.Native = m.taken()
		m.Fence, err = m.chooseFence(req.Fence)
	}
	return m, err
}

// Records returns every adoption.
func Records(ctx context.Context, r *sqltx.Runner) ([]Adoption, error) {
	return sqltx.SelectIfMigrated[Adoption](ctx, r, selectAdoptions)
}

func (m *move) recorded() bool { return m.stored.Stage != "" }

func (m *move) read(ctx context.Context, r *sqltx.Runner) (err error) {
	if m.key, err = readKey(ctx, r, m.Table, m.Column); err != nil {
		return err
	}
	return m.readRow(ctx, r)
}

func (m *move) readRow(ctx context.Context, r *sqltx.Runner) error {
	rows, err := sqltx.SelectIfMigrated[counter.Row](ctx, r, m.d.SelectTagsIn(1, false), m.Tag)
	m.row = counter.ByTag(rows)[m.Tag]
	return err
}

// admit refuses a new adoption that could not be carried through.
func (m *move) admit(ctx context.Context, r *sqltx.Runner, others []Adoption) error {
	switch k := m.key; {
	case k.Counter == "":
		return noCounter(m.Table)
	case k.native.Increment < 0:
		return fmt.Errorf("%w: the sequence of %s counts down; give it a positive INCREMENT", allot.ErrInvalid, k.Column)
	case k.Nullable:
		return fmt.Errorf("%w: %s allows NULL, so an insert without an ID would pass once its default is gone; make it NOT NULL", allot.ErrUnsafe, k.Column)
	}
	for _, other := range others {
		if other.Tag == m.Tag && other.Stage != Finished {
			return fmt.Errorf("%w: tag %q is bound to the fence of table %s; finish that adoption first, or name another tag with --tag", allot.ErrUnsafe, m.Tag, other.Table)
		}
	}
	similar, err := sqltx.SelectIfMigrated[string](ctx, r, m.d.SimilarTags(1), m.Tag)
	if len(similar) > 0 && m.row.Tag == "" {
		return fmt.Errorf("%w: %q differs from tag %q only by case; name that one or another with --tag", allot.ErrTagExists, m.Tag, similar[0])
	}
	return err
}

// taken returns the highest ID that the table or its counter has seen. The
// counter also knows of rows that were deleted.
func (m *move) taken() int64 { return max(m.key.highest, m.key.native.Last) }

// capacity returns the highest ID that both the columns and the tag's own limit allow.
func (m *move) capacity() int64 {
	return min(m.key.narrowest.Highest(), counter.Settings{Limit: m.OwnLimit}.Highest())
}

// limit returns the tag's limit once nothing fences it.
func (m *move) limit() int64 { return m.capacity() % math.MaxInt64 }

// chooseFence checks the fence that was asked for, or picks one. What is left
// below the fence is lost at the end, so it takes at most a quarter of the room.
func (m *move) chooseFence(asked int64) (int64, error) {
	from, to := m.taken(), m.capacity()
	if m.d.IsMySQL() {
		from = max(from, m.row.MaxID)
	}
	top := min(to-minRoom, cmp.Or(m.key.native.Highest, to))
	room := min((to-from)/4, max(from, usualRoom), top-from)
	if asked == 0 && room >= 2*minRoom {
		unit := int64(1)
		for unit*100 <= room {
			unit *= 10
		}
		return (from + room) / unit * unit, nil
	}
	switch {
	case asked == 0 || top-from < minRoom:
		return 0, fmt.Errorf("%w: the IDs of table %s have reached %d, which leaves too few up to %d for two kinds of writer; widen %s (%s), or lift the limit of the tag or the sequence",
			allot.ErrExhausted, m.Table, from, min(to, cmp.Or(m.key.native.Highest, to)), m.key.narrowest, m.key.narrowest.Type)
	case asked-from < minRoom || asked > top:
		return 0, fmt.Errorf("%w: a fence at %d leaves one side of table %s no room; give one from %d to %d", allot.ErrInvalid, asked, m.Table, from+minRoom, top)
	}
	return asked, nil
}

// sealed reports whether an insert without an ID fails. MySQL hides a trigger
// from a user who may not create one, so there the DBA's record counts too.
func (m *move) sealed() bool {
	return m.key.Counter == "" || m.key.guard.Present || m.d.IsMySQL() && !m.key.guard.Visible && (m.Stage == Sealed || m.Stage == Finished)
}

// fencing returns the DDL that is still needed to keep the native counter on its side.
func (m *move) fencing() (ddl []string) {
	k := m.key
	switch {
	case m.sealed():
	case m.d.IsMySQL():
		// Run again later, it would lower the counter over rows that were deleted.
		if k.native.Last < m.Fence-1 {
			ddl = append(ddl, raiseAutoIncrement(m.Table, m.Fence))
		}
	default:
		// The table comes first, as in a writer's own order of locks.
		if k.Counter == identityAlways {
			ddl = append(ddl, allowExplicitIDs(m.Table, m.Column))
		}
		if k.native.Highest != m.Fence || k.native.Cycles || k.native.Cache > 1 {
			ddl = append(ddl, capSequence(k.sequence(), m.Fence))
		}
	}
	return ddl
}

// sealing returns the statements that are still needed to shut old writers out.
func (m *move) sealing() []string {
	switch {
	case m.sealed():
		return nil
	case m.d.IsMySQL():
		return []string{requireID(m.Table, m.Column), updateAdoption(m.d, m.at(Begun), m.at(Sealed))}
	case m.key.Counter == serial:
		return []string{dropDefault(m.Table, m.Column)}
	}
	return []string{dropIdentity(m.Table, m.Column)}
}

// recording returns the statements that bring the stored record up to date.
func (m *move) recording() []string {
	switch {
	case !m.recorded():
		return []string{insertAdoption(m.d, m.Adoption)}
	case m.stored != m.Adoption:
		return []string{updateAdoption(m.d, m.stored, m.Adoption)}
	}
	return nil
}

func (m *move) at(stage string) Adoption {
	a := m.Adoption
	a.Stage = stage
	return a
}

// opening returns the ID that the tag must start past, and its limit while both
// kinds of writer run. below is the table's highest ID under the fence.
func (m *move) opening(below int64) (past, limit int64) {
	if !m.d.IsMySQL() {
		// A client that takes a block from each nextval may use all of the last one.
		return max(m.Fence+min(max(m.key.native.Increment, 1)-1, math.MaxInt64-m.Fence), m.key.highest), m.limit()
	}
	// The margin covers rows that were inserted and deleted while the fence went up.
	past = max(below, m.Native)
	return past + min((m.Fence-past)/100, 10_000), m.Fence - 1
}

// settings returns a tag's settings, or those of a new one, under another limit.
func settings(row counter.Row, past, limit int64) counter.Settings {
	s := row.Settings
	s.Limit = limit
	if row.Tag == "" {
		s.Step = max(min(allocator.DefaultStep, (s.Highest()-past)/1000), 1)
	}
	return s
}
