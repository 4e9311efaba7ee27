package migrations

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
)

// Down removes Allot's tables. It drops id_generator only if [Up] recorded that it
// created that table. Any other id_generator keeps its rows and their counters, and
// loses only the columns that Allot added.
//
// It fails with [allot.ErrUnsafe] while the tables hold a tag, a series, a gapless
// counter or a Snowflake lease, since their IDs could be issued again.
func Down(ctx context.Context, db *sql.DB) error { return down(ctx, db, false) }

// ForceDown is like [Down], but removes the tables whatever they hold. The counters in
// them are lost.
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
		// If the table lacks Allot's columns, then someone has replaced the one that Up
		// created.
		created = created && s.hasAllotColumns()
		if !force {
			if err := refuseIfInUse(ctx, db, v, s.hasAllotColumns(), created); err != nil {
				return err
			}
		}
		// Undoing migration 1 drops id_generator, so stop above it if the table is to stay.
		downTo := int64(0)
		if !created {
			downTo = 1
			if force && len(s.pending) == 0 && s.hasAllotColumns() {
				if err := applyDueJumps(ctx, db); err != nil {
					return err
				}
			}
			if err := removeAdditions(ctx, db, s); err != nil {
				return err
			}
		}
		// With nothing applied, goose would only create the version table.
		if len(s.pending) < len(p.ListSources()) {
			if _, err := p.DownTo(ctx, downTo); err != nil {
				return err
			}
		}
		_, err = db.ExecContext(ctx, sqltext.DropVersionTable)
		return err
	})
}

func refuseIfInUse(ctx context.Context, db *sql.DB, v versions, hasAllotColumns, created bool) error {
	type content struct{ countQuery, what string }
	var contents []content
	switch {
	case created:
		contents = append(contents, content{sqltext.CountTags, "tag(s), whose IDs would start again at 1"})
	case hasAllotColumns:
		contents = append(contents, content{sqltext.CountTags, "tag(s), which would keep their rows but lose their limits and their protection against a failover"})
	}
	for _, c := range append(contents,
		content{sqltext.CountSeries, "series, whose numbers would start again at 1"},
		content{sqltext.CountGapless, "gapless counter(s), whose numbers would start again at 1"},
		content{sqltext.CountLeases, "Snowflake lease(s), whose workers would be leased twice"},
	) {
		n, err := v.query(ctx, db, c.countQuery)
		if err != nil {
			return err
		}
		if len(n) > 0 && n[0] > 0 {
			return fmt.Errorf("%w: the database holds %d %s; if none of them is in use, run `allot migrate down --force` or call ForceDown", allot.ErrUnsafe, n[0], c.what)
		}
	}
	return nil
}

// applyDueJumps moves up the counters that have not been used since a failover. They stay
// in the table, and the list of failovers is about to go.
func applyDueJumps(ctx context.Context, db *sql.DB) error {
	store, err := counter.Open(ctx, db, counter.Config{Conns: 1, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	if allot.IsFinal(err) {
		return nil // no allocator can use this database, so its history says nothing
	}
	if err != nil {
		return err
	}
	defer store.Close()
	return store.ApplyAllJumps(ctx)
}

// removeAdditions removes Allot's columns and indexes from an id_generator that is to
// stay.
func removeAdditions(ctx context.Context, db *sql.DB, s state) error {
	all, err := s.d.Migrations()
	if err != nil || !s.hasAllotColumns() {
		return err
	}
	// The upgrade from schema 5 can leave a jump in jumped_to that max_id has yet to make.
	// Make it now, before that column goes.
	statements := []string{"UPDATE id_generator SET max_id = jumped_to WHERE jumped_to > max_id AND jumped_to > 0"}
	var added []string
	for _, m := range all {
		if m.Version != addsColumns && slices.Contains(s.pending, m) {
			continue
		}
		added = append(added, addedColumns(m)...)
		for _, index := range createdIndexes(m) {
			// Allot's index is on an expression. A unique key of the same name on a plain column
			// is the application's.
			if !slices.ContainsFunc(s.table.keys, func(k keyPart) bool { return k.Key == index && k.Column != "" }) {
				statements = append(statements, "DROP INDEX IF EXISTS "+index)
			}
		}
	}
	perStatement := len(added)
	if s.d == sqltext.SQLite {
		perStatement = 1 // its ALTER TABLE drops one column at a time
	}
	for columns := range slices.Chunk(s.table.ownColumns(added), perStatement) {
		statements = append(statements, "ALTER TABLE id_generator DROP COLUMN "+strings.Join(columns, ", DROP COLUMN "))
	}
	return execAndCommit(ctx, db, statements...)
}

// ownColumns returns those of the added columns that really are Allot's.
//
// On PostgreSQL, the first release used ADD COLUMN IF NOT EXISTS. If the table had its
// own column named revision, say, that release shared it, and Down must not drop it.
// Allot's columns can be told by their position: migration 2 appended them together,
// in the order of added. Each is NOT NULL, has a default, and is not an INT. So this
// walks back from the last of them for as long as those things hold.
func (t *table) ownColumns(added []string) (names []string) {
	start := slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.Name, lastColumnOfMigration2) })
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
