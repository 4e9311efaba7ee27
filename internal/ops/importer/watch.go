package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// A Watch is the present state of one old table, for the tags that were imported from
// it.
type Watch struct {
	System System
	Gaps   []Gap
	Err    error // why the table could not be read
}

// A Gap says how close one counter of the old system has come to its fence.
type Gap struct {
	Record
	Found   bool  // the system still has the row
	Current int64 // the highest ID that it has reserved
}

// Look rereads the old tables that records were imported from, each table once.
// sources are the databases that the caller can connect to; a table that is in another
// gets a Watch with an error.
func Look(ctx context.Context, records []Record, sources []Source) []Watch {
	byTable := func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.System, b.System), cmp.Compare(a.Sources, b.Sources), cmp.Compare(a.Table, b.Table))
	}
	records = slices.SortedFunc(slices.Values(records), func(a, b Record) int { return cmp.Or(byTable(a, b), cmp.Compare(a.Tag, b.Tag)) })
	var (
		watches  []Watch
		counters map[string]sourceCounter
	)
	for i, record := range records {
		if i == 0 || byTable(records[i-1], record) != 0 {
			w := Watch{System: record.System}
			counters, w.Err = reread(ctx, record, sources)
			watches = append(watches, w)
		}
		c, found := counters[record.Name]
		w := &watches[len(watches)-1]
		w.Gaps = append(w.Gaps, Gap{Record: record, Found: found, Current: c.last})
	}
	return watches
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
