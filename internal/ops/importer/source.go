// Package importer takes over the tags of Leaf, tinyid or CosId. It only reads
// that system's table, and starts each tag beyond a fence that the system will
// not reach for a long time, so that the two can run side by side.
package importer

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
)

// A System is another ID generator that keeps its counters in a table.
type System string

// The systems that can be imported.
const (
	Leaf   System = "leaf"
	TinyID System = "tinyid"
	CosID  System = "cosid"
)

// A layout is what matters about a system's table.
type layout struct {
	table   string
	columns []string // as sqltext.selectCounters takes them
	unused  int64    // how far the counter stands above the last ID reserved
	grown   int64    // the size that its reservations can grow to from a smaller step
}

func (s System) layout() layout {
	switch s {
	case Leaf:
		// A segment is max_id-step up to max_id-1, and a busy server doubles its step up to a million.
		return layout{"leaf_alloc", []string{"biz_tag", "max_id", "step"}, 1, 1_000_000}
	case TinyID:
		return layout{"tiny_id_info", []string{"biz_type", "max_id", "step", "delta", "remainder"}, 0, 0}
	default:
		// The step is in the application's settings. By default a prefetch takes up to 10,000 steps of 100.
		return layout{"cosid", []string{"name", "last_max_id"}, 0, unknownStep}
	}
}

// Table returns the usual name of the system's table.
func (s System) Table() string { return s.layout().table }

// Columns returns the usual names of the columns that an import reads.
func (s System) Columns() []string { return s.layout().columns }

// requiredColumns counts the first of those, the name and the counter, which a
// table cannot lack.
const requiredColumns = 2

// unknownStep stands for the largest reservation of a system whose table has no step.
const unknownStep = 1_000_000

// A Source is a database that holds a system's table.
type Source struct {
	*sqltx.Runner
	Name string // where it is, without credentials; empty for Allot's own database
}

// A sourceCounter is what all the sources hold under one name.
type sourceCounter struct {
	last    int64 // the highest ID reserved
	step    int64
	largest int64  // the most that one reservation takes
	flaw    string // why its rows cannot be trusted

	delta      int64
	remainders map[int64]bool
}

// A sourceRow is read as text, since the columns may be unsigned or damaged.
type sourceRow struct {
	Name      sql.NullString `db:"name"`
	Counter   sql.NullString `db:"counter"`
	Step      sql.NullString `db:"step"`
	Delta     sql.NullInt64  `db:"delta"`
	Remainder sql.NullInt64  `db:"remainder"`
}

// readCounters reads a system's table in each source.
func readCounters(ctx context.Context, system System, from origin, sources []Source) (map[string]sourceCounter, error) {
	counters := map[string]sourceCounter{}
	for _, source := range sources {
		t, err := catalog.Find(ctx, source.Runner, from.table)
		if err != nil {
			return nil, err
		}
		if t.Name == "id_generator" && source.Name == "" {
			return nil, fmt.Errorf("%w: id_generator is Allot's own table, and a row that is shared with %s can repeat an ID; give %[2]s a table of its own", allot.ErrUnsafe, system)
		}
		var (
			columns []catalog.Column
			rows    []sourceRow
		)
		err = source.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
			all, err := catalog.Columns(ctx, tx, source.Dialect, t)
			if err != nil {
				return err
			}
			if columns, err = from.pick(system, t, all); err != nil {
				return err
			}
			if err := tx.Select(ctx, &rows, selectCounters(source.Dialect, t, columns)); err != nil {
				return fmt.Errorf("reading table %s: %w", t, err)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		hasStep := len(columns) > requiredColumns && columns[requiredColumns].Name != ""
		for _, row := range rows {
			name := unpad(row.Name.String, columns[0])
			counters[name] = counters[name].with(row, system, hasStep)
		}
	}
	return counters, nil
}

// with merges one more row into c.
func (c sourceCounter) with(row sourceRow, system System, hasStep bool) sourceCounter {
	l := system.layout()
	value, err := strconv.ParseInt(row.Counter.String, 10, 64)
	if err != nil || value < 0 {
		c.flaw = fmt.Sprintf("its %s, %q, is not a number from 0 to 2^63-1", l.columns[1], row.Counter.String)
	}
	step := int64(allocator.DefaultStep)
	if !hasStep {
		l.grown = unknownStep
	} else if step, err = strconv.ParseInt(row.Step.String, 10, 32); err != nil || step < 1 {
		c.flaw = fmt.Sprintf("its step is %q, so the counter may be below IDs that were issued; correct both there first", row.Step.String)
	}
	c.last, c.step = max(c.last, max(value, 0)-l.unused), max(c.step, step)
	c.largest = max(c.step, l.grown)

	if delta := row.Delta.Int64; row.Delta.Valid && delta != 1 {
		if delta < 1 || row.Remainder.Int64 < 0 || row.Remainder.Int64 >= delta || (c.delta != 0 && c.delta != delta) {
			c.flaw = fmt.Sprintf("its delta, %d, does not fit its remainder, %d, or the delta in another database; correct them there first", delta, row.Remainder.Int64)
		}
		if c.remainders == nil {
			c.remainders = map[int64]bool{}
		}
		c.delta, c.remainders[row.Remainder.Int64] = delta, true
	}
	return c
}
