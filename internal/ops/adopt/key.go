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

// The values of counterColumn.Counter that need DDL of their own.
const (
	serial         = "serial"
	identityAlways = "always"
)

// A key is the present state of an ID column and of its native counter.
type key struct {
	catalog.Column
	counterColumn

	native    nativeCounter
	trigger   trigger
	highest   int64          // the highest ID in the table
	narrowest catalog.Column // the column itself, or one that refers to it
}

// A counterColumn is a row of [selectCounterColumns].
type counterColumn struct {
	ColumnName     string `db:"name"`
	Nullable       bool   `db:"nullable"`
	Counter        string `db:"counter"`  // "auto_increment", "serial", "identity", "always", or empty for none
	Obstacle       string `db:"obstacle"` // why no fence would hold, and the remedy; empty if one would
	SequenceSchema string `db:"sequence_schema"`
	SequenceName   string `db:"sequence_name"`
	CanOwnSequence bool   `db:"can_own_sequence"` // no column owns the sequence, and this one may
}

// A trigger says whether a MySQL or MariaDB table has the trigger that rejects inserts
// without an ID.
type trigger struct {
	Present bool `db:"has_trigger"`
	Visible bool `db:"sees_triggers"` // the user may see triggers, so Present can be trusted
}

// A nativeCounter is the state of an AUTO_INCREMENT or a sequence. For AUTO_INCREMENT,
// only Last is set.
type nativeCounter struct {
	Last      int64  `db:"last"`    // the last value that it may have given out
	Highest   int64  `db:"highest"` // its MAXVALUE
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

// readUserTable runs read in a transaction that is set up for reading an application's
// table.
func readUserTable(ctx context.Context, r *sqltx.Runner, t catalog.Table, read func(context.Context, *sqltx.Tx) error) error {
	err := r.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		if err := tx.ExecAll(ctx, setUpRead(r.Dialect)...); err != nil {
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
	err = readUserTable(ctx, r, t, func(ctx context.Context, tx *sqltx.Tx) error {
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
		// Read the table before the counter. In the other order, an insert between the two
		// reads would make the counter seem to be behind the table.
		if k.highest, err = k.HighestID(ctx, tx, d, math.MaxInt64); err != nil {
			return err
		}
		if k.native, err = k.readCounter(ctx, tx, d); err != nil {
			return err
		}
		if d.IsMySQL() {
			if err := tx.Get(ctx, &k.trigger, selectTrigger, t.Schema, t.Name, t.Schema); err != nil {
				return err
			}
		}
		k.narrowest, err = k.findNarrowest(ctx, tx, d)
		return err
	})
	return k, err
}

// pickKey finds the ID column among the columns of t, and checks that it can be
// adopted.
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
		return key{}, errNoCounter(t)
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

func errNoCounter(t catalog.Table) error {
	return fmt.Errorf("%w: table %s has no AUTO_INCREMENT, serial or identity column to move off; if nothing else makes its IDs, run `allot tag create --start` with an ID above its highest", allot.ErrInvalid, t)
}

// highestUpTo returns the table's highest ID up to a bound.
func (k key) highestUpTo(ctx context.Context, r *sqltx.Runner, bound int64) (id int64, err error) {
	err = readUserTable(ctx, r, k.Table, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		id, err = k.HighestID(ctx, tx, r.Dialect, bound)
		return err
	})
	return id, err
}

// awaitOpenInserts waits, on MySQL or MariaDB, for any open transaction that has
// inserted the table's highest ID up to a bound. A plain read would not see its row.
func (k key) awaitOpenInserts(ctx context.Context, r *sqltx.Runner, bound int64) error {
	return readUserTable(ctx, r, k.Table, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.ExecAll(ctx, k.SelectHighest(r.Dialect, bound)+" LOCK IN SHARE MODE")
	})
}

// readCounter reads the native counter. It is zero if the column has none.
func (k key) readCounter(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect) (c nativeCounter, err error) {
	switch {
	case k.SequenceName != "":
		err = tx.Get(ctx, &c, selectSequence(k.sequence()))
	case k.Counter != "" && d.IsMySQL():
		err = tx.Get(ctx, &c, selectAutoIncrement(k.Table))
	}
	return c, err
}

// findNarrowest returns the column that a rising ID outgrows first: the key itself, or
// a column that refers to it. Many schemas declare no foreign keys, so a column named
// order_id counts as referring to orders, unless it is too narrow for the IDs that
// orders already has.
func (k key) findNarrowest(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect) (catalog.Column, error) {
	declared, err := k.References(ctx, tx, d)
	if err != nil {
		return k.Column, err
	}
	// Try each way of making the name singular: person, orders, boxes, categories.
	table := strings.ToLower(k.Table.Name)
	var byName []catalog.Column
	err = tx.Select(ctx, &byName, selectColumnsNamed(d), k.Schema,
		table+"_id", strings.TrimSuffix(table, "s")+"_id", strings.TrimSuffix(table, "es")+"_id", strings.TrimSuffix(table, "ies")+"y_id")
	byName = slices.DeleteFunc(byName, func(c catalog.Column) bool { return c.Capacity() < k.highest })
	return catalog.Narrowest(k.Column, append(declared, byName...)...), err
}
