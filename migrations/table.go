package migrations

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// A table is what the system catalog says of an existing id_generator.
type table struct {
	Kind       string `db:"kind"`        // empty for an ordinary table, or else a key of unusableKinds
	IndexTaken bool   `db:"index_taken"` // the name of the index that migration 2 adds is in use

	columns []column
	keys    []keyPart
}

type column struct {
	Name       string `db:"name"`
	Type       string `db:"type"`  // in lower case, without a length
	Width      int64  `db:"width"` // in characters; 0 if there is no limit
	Nullable   bool   `db:"nullable"`
	HasDefault bool   `db:"has_default"`
	Default    string `db:"default_value"`
	Generated  bool   `db:"is_generated"` // by a counter, or from other columns
}

// A keyPart is one column of a unique key. An expression has an empty Column.
type keyPart struct {
	Key     string `db:"key_name"`
	Primary bool   `db:"is_primary"`
	Column  string `db:"name"`
}

func (t *table) column(name string) (column, bool) {
	i := slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return column{}, false
	}
	return t.columns[i], true
}

func (t *table) has(name string) bool {
	_, ok := t.column(name)
	return ok
}

// readTable returns nil if there is no id_generator.
func readTable(ctx context.Context, db *sql.DB, d sqltext.Dialect) (*table, error) {
	// MySQL's system catalog hides a table from a user who has no grant on it, so ask the table itself.
	if _, err := sqltx.Column[int64](ctx, db, "SELECT 1 FROM id_generator WHERE 1 = 0"); sqlerr.Classify(d, err) == sqlerr.Missing {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	queries := catalogQueries[string(d.Family())]
	// Read the index before the columns. If another process migrates in between, its index
	// is then never seen without its columns, which would look like a clash of names.
	tables, err := sqltx.Column[table](ctx, db, queries.table)
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	t := &tables[0]
	if t.columns, err = sqltx.Column[column](ctx, db, queries.columns); err != nil {
		return nil, err
	}
	t.keys, err = sqltx.Column[keyPart](ctx, db, queries.keys)
	return t, err
}

const mysqlTable = "table_schema = DATABASE() AND table_name = 'id_generator'"

// catalogQueries holds the queries for each family of database. badTags selects a tag
// that Allot could never find. duplicateTags selects one of two tags that would
// violate the unique index of migration 2.
var catalogQueries = map[string]struct{ table, columns, keys, badTags, duplicateTags string }{
	"mysql": {
		table: `SELECT CASE WHEN table_type = 'VIEW' THEN 'view' WHEN table_type <> 'BASE TABLE' THEN 'versioned'
    WHEN create_options LIKE '%partitioned%' THEN 'partitioned' WHEN engine <> 'InnoDB' THEN 'engine' ELSE '' END AS kind,
  EXISTS (SELECT 1 FROM information_schema.statistics WHERE ` + mysqlTable + ` AND index_name = 'id_generator_tag_key') AS index_taken
FROM information_schema.tables WHERE ` + mysqlTable,
		// MariaDB shows a default of NULL as that word. An ENUM defaults to its first value.
		columns: `SELECT column_name AS name, data_type AS type, COALESCE(character_maximum_length, 0) AS width, is_nullable = 'YES' AS nullable,
  COALESCE(column_default, 'NULL') <> 'NULL' OR data_type = 'enum' AND is_nullable = 'NO' AS has_default, COALESCE(column_default, '') AS default_value,
  extra LIKE '%auto_increment%' OR extra LIKE '% GENERATED%' AS is_generated
FROM information_schema.columns WHERE ` + mysqlTable + ` ORDER BY ordinal_position`,
		keys: `SELECT index_name AS key_name, index_name = 'PRIMARY' AS is_primary, COALESCE(column_name, '') AS name
FROM information_schema.statistics WHERE ` + mysqlTable + ` AND non_unique = 0 ORDER BY index_name, seq_in_index`,
		badTags:       `SELECT QUOTE(biz_tag) FROM id_generator WHERE biz_tag IS NULL OR LENGTH(biz_tag) <> LENGTH(TRIM(biz_tag)) OR CHAR_LENGTH(biz_tag) > 191 LIMIT 1`,
		duplicateTags: `SELECT MIN(biz_tag) FROM id_generator GROUP BY CONVERT(LOWER(biz_tag) USING utf8mb4) COLLATE utf8mb4_bin HAVING COUNT(*) > 1 LIMIT 1`,
	},
	"postgres": {
		table: `SELECT CASE WHEN relkind = 'p' THEN 'partitioned' WHEN relkind <> 'r' THEN 'view' WHEN relpersistence <> 'p' THEN 'unlogged' ELSE '' END AS kind,
  EXISTS (SELECT 1 FROM pg_class i WHERE i.relnamespace = t.relnamespace AND i.relname = 'id_generator_tag_key') AS index_taken
FROM pg_class t WHERE oid = to_regclass('id_generator')`,
		// A domain counts as the type that it is made from.
		columns: `SELECT attname::text AS name, base.typname::text AS type,
  CASE WHEN base.typname IN ('varchar', 'bpchar') THEN GREATEST(atttypmod - 4, own.typtypmod - 4, 0) ELSE 0 END AS width,
  NOT (attnotnull OR own.typnotnull) AS nullable, atthasdef OR own.typdefault IS NOT NULL AS has_default,
  COALESCE(pg_get_expr(adbin, adrelid), own.typdefault, '') AS default_value, attidentity <> '' OR attgenerated <> '' AS is_generated
FROM pg_attribute JOIN pg_type own ON own.oid = atttypid JOIN pg_type base ON base.oid = COALESCE(NULLIF(own.typbasetype, 0), own.oid)
  LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = to_regclass('id_generator') AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		keys: `SELECT indexrelid::regclass::text AS key_name, indisprimary AS is_primary, COALESCE(attname::text, '') AS name
FROM pg_index CROSS JOIN unnest(indkey) WITH ORDINALITY part(number, place) LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
WHERE indrelid = to_regclass('id_generator') AND indisunique AND indpred IS NULL AND place <= indnkeyatts ORDER BY 1, place`,
		badTags:       `SELECT quote_nullable(biz_tag) FROM id_generator WHERE biz_tag IS NULL OR biz_tag::text <> trim(biz_tag::text) LIMIT 1`,
		duplicateTags: `SELECT min(biz_tag::text) FROM id_generator GROUP BY lower(biz_tag) HAVING count(*) > 1 LIMIT 1`,
	},
	"sqlite": {
		table: `SELECT CASE WHEN type <> 'table' THEN 'view' WHEN strict THEN 'strict' ELSE '' END AS kind,
  EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'id_generator_tag_key') AS index_taken
FROM pragma_table_list('id_generator')`,
		// SQLite enforces no length, and numbers a lone INTEGER PRIMARY KEY by itself.
		columns: `SELECT name, lower(trim(substr(type, 1, instr(type || '(', '(') - 1))) AS type, 0 AS width, NOT "notnull" AS nullable,
  upper(COALESCE(dflt_value, 'NULL')) <> 'NULL' AS has_default, COALESCE(dflt_value, '') AS default_value,
  hidden > 1 OR pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list('id_generator') WHERE origin = 'pk') AS is_generated
FROM pragma_table_xinfo('id_generator') ORDER BY cid`,
		keys: `SELECT 'PRIMARY KEY' AS key_name, 1 AS is_primary, name FROM pragma_table_info('id_generator') WHERE pk > 0
UNION ALL SELECT i.name, 0, COALESCE(part.name, '') FROM pragma_index_list('id_generator') i, pragma_index_info(i.name) part
WHERE i."unique" AND NOT i.partial AND i.origin <> 'pk'`,
		badTags:       `SELECT quote(biz_tag) FROM id_generator WHERE typeof(biz_tag) <> 'text' OR biz_tag <> trim(biz_tag) LIMIT 1`,
		duplicateTags: `SELECT min(biz_tag) FROM id_generator GROUP BY lower(biz_tag) HAVING count(*) > 1 LIMIT 1`,
	},
}
