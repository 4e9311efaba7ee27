package migrations

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
)

// Down removes Allot's tables. It removes id_generator only if [Up] recorded
// that it created it: a table that may have been there before keeps its rows and
// its counters, and loses only the columns that Allot added.
//
// It refuses with [allot.ErrUnsafe] while the tables hold a tag, a series, a
// gapless counter or a Snowflake lease, whose IDs could be issued again.
func Down(ctx context.Context, db *sql.DB) error { return down(ctx, db, false) }

// ForceDown is [Down] whatever the tables hold. Their counters go with them.
func ForceDown(ctx context.Context, db *sql.DB) error { return down(ctx, db, true) }

func down(ctx context.Context, db *sql.DB, force bool) error {
	return run(ctx, db, func(p *goose.Provider, v versions) error {
		s, err := readState(ctx, db, v)
		if err != nil {
			return err
		}
		created, err := v.createdTable(ctx, db)
		if err != nil {
			return err
		}
		// Without Allot's columns, it is a table that has since taken the place of Allot's.
		created = created && s.adopted()
		if !force {
			if err := refuseIfInUse(ctx, db, v, s.adopted(), created); err != nil {
				return err
			}
		}
		// Undoing migration 1 is what drops id_generator.
		keep := int64(0)
		if !created {
			keep = 1
			if err := removeAdditions(ctx, db, s); err != nil {
				return err
			}
		}
		if _, err := p.DownTo(ctx, keep); err != nil {
			return err
		}
		_, err = db.ExecContext(ctx, sqltext.DropVersionTable)
		return err
	})
}

func refuseIfInUse(ctx context.Context, db *sql.DB, v versions, adopted, created bool) error {
	type holding struct{ count, what string }
	var holdings []holding
	switch {
	case created:
		holdings = append(holdings, holding{sqltext.CountTags, "tag(s), whose IDs would start again at 1"})
	case adopted:
		holdings = append(holdings, holding{sqltext.CountTags, "tag(s), which would keep their rows but lose their limits and their protection against a failover"})
	}
	for _, held := range append(holdings,
		holding{sqltext.CountSeries, "series, whose numbers would start again at 1"},
		holding{sqltext.CountGapless, "gapless counter(s), whose numbers would start again at 1"},
		holding{sqltext.CountLeases, "Snowflake lease(s), whose workers would be leased twice"},
	) {
		n, err := v.query(ctx, db, held.count)
		if err != nil {
			return err
		}
		if len(n) > 0 && n[0] > 0 {
			return fmt.Errorf("%w: the database holds %d %s; if none of them is in use, run `allot migrate down --force` or call ForceDown", allot.ErrUnsafe, n[0], held.what)
		}
	}
	return nil
}

// removeAdditions makes an adopted id_generator a hand-made table again.
func removeAdditions(ctx context.Context, db *sql.DB, s state) error {
	all, err := s.d.Migrations()
	if err != nil || !s.adopted() {
		return err
	}
	// A jump that is known to be due must outlive the column that holds it.
	statements := []string{"UPDATE id_generator SET max_id = jumped_to WHERE jumped_to > max_id AND jumped_to > 0"}
	var added []string
	for _, m := range all {
		if m.Version != adoption && slices.Contains(s.pending, m) {
			continue
		}
		added = append(added, addedColumns(m)...)
		for _, index := range createdIndexes(m) {
			// A unique key of that name on a plain column is the application's.
			if !slices.ContainsFunc(s.table.keys, func(k keyPart) bool { return k.Key == index && k.Column != "" }) {
				statements = append(statements, "DROP INDEX IF EXISTS "+index)
			}
		}
	}
	perStatement := len(added)
	if s.d == sqltext.SQLite {
		perStatement = 1
	}
	for columns := range slices.Chunk(s.table.ownColumns(added), perStatement) {
		statements = append(statements, "ALTER TABLE id_generator DROP COLUMN "+strings.Join(columns, ", DROP COLUMN "))
	}
	return execInTx(ctx, db, statements...)
}

// ownColumns returns those of the added columns that Allot did add. On PostgreSQL
// the first release took over any column that had the name of one of its own.
// Such a column stands before the run that the adoption appended, in which each
// column follows the order of added, is NOT NULL, has a default, and is no INT.
func (t *table) ownColumns(added []string) (names []string) {
	start := slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.Name, lastAdopted) })
	for ; start > 0; start-- {
		c := t.columns[start-1]
		earlier := added[:slices.Index(added, strings.ToLower(t.columns[start].Name))]
		if !slices.Contains(earlier, c.Name) || c.Nullable || !c.HasDefault || c.Type == "int4" {
			break
		}
	}
	for _, c := range t.columns[start:] {
		if slices.Contains(added, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}
