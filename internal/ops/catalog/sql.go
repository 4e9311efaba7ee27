package catalog

import (
	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/internal/core/sqltext"
)

// A Table names one of the application's tables or sequences, spelled as in the system
// catalog. An empty Schema is the connection's own.
type Table struct {
	Schema string `db:"table_schema"`
	Name   string `db:"table_name"`
}

// String spells t so that a user can type it back.
func (t Table) String() string {
	show := sqltext.Postgres.QuoteUnlessPlain
	if t.Schema == "" {
		return show(t.Name)
	}
	return show(t.Schema) + "." + show(t.Name)
}

// Quoted spells t with double quotes, so that [Find] cannot confuse it with a table
// whose name differs only by case.
func (t Table) Quoted() string { return t.SQL(sqltext.Postgres) }

// SQL returns t as it is written in a statement.
func (t Table) SQL(d sqltext.Dialect) string {
	if t.Schema == "" {
		return d.Quote(t.Name)
	}
	return d.Quote(t.Schema) + "." + d.Quote(t.Name)
}

// Pick returns the one of three statements that is for d. MariaDB uses MySQL's. In
// PostgreSQL's, it turns each ? into $1, $2 and so on.
func Pick(d sqltext.Dialect, mysql, postgres, sqlite string) string {
	switch d {
	case sqltext.Postgres:
		return Bind(d, postgres)
	case sqltext.SQLite:
		return sqlite
	default:
		return mysql
	}
}

// Bind turns each ? into the dialect's placeholder. Do not use it on a statement that
// holds a user's names, which may contain a ? of their own.
func Bind(d sqltext.Dialect, query string) string {
	return sqlx.Rebind(sqlx.BindType(string(d)), query)
}

// Parts of queries on the system catalog.
const (
	// MySQLSchema is a schema parameter, which is empty for the connection's own.
	MySQLSchema = "COALESCE(NULLIF(?, ''), DATABASE())"

	// MySQLTable matches the rows of information_schema that describe a table.
	// Parameters: the schema and the name.
	MySQLTable = "table_schema = " + MySQLSchema + " AND table_name = ?"

	// PostgresTable is a table's OID, or NULL. Parameters: the schema, which is
	// empty for the search path, and the name.
	PostgresTable = "to_regclass(concat_ws('.', quote_ident(NULLIF(?::text, '')), quote_ident(?::text)))"

	// PostgresType is the type of a row of pg_attribute that is joined with
	// pg_type. For a domain it is the base type.
	PostgresType = "CASE typbasetype WHEN 0 THEN format_type(atttypid, atttypmod) ELSE format_type(typbasetype, typtypmod) END"
)

// findTables selects the tables that have a name, ignoring letter case. Parameters:
// the schema, which may be empty, and the name.
func findTables(d sqltext.Dialect) string {
	return Pick(d,
		`SELECT IF(table_schema = DATABASE(), '', table_schema) AS table_schema, table_name AS table_name
FROM information_schema.tables WHERE table_schema = `+MySQLSchema+` AND LOWER(table_name) = LOWER(?) AND table_type <> 'VIEW'`,
		`SELECT nspname AS table_schema, relname AS table_name
FROM (SELECT ?::text AS s, ?::text AS t) asked, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND lower(relname::text COLLATE "default") = lower(t)
  AND CASE s WHEN '' THEN pg_table_is_visible(c.oid) ELSE lower(nspname::text COLLATE "default") = lower(s) END`,
		`SELECT '' AS table_schema, name AS table_name FROM sqlite_master WHERE type = 'table' AND lower(?) IN ('', 'main') AND lower(name) = lower(?)`)
}
