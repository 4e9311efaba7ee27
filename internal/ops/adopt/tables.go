package adopt

import (
	"context"
	"errors"
	"regexp"

	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
)

var (
	allotTable = regexp.MustCompile(`^(id_generator|allot_\w+)$`)

	// toolTable matches the tables of migration tools and of other ID generators. Those
	// tools insert without an ID, so they would stop working after finish.
	toolTable = regexp.MustCompile(`(?i)^((\w+_)?migrations?(_locks?)?|goose_db_version|ent_types|leaf_alloc|tiny_id_info)$`)
)

// Candidates returns the tables in the connection's schema that have a native counter.
// Those that seem to belong to a tool are returned apart, and Allot's own are left
// out.
func Candidates(ctx context.Context, r *sqltx.Runner) (tables, tools []catalog.Table, err error) {
	if err := refuseSQLite(r.Dialect); err != nil {
		return nil, nil, err
	}
	var all []catalog.Table
	err = r.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Select(ctx, &all, selectTablesWithCounter(r.Dialect))
	})
	for _, t := range all {
		switch {
		case allotTable.MatchString(t.Name):
		case toolTable.MatchString(t.Name):
			tools = append(tools, t)
		default:
			tables = append(tables, t)
		}
	}
	return tables, tools, err
}

// Adopted returns the tables whose adoption has started and has not been undone.
// Those that have been dropped since, or that the user cannot see, are in gone.
func Adopted(ctx context.Context, r *sqltx.Runner) (tables, gone []catalog.Table, err error) {
	records, err := Records(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	for _, record := range records {
		if record.Stage == Undone {
			continue
		}
		switch _, err := catalog.Find(ctx, r, record.Quoted()); {
		case errors.Is(err, catalog.ErrNoTable):
			gone = append(gone, record.Table)
		case err != nil:
			return nil, nil, err
		default:
			tables = append(tables, record.Table)
		}
	}
	return tables, gone, nil
}
