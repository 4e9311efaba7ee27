package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Record is a row of allot_imports.
type Record struct {
	System  System `db:"system_name"`
	Tag     string `db:"biz_tag"`
	Sources string `db:"sources"`      // each source's name, one a line
	Table   string `db:"source_table"` // with its renamed columns, one a line
	Name    string `db:"source_name"`
	Last    int64  `db:"source_id"` // the system's counter at the time
	Fence   int64  `db:"fence"`
	At      int64  `db:"imported_ms"`
}

func (r Record) sourceNames() []string { return strings.Split(r.Sources, "\n") }

func (r Record) tableName() string {
	name, _, _ := strings.Cut(strings.TrimSpace(r.Table), "\n")
	return name
}

// Records returns every import that has not been forgotten.
func Records(ctx context.Context, r *sqltx.Runner) ([]Record, error) {
	return sqltx.SelectIfMigrated[Record](ctx, r, selectImports)
}

// Forget deletes the records of imports from a system that has been shut down, so that
// doctor no longer checks it. With no tags in only, it forgets all of them. It returns
// the tags, whose counters stay as they are.
func Forget(ctx context.Context, r *sqltx.Runner, system System, only []string) (tags []string, err error) {
	records, err := Records(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		if record.System == system && (len(only) == 0 || slices.Contains(only, record.Tag)) {
			tags = append(tags, record.Tag)
		}
	}
	for _, tag := range only {
		if !slices.Contains(tags, tag) {
			return nil, fmt.Errorf("%w: no import of tag %q from %s is on record; see `allot doctor`", allot.ErrInvalid, tag, system)
		}
	}
	for batch := range slices.Chunk(tags, counter.BatchSize) {
		err := r.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
			_, err := tx.Exec(ctx, deleteImports(r.Dialect, len(batch)), sqltx.Args(batch, string(system))...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(tags)
	return tags, nil
}
