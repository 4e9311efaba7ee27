// Package searchpath finds Allot's tables among the schemas of a PostgreSQL
// database. A connection that cannot see them would otherwise be told to create
// a second set, whose counters would start again at 1.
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

// A Path is what a connection's search path means for Allot. Names are quoted
// where SQL needs it.
type Path struct {
	Current string `db:"current"` // the schema that new tables go to, if there is one
	Found   string `db:"found"`   // the schema in which the connection finds id_generator, if it does
	Others  string `db:"others"`  // the schemas with counters that it does not find, with commas between

	// Named is whether the connection itself asked for Current. A default of the
	// user or the database does not count: it may differ from that of the user who
	// made the tables.
	Named bool `db:"named"`
}

// The catalogue shows every table, whatever the user's grants.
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

// Misses reports whether the connection finds no counters though another schema has some.
func (p Path) Misses() bool { return p.Found == "" && p.Others != "" }

// Miss says what is wrong, and what to do, when [Path.Misses] is true.
func (p Path) Miss() (detail, remedy string) {
	return fmt.Sprintf("id_generator is in schema %.300s, which this connection's search path does not reach", p.Others),
		"add search_path=SCHEMA to the DSN, and grant the user USAGE on that schema; for a second set of counters that start at 1, migrate with search_path set to another schema"
}

// Explain replaces an [allot.ErrSchema], whose advice is to migrate, if the
// tables exist in another schema. It returns any other error as it is.
func Explain(ctx context.Context, db *sql.DB, err error) error {
	if !errors.Is(err, allot.ErrSchema) {
		return err
	}
	if d, _ := sqltx.Detect(ctx, db); d != sqltext.Postgres {
		return err
	}
	path, readErr := Read(ctx, db)
	if readErr != nil || !path.Misses() {
		return err
	}
	detail, remedy := path.Miss()
	return fmt.Errorf("%w: %w: %s; %s", allot.ErrSchema, allot.ErrInvalid, detail, remedy)
}
