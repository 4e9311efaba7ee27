package adopt

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
)

// The kinds of native counter that need their own statements.
const (
	serial         = "serial"
	identityAlways = "always"
)

// A key is an ID column and its native counter, as they are now.
type key struct {
	catalog.Column
	counterColumn

	native    nativeCounter
	guard     guard
	highest   int64          // the highest ID in the table
	narrowest catalog.Column // itself, or a column that refers to it
}

// A counterColumn is a row of [selectCounterColumns].
type counterColumn struct {
	ColumnName     string `db:"name"`
	Nullable       bool   `db:"nullable"`
	Counter        string `db:"counter"` // its kind; empty if it has none
	Obstacle       string `db:"obstacle"`
	SequenceSchema string `db:"sequence_schema"`
	SequenceName   string `db:"sequence_name"`
	CanOwnSequence bool   `db:"can_own_sequence"`
}

// A guard is the trigger that rejects inserts without an ID.
type guard struct {
	Present bool `db:"guarded"`
	Visible bool `db:"sees_guard"`
}

// A nativeCounter is an AUTO_INCREMENT value or a sequence. Only a sequence has more
// than Last.
type nativeCounter struct {
	Last      int64  `db:"last"`
	Highest   int64  `db:"highest"`
	Increment int64  `db:"increment"`
	Cache     int64  `db:"cache"`
	Cycles    bool   `db:"cycles"`
	Type      string `db:"type"`
}

// capacity returns the highest value that the counter could give without its MAXVALUE.
func (c nativeCounter) capacity() int64 {
	if c.Type == "" {
		return math.MaxInt64
	}
	return catalog.Column{Type: c.Type}.Capacity()
}

func (k key) sequence() catalog.Table {
	return catalog.Table{Schema: k.SequenceSchema, Name: k.SequenceName}
}

// examine runs reads of an application's table.
func examine(ctx context.Context, r *sqltx.Runner, t catalog.Table, read func(context.Context, *sqltx.Tx) error) error {
	err := r.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		if err := tx.ExecAll(ctx, readExactly(r.Dialect)...); err != nil {
			return err
		}
		return read(ctx, tx)
	})
	if sqlerr.Classify(r.Dialect, err) == sqlerr.Denied {
		return fmt.Errorf("reading table %s: %w; the user needs SELECT on all of its rows, and on its sequence if it has one", t, err)
	}
	return err
}

// readKey describes a column of t. With no name, it takes the one that has a
// native counter.
func readKey(ctx context.Context, r *sqltx.Runner, t catalog.Table, name string) (k key, err error) {
	d := r.Dialect
	err = examine(ctx, r, t, func(ctx context.Context, tx *sqltx.Tx) error {
		columns, err := catalog.Columns(ctx, tx, d, t)
		if err != nil {
			return err
		}
		var counters []counterColumn
		if err := tx.Select(ctx, &counters, selectCounterColumns(d), t.Schema, t.Name, t.Schema, t.Name); err != nil {
			return err
		}
		if k, err = pickKey(t, columns, counters, name); err != nil {
			return err
		}
		// The counter is read second, so that it covers every ID that it put in the table.
		if k.highest, err = k.HighestID(ctx, tx, d, math.MaxInt64); err != nil {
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

func pickKey(t catalog.Table, columns []catalog.Column, counters []counterColumn, name string) (key, error) {
	if len(columns) == 0 {
		return key{}, fmt.Errorf("%w: %w: %s", allot.ErrInvalid, catalog.ErrNoTable, t)
	}
	counterOf := map[string]counterColumn{}
	for _, c := range counters {
		counterOf[c.ColumnName] = c
	}
	if name == "" {
		columns = slices.DeleteFunc(columns, func(c catalog.Column) bool { return counterOf[c.Name].Counter == "" })
	} else {
		columns = catalog.Named(columns, name)
	}
	switch {
	case len(columns) == 0 && name != "":
		return key{}, fmt.Errorf("%w: table %s has no column %q", allot.ErrInvalid, t, name)
	case len(columns) == 0:
		return key{}, noCounter(t)
	case len(columns) > 1:
		return key{}, fmt.Errorf("%w: table %s has more than one such column (%q, %q); name one exactly with --column", allot.ErrInvalid, t, columns[0].Name, columns[1].Name)
	}
	k := key{Column: columns[0], counterColumn: counterOf[columns[0].Name]}
	switch {
	case k.Capacity() == 0:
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

// highestUpTo returns the table's highest ID up to a bound. With uncommitted, the
// MySQL family first waits for the rows that open transactions have put there.
func (k key) highestUpTo(ctx context.Context, r *sqltx.Runner, bound int64, uncommitted bool) (id int64, err error) {
	d := r.Dialect
	err = examine(ctx, r, k.Table, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		if uncommitted && d.IsMySQL() {
			if err := tx.ExecAll(ctx, k.SelectHighest(d, bound)+" LOCK IN SHARE MODE"); err != nil {
				return err
			}
		}
		id, err = k.HighestID(ctx, tx, d, bound)
		return err
	})
	return id, err
}

func (k key) readCounter(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect) (c nativeCounter, err error) {
	switch {
	case k.SequenceName != "":
		err = tx.Get(ctx, &c, selectSequence(k.sequence()))
	case k.Counter != "" && d.IsMySQL():
		err = tx.Get(ctx, &c, selectAutoIncrement(k.Table))
	}
	return c, err
}

// findNarrowest returns the column that an ID outgrows first. Many schemas
// declare no foreign keys, so order_id counts as a reference to orders, unless it
// is too narrow for the IDs that the table already has.
func (k key) findNarrowest(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect) (catalog.Column, error) {
	declared, err := k.References(ctx, tx, d)
	if err != nil {
		return k.Column, err
	}
	table := strings.ToLower(k.Table.Name)
	var namesakes []catalog.Column
	err = tx.Select(ctx, &namesakes, selectNamesakes(d), k.Schema,
		table+"_id", strings.TrimSuffix(table, "s")+"_id", strings.TrimSuffix(table, "es")+"_id", strings.TrimSuffix(table, "ies")+"y_id")
	namesakes = slices.DeleteFunc(namesakes, func(c catalog.Column) bool { return c.Capacity() < k.highest })
	return catalog.Narrowest(k.Column, append(declared, namesakes...)...), err
}
