package adopt

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
	"github.com/allot/allot/sqlgen"
)

// The kinds of native counter that need their own statements.
const (
	serial         = "serial"
	identityAlways = "always"
)

// A Column holds a table's IDs: it is the key, or a child's reference to it.
type Column struct {
	catalog.Table
	Name string `db:"name"`
	Type string `db:"type"`
}

func (c Column) String() string { return c.Table.String() + "." + catalog.Table{Name: c.Name}.String() }

var integerType = regexp.MustCompile(`^(tiny|small|medium|big|)int(?:eger)?\b`)

// Highest returns the largest ID that fits, or 0 if the type is not an integer.
func (c Column) Highest() int64 {
	m := integerType.FindStringSubmatch(c.Type)
	if m == nil {
		return 0
	}
	bits := map[string]int{"tiny": 7, "small": 15, "medium": 23, "": 31, "big": 63}[m[1]]
	if strings.Contains(c.Type, "unsigned") {
		bits = min(bits+1, 63)
	}
	return math.MaxInt64 >> (63 - bits)
}

// A key is an ID column and its native counter, as they are now.
type key struct {
	Column
	Nullable       bool   `db:"nullable"`
	Indexed        bool   `db:"indexed"`
	Counter        string `db:"counter"` // empty if it has none
	Obstacle       string `db:"obstacle"`
	SequenceSchema string `db:"sequence_schema"`
	SequenceName   string `db:"sequence_name"`

	native    nativeCounter
	guard     guard
	highest   int64  // the highest ID in the table
	narrowest Column // itself or a child
}

// A guard is the trigger that rejects inserts without an ID.
type guard struct {
	Present bool `db:"guarded"`
	Visible bool `db:"sees_guard"`
}

// A nativeCounter is an AUTO_INCREMENT value or a sequence. Only a sequence has more
// than Last.
type nativeCounter struct {
	Last      int64 `db:"last"`
	Highest   int64 `db:"highest"`
	Increment int64 `db:"increment"`
	Cache     int64 `db:"cache"`
	Cycles    bool  `db:"cycles"`
}

func (k key) sequence() catalog.Table {
	return catalog.Table{Schema: k.SequenceSchema, Name: k.SequenceName}
}

// examine runs reads of an application's table.
func examine(ctx context.Context, r *sqltx.Runner, t catalog.Table, read func(context.Context, *sqltx.Tx) error) error {
	err := r.DoForeign(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		if err := tx.ExecAll(ctx, readExactly(r.Dialect)...); err != nil {
			return err
		}
		return read(ctx, tx)
	})
	if r.Dialect.Classify(err) == sqlgen.Denied {
		return fmt.Errorf("reading table %s: %w; the user needs SELECT on all of its rows, and on its sequence if it has one", t, err)
	}
	return err
}

// readKey describes a column of t. With no name, it takes the one that has a
// native counter.
func readKey(ctx context.Context, r *sqltx.Runner, t catalog.Table, name string) (k key, err error) {
	d := r.Dialect
	err = examine(ctx, r, t, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		var columns []key
		if err := tx.Select(ctx, &columns, selectColumns(d), t.Schema, t.Name, t.Schema, t.Name, t.Schema, t.Name); err != nil {
			return err
		}
		if k, err = pickKey(t, columns, name); err != nil {
			return err
		}
		if k.highest, err = k.highestUpTo(ctx, tx, d, math.MaxInt64, false); err != nil {
			return err
		}
		if k.native, err = k.readCounter(ctx, tx, d); err != nil {
			return err
		}
		if d.IsMySQL() {
			if err := tx.Get(ctx, &k.guard, selectGuard, t.Schema, t.Name, t.Schema); err != nil {
				return err
			}
		}
		k.narrowest, err = k.findNarrowest(ctx, tx, d)
		return err
	})
	return k, err
}

