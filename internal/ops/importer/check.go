package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// A TableCheck is the present state of one old table, for the tags that were imported from
// it.
type TableCheck struct {
	System   System
	Counters []CounterCheck
	Err      error // why the table could not be read
}

// A CounterCheck says how close one counter of the old system has come to its fence.
type CounterCheck struct {
	Record
	Found   bool  // the system still has the row
	Current int64 // the highest ID that it has reserved
}

// CheckSources rereads the old tables that records were imported from, each table once.
// sources are the databases that the caller can connect to; a table that is in another
// gets a TableCheck with an error.
func CheckSources(ctx context.Context, records []Record, sources []Source) []TableCheck {
	byTable := func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.System, b.System), cmp.Compare(a.Sources, b.Sources), cmp.Compare(a.Table, b.Table))
	}
	records = slices.SortedFunc(slices.Values(records), func(a, b Record) int { return cmp.Or(byTable(a, b), cmp.Compare(a.Tag, b.Tag)) })
	var (
		checks   []TableCheck
		counters map[string]sourceCounter
	)
	for i, record := range records {
		if i == 0 || byTable(records[i-1], record) != 0 {
			check := TableCheck{System: record.System}
			counters, check.Err = reread(ctx, record, sources)
			checks = append(checks, check)
		}
		c, found := counters[record.Name]
		check := &checks[len(checks)-1]
		check.Counters = append(check.Counters, CounterCheck{Record: record, Found: found, Current: c.last})
	}
	return checks
}

// reread reads the table that record was imported from.
func reread(ctx context.Context, record Record, available []Source) (map[string]sourceCounter, error) {
	var sources []Source
	for _, name := range record.sourceNames() {
		i := slices.IndexFunc(available, func(s Source) bool { return s.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("its table is in %s, for which Allot keeps no password", name)
		}
		sources = append(sources, available[i])
	}
	spec, err := parseTableSpec(record.System, record.Table)
	if err != nil {
		return nil, err
	}
	return readCounters(ctx, record.System, spec, sources)
}
