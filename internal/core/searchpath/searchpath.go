// Package searchpath finds Allot's tables among the schemas of a PostgreSQL database.
// Without it, a user whose search path misses them would be told to migrate. That
// would create a second set of tables, whose counters would start again at 1.
package searchpath

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Path says where a connection looks for Allot's tables, and where they are. Schema
// names are quoted if SQL needs that.
type Path struct {
	Current string `db:"current"` // the schema that new tables go to, if there is one
	Found   string `db:"found"`   // the schema in which the connection finds id_generator, if it does
	Others  string `db:"others"`  // the other schemas that have an id_generator, separated by commas

	// Named is whether the connection itself asked for Current, as with search_path in its
	// DSN. A default of the user or of the database does not count, since it may differ
	// from the default of the user who created the tables.
	Named bool `db:"named"`
}

// selectPath selects a Path. pg_class lists every table, even one that the user has no
// grant on.
const selectPath = `SELECT COALESCE(quote_ident(current_schema()), '') AS current,
  COALESCE((SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('id_generator')), '') AS found,
  (SELECT COALESCE(string_agg(relnamespace::regnamespace::text, ', ' ORDER BY relnamespace), '') FROM pg_class c
    WHERE relname = 'id_generator' AND relkind = 'r' AND relpersistence <> 't' AND NOT pg_table_is_visible(oid)
      AND (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attname IN ('biz_tag', 'max_id')) = 2) AS others,
  COALESCE(source IN ('client', 'session') AND lower(btrim(split_part(setting, ',', 1), '" ')) = lower(current_schema()), false) AS named
FROM pg_settings WHERE name = 'search_path'`

// Read describes the search path of db, which must be PostgreSQL.
func Read(ctx context.Context, db *sql.DB) (Path, error) {
	rows, err := sqltx.Column[Path](ctx, db, selectPath)
	if err != nil || len(rows) == 0 {
		return Path{}, err
	}
	return rows[0], nil
}

// MissesTables reports whether the connection finds no counters though another schema has some.
func (p Path) MissesTables() bool { return p.Found == "" && p.Others != "" }

// Problem says what is wrong, and what to do, when [Path.MissesTables] is true.
func (p Path) Problem() (detail, remedy string) {
	return fmt.Sprintf("id_generator is in schema %.300s, which this connection's search path does not reach", p.Others),
		"add search_path=SCHEMA to the DSN, and grant the user USAGE on that schema; for a second set of counters that start at 1, migrate with search_path set to another schema"
}

// Explain improves an [allot.ErrSchema]. That error advises migrating, which is wrong
// if the tables exist in another schema, so Explain then names that schema instead. It
// returns any other error as it is.
func Explain(ctx context.Context, db *sql.DB, err error) error {
	if !errors.Is(err, allot.ErrSchema) {
		return err
	}
	if d, _ := sqltx.Detect(ctx, db); d != sqltext.Postgres {
		return err
	}
	path, readErr := Read(ctx, db)
	if readErr != nil || !path.MissesTables() {
		return err
	}
	detail, remedy := path.Problem()
	return fmt.Errorf("%w: %w: %s; %s", allot.ErrSchema, allot.ErrInvalid, detail, remedy)
}