func pickKey(t catalog.Table, columns []key, name string) (key, error) {
	if len(columns) == 0 {
		return key{}, fmt.Errorf("%w: %w: %s", allot.ErrInvalid, catalog.ErrNoTable, t)
	}
	if i := slices.IndexFunc(columns, func(k key) bool { return k.Name == name }); i >= 0 {
		columns = columns[i : i+1]
	}
	columns = slices.DeleteFunc(columns, func(k key) bool {
		if name == "" {
			return k.Counter == ""
		}
		return !strings.EqualFold(k.Name, name)
	})
	switch {
	case len(columns) == 0 && name != "":
		return key{}, fmt.Errorf("%w: table %s has no column %q", allot.ErrInvalid, t, name)
	case len(columns) == 0:
		return key{}, noCounter(t)
	case len(columns) > 1:
		return key{}, fmt.Errorf("%w: table %s has more than one such column (%q, %q); name one exactly with --column", allot.ErrInvalid, t, columns[0].Name, columns[1].Name)
	}
	k := columns[0]
	k.Table = t
	switch {
	case k.Highest() == 0:
		return k, fmt.Errorf("%w: %s is of type %s; only an integer column can be adopted", allot.ErrInvalid, k.Column, k.Type)
	case !k.Indexed:
		return k, fmt.Errorf("%w: %s is not the first column of an index, so finding its highest ID would scan the table; add such an index", allot.ErrInvalid, k.Column)
	case k.Obstacle != "" && k.Counter != "":
		return k, fmt.Errorf("%w: table %s %s", allot.ErrUnsafe, t, k.Obstacle)
	}
	return k, nil
}

func noCounter(t catalog.Table) error {
	return fmt.Errorf("%w: table %s has no AUTO_INCREMENT, serial or identity column to move off; if nothing else makes its IDs, run `allot tag create --start` with an ID above its highest", allot.ErrInvalid, t)
}

func (k key) highestUpTo(ctx context.Context, tx *sqltx.Tx, d sqlgen.Dialect, bound int64, lock bool) (id int64, err error) {
	if err = tx.Get(ctx, &id, selectHighest(d, k.Table, k.Name, bound, lock)); errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return max(id, 0), err
}

// below returns the highest ID under a fence.
func (k key) below(ctx context.Context, r *sqltx.Runner, fence int64, lock bool) (id int64, err error) {
	err = examine(ctx, r, k.Table, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		id, err = k.highestUpTo(ctx, tx, r.Dialect, fence-1, lock)
		return err
	})
	return id, err
}

func (k key) readCounter(ctx context.Context, tx *sqltx.Tx, d sqlgen.Dialect) (c nativeCounter, err error) {
	switch {
	case k.Counter == "":
	case d.IsMySQL():
		err = tx.Get(ctx, &c, selectAutoIncrement, k.Schema, k.Table.Name)
	default:
		err = tx.Get(ctx, &c, selectSequence(k.sequence()))
	}
	return c, err
}

// findNarrowest returns the column that an ID outgrows first. Many schemas
// declare no foreign keys, so order_id counts as a child of orders, unless it is
// too narrow for the IDs that the table already has.
func (k key) findNarrowest(ctx context.Context, tx *sqltx.Tx, d sqlgen.Dialect) (Column, error) {
	table := strings.ToLower(k.Table.Name)
	args := []any{k.Schema, table + "_id", strings.TrimSuffix(table, "s") + "_id", strings.TrimSuffix(table, "es") + "_id", strings.TrimSuffix(table, "ies") + "y_id"}
	if d == sqlgen.Postgres {
		args = append([]any{k.Schema, k.Table.Name, k.Name}, args...)
	}
	var children []struct {
		Column
		Declared bool `db:"declared"`
	}
	err := tx.Select(ctx, &children, selectChildren(d), args...)
	narrowest := k.Column
	for _, c := range children {
		if fits := c.Highest(); fits > 0 && fits < narrowest.Highest() && (c.Declared || fits >= k.highest) {
			narrowest = c.Column
		}
	}
	return narrowest, err
}
