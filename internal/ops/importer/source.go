package importer

import (
	"context"
	"database/sql"
	"errors"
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

// A layout describes how a system keeps its counters.
type layout struct {
	table   string
	columns []string // in the order that selectCounters takes

	offset    int64 // how far the stored counter is above the last ID reserved
	maxGrowth int64 // the size that one reservation can grow to, however small the step
}

func (s System) layout() layout {
	switch s {
	case Leaf:
		// A segment runs from max_id-step to max_id-1. A busy server doubles its step up to a million.
		return layout{table: "leaf_alloc", columns: []string{"biz_tag", "max_id", "step"}, offset: 1, maxGrowth: 1_000_000}
	case TinyID:
		return layout{table: "tiny_id_info", columns: []string{"biz_type", "max_id", "step", "delta", "remainder"}}
	default:
		// CosId's step is in the application's settings. By default, one prefetch
		// takes up to 10,000 steps of 100.
		return layout{table: "cosid", columns: []string{"name", "last_max_id"}, maxGrowth: unknownStep}
	}
}

// Table returns the usual name of the system's table.
func (s System) Table() string { return s.layout().table }

// Columns returns the usual names of the columns that an import reads.
func (s System) Columns() []string { return s.layout().columns }

// requiredColumns is how many of [System.Columns] a table must have: the first two,
// which are the name and the counter.
const requiredColumns = 2

// unknownStep is taken as the largest reservation if the table has no step.
const unknownStep = 1_000_000

// A Source is a database that holds a system's table.
type Source struct {
	*sqltx.Runner
	Name string // where it is, without credentials; empty for Allot's own database
}

// isOwnCounterTable reports whether t is the id_generator of Allot's own database.
// Before the migrations it has none of Allot's columns, but they will take it over.
func (s Source) isOwnCounterTable(ctx context.Context, t catalog.Table) (bool, error) {
	if s.Name != "" || t.Name != "id_generator" {
		return false, nil
	}
	own, err := catalog.Find(ctx, s.Runner, t.Name)
	if errors.Is(err, catalog.ErrNoTable) {
		return false, nil // t is in a schema that is not on the search path
	}
	return own == t, err
}

// A sourceCounter is one counter of the old system. If several databases have a row
// with its name, it covers them all.
type sourceCounter struct {
	last    int64 // the highest ID reserved
	step    int64
	largest int64  // the most that one reservation takes
	damage  string // why its rows cannot be trusted; empty if they can

	// tinyid can split a counter over several databases. With a delta of 2, one issues the
	// IDs with remainder 0, and another those with remainder 1.
	delta      int64
	remainders map[int64]bool // those that the sources have
}

// A sourceRow is a row of the old system's table. The counter and the step are read as
// text, so that one unsigned or damaged value does not fail the whole import.
type sourceRow struct {
	Name      sql.NullString `db:"name"`
	Counter   sql.NullString `db:"counter"`
	Step      sql.NullString `db:"step"`
	Delta     sql.NullInt64  `db:"delta"`
	Remainder sql.NullInt64  `db:"remainder"`
}

// readCounters reads the old system's table in each source, and returns its counters
// by name.
func readCounters(ctx context.Context, system System, spec tableSpec, sources []Source) (map[string]sourceCounter, error) {
	counters := map[string]sourceCounter{}
	for _, source := range sources {
		rows, columns, err := source.readRows(ctx, system, spec)
		if err != nil {
			return nil, err
		}
		hasStep := len(columns) > requiredColumns && columns[requiredColumns].Name != ""
		for _, row := range rows {
			name := trimPadding(row.Name.String, columns[0])
			counters[name] = counters[name].merge(row, system, hasStep)
		}
	}
	return counters, nil
}

// readRows reads the old system's table. It also returns the columns that it read,
// as [tableSpec.pick] does.
func (s Source) readRows(ctx context.Context, system System, spec tableSpec) (rows []sourceRow, columns []catalog.Column, err error) {
	t, err := catalog.Find(ctx, s.Runner, spec.table)
	if err != nil {
		return nil, nil, err
	}
	willBeAllots, err := s.isOwnCounterTable(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	err = s.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		all, err := catalog.Columns(ctx, tx, s.Dialect, t)
		if err != nil {
			return err
		}
		// Leaf stores the next free ID, and Allot the last one reserved, so the two must
		// not share a row. Nor does max_id alone show a jump that is due. Only a table
		// that Allot uses has this column, by whatever address it was reached.
		if willBeAllots || len(catalog.Named(all, "advanced_past")) > 0 {
			return fmt.Errorf("%w: %s is Allot's own table, and a row that is shared with %s can repeat an ID; give %[3]s a table of its own", allot.ErrUnsafe, t, system)
		}
		if columns, err = spec.pick(system, t, all); err != nil {
			return err
		}
		if err := tx.Select(ctx, &rows, selectCounters(s.Dialect, t, columns)); err != nil {
			return fmt.Errorf("reading table %s: %w", t, err)
		}
		return nil
	})
	return rows, columns, err
}

// merge returns c with one more row taken into account.
func (c sourceCounter) merge(row sourceRow, system System, hasStep bool) sourceCounter {
	l := system.layout()
	value, err := strconv.ParseInt(row.Counter.String, 10, 64)
	if err != nil || value < 0 {
		c.damage = fmt.Sprintf("its %s, %q, is not a number from 0 to 2^63-1", l.columns[1], row.Counter.String)
	}
	step := int64(allocator.DefaultStep)
	if !hasStep {
		l.maxGrowth = unknownStep
	} else if step, err = strconv.ParseInt(row.Step.String, 10, 32); err != nil || step < 1 {
		c.damage = fmt.Sprintf("its step is %q, so the counter may be below IDs that were issued; correct both there first", row.Step.String)
	}
	c.last, c.step = max(c.last, max(value, 0)-l.offset), max(c.step, step)
	c.largest = max(c.step, l.maxGrowth)

	if delta := row.Delta.Int64; row.Delta.Valid && delta != 1 {
		if delta < 1 || row.Remainder.Int64 < 0 || row.Remainder.Int64 >= delta || (c.delta != 0 && c.delta != delta) {
			c.damage = fmt.Sprintf("its delta, %d, does not fit its remainder, %d, or the delta in another database; correct them there first", delta, row.Remainder.Int64)
		}
		if c.remainders == nil {
			c.remainders = map[int64]bool{}
		}
		c.delta, c.remainders[row.Remainder.Int64] = delta, true
	}
	return c
}
