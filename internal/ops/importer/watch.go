package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// A Watch is the tags that came from one table, and where its counters are now.
type Watch struct {
	System System
	Gaps   []Gap
	Err    error // why the table could not be read
}

// A Gap is the room between an old system's counter and Allot's IDs.
type Gap struct {
	Record
	Found   bool  // the system still has the row
	Current int64 // the highest ID that it has reserved
}

// Look reads the tables that records came from, each once. sources holds the
// databases at hand.
func Look(ctx context.Context, records []Record, sources []Source) []Watch {
	origin := func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.System, b.System), cmp.Compare(a.Sources, b.Sources), cmp.Compare(a.Table, b.Table))
	}
	records = slices.SortedFunc(slices.Values(records), func(a, b Record) int { return cmp.Or(origin(a, b), cmp.Compare(a.Tag, b.Tag)) })
	var (
		watches  []Watch
		counters map[string]sourceCounter
	)
	for i, record := range records {
		if i == 0 || origin(records[i-1], record) != 0 {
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

func reread(ctx context.Context, record Record, atHand []Source) (map[string]sourceCounter, error) {
	var sources []Source
	for name := range strings.SplitSeq(record.Sources, "\n") {
		i := slices.IndexFunc(atHand, func(s Source) bool { return s.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("its table is in %s, for which Allot keeps no password", name)
		}
		sources = append(sources, atHand[i])
	}
	from, err := parseOrigin(record.System, record.Table)
	if err != nil {
		return nil, err
	}
	return readCounters(ctx, record.System, from, sources)
}
