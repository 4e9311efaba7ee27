package doctor

import (
	"context"
	"fmt"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Site is one of several databases that should be regions of one system.
type Site struct {
	Name string // safe to print
	*sqltx.Runner
}

// A siteRange is the IDs and Snowflake workers that a site may issue.
type siteRange struct {
	name    string
	region  history.Region
	layout  string        // of its Snowflake IDs, if it has leased any
	highest []counter.Row // the tag with the highest counter, if there is one
}

func readRange(ctx context.Context, site Site) (s siteRange, err error) {
	s.name = site.Name
	err = site.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		report, err := history.Examine(ctx, tx, site.Dialect)
		if s.region = report.Region; err != nil {
			return err
		}
		return tx.Select(ctx, &s.highest, sqltext.HighestTag)
	})
	if err != nil {
		return s, fmt.Errorf("%s: %w", site.Name, err)
	}
	layouts, err := sqltx.SelectIfMigrated[string](ctx, site.Runner, selectLayout)
	if len(layouts) > 0 {
		s.layout = layouts[0]
	}
	return s, unlessDenied(err)
}

// Regions checks that no two of the sites can hand out the same ID.
func Regions(ctx context.Context, sites []Site) []Finding {
	var e exam
	e.run("regions", func() (string, error) {
		var earlier []siteRange
		for _, site := range sites {
			s, err := readRange(ctx, site)
			if err != nil {
				return "", err
			}
			if !s.region.IsSet() {
				e.add(Error, s.name, "it is not a region, so its IDs and Snowflake workers overlap those of every other database", "run `allot db region N --workers A-B` on it")
				continue
			}
			if len(s.highest) > 0 && s.highest[0].MaxID > s.region.Ceiling() {
				e.add(Error, s.name, fmt.Sprintf("tag %q has reached %d, past the IDs of region %d", s.highest[0].Tag, s.highest[0].MaxID, s.region.Number),
					"check that tag for duplicates, and use another in its place")
			}
			for _, other := range earlier {
				e.compare(other, s)
			}
			earlier = append(earlier, s)
		}
		return fmt.Sprintf("%d databases, each with IDs and Snowflake workers of its own", len(sites)), nil
	})
	return e.findings
}

func (e *exam) compare(a, b siteRange) {
	if a.region.Number == b.region.Number {
		e.add(Error, b.name, fmt.Sprintf("it is region %d, and so is %s", b.region.Number, a.name), "give one of them an unused, higher number with `allot db region`")
	}
	first, end := max(a.region.FirstWorker, b.region.FirstWorker), min(a.region.FirstWorker+a.region.Workers, b.region.FirstWorker+b.region.Workers)
	if first < end {
		e.add(Error, b.name, fmt.Sprintf("it shares the Snowflake workers %d-%d with %s", first, end-1, a.name), "give each a range of its own with `allot db region`")
	}
	if a.layout != "" && b.layout != "" && a.layout != b.layout {
		e.add(Error, b.name, fmt.Sprintf("its Snowflake layout is %s, and that of %s is %s, so their IDs can be equal", b.layout, a.name, a.layout),
			"keep the two kinds of ID in separate columns, or use one layout everywhere")
	}
}
