package adopt

import (
	"strconv"

	"github.com/allot/allot/internal/ops/catalog"
	"github.com/allot/allot/sqlgen"
)

// The statements here describe an application's table. None of them reads its
// rows, except through the edge of an index.

// postgresTable is the OID that a schema and a name parameter stand for.
const postgresTable = "to_regclass(format('%I.%I', ?::text, ?::text))"

// readExactly returns the statements after which the catalogue's counters are
// current, and a read of an application's table is neither filtered nor a scan.
func readExactly(d sqlgen.Dialect) []string {
	switch d {
	case sqlgen.MySQL:
		return []string{"SET SESSION information_schema_stats_expiry = 0"}
	case sqlgen.Postgres:
		return []string{"SET LOCAL row_security = off", "SET LOCAL enable_seqscan = off", "SET LOCAL jit = off"}
	default:
		return nil
	}
}

// selectColumns describes a table's columns and the counters behind them.
// Parameters: the schema and the name, three times.
func selectColumns(d sqlgen.Dialect) string {
	usable := "is_visible = 'YES'"
	if d == sqlgen.MariaDB {
		usable = "ignored = 'NO'"
	}
	const ours = "table_schema = " + catalog.MySQLSchema + " AND table_name = ?"
	return catalog.Pick(d, `SELECT column_name AS name, column_type AS type, is_nullable = 'YES' AS nullable,
  IF(extra LIKE '%auto_increment%', 'auto_increment', '') AS counter,
  column_name IN (SELECT column_name FROM information_schema.statistics WHERE `+ours+` AND seq_in_index = 1 AND index_type = 'BTREE' AND `+usable+`) AS indexed,
  (SELECT IF(engine = 'InnoDB', '', CONCAT('uses the ', engine, ' engine; convert it to InnoDB')) FROM information_schema.tables WHERE `+ours+`) AS obstacle
FROM information_schema.columns WHERE `+ours+` ORDER BY ordinal_position`,

		`WITH RECURSIVE family(oid) AS (SELECT `+postgresTable+`::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
SELECT attname AS name, format_type(COALESCE(NULLIF(typbasetype, 0), atttypid), NULL) AS type, NOT attnotnull AS nullable,
  CASE WHEN attidentity = 'a' THEN 'always' WHEN attidentity = 'd' THEN 'identity' WHEN s.oid IS NOT NULL THEN 'serial' ELSE '' END AS counter,
  EXISTS (SELECT 1 FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am ON pg_am.oid = i.relam
    WHERE indrelid = attrelid AND indkey[0] = attnum AND indisvalid AND indpred IS NULL AND amname = 'btree') AS indexed,
  CASE
    WHEN EXISTS (SELECT 1 FROM pg_class JOIN pg_inherits ON inhparent = pg_class.oid WHERE pg_class.oid = `+postgresTable+` AND relkind = 'r')
      THEN 'has child tables by inheritance, whose IDs no one index covers; make it a partitioned table'
    WHEN attidentity = '' AND pg_get_expr(adbin, adrelid) !~ '^nextval\(''([^'']|'''')*''::regclass\)$'
      THEN 'computes its default from a sequence, so no fence would hold it; make the default a plain nextval'
    WHEN EXISTS (SELECT 1 FROM pg_depend JOIN pg_attrdef other ON other.oid = objid
        WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = s.oid AND other.adrelid NOT IN (SELECT oid FROM family))
      THEN 'shares its sequence with another table, which the fence would stop; give it a sequence of its own, or adopt the parent of a partition'
    ELSE '' END AS obstacle,
  COALESCE(nspname, '') AS sequence_schema, COALESCE(s.relname, '') AS sequence_name
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
  LEFT JOIN pg_attrdef def ON adrelid = attrelid AND adnum = attnum
  LEFT JOIN LATERAL (SELECT oid, relname, relnamespace FROM pg_class WHERE relkind = 'S' AND oid IN (
    SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = def.oid AND refclassid = 'pg_class'::regclass
    UNION SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i'
  ) LIMIT 1) s ON true
  LEFT JOIN pg_namespace n ON n.oid = s.relnamespace
WHERE attrelid = `+postgresTable+` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, "")
}

// selectChildren selects the columns that hold a key's values: those under a
// foreign key to it, and those of its schema with one of four likely names. The
// MySQL family needs only the second, as its foreign keys join equal types.
// Parameters: the schema and the four names; on PostgreSQL, first the schema,
// table and column of the key.
func selectChildren(d sqlgen.Dialect) string {
	return catalog.Pick(d, `SELECT IF(table_schema = DATABASE(), '', table_schema) AS table_schema, table_name AS table_name, column_name AS name, column_type AS type, 0 AS declared
FROM information_schema.columns WHERE table_schema = `+catalog.MySQLSchema+` AND LOWER(column_name) IN (?, ?, ?, ?) ORDER BY 2, 3`,

		`WITH declared AS (
  SELECT conrelid, conkey[array_position(confkey, attnum)] AS attnum FROM pg_constraint JOIN pg_attribute ON attrelid = confrelid
  WHERE contype = 'f' AND confrelid = `+postgresTable+` AND attname = ?::text AND attnum = ANY (confkey))
SELECT nspname AS table_schema, relname AS table_name, attname AS name, format_type(COALESCE(NULLIF(typbasetype, 0), atttypid), NULL) AS type,
  (attrelid, attnum) IN (SELECT * FROM declared) AS declared
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_type ON pg_type.oid = atttypid
WHERE relkind IN ('r', 'p') AND NOT attisdropped
  AND ((attrelid, attnum) IN (SELECT * FROM declared) OR nspname = ?::text AND lower(attname::text) IN (?, ?, ?, ?)) ORDER BY 1, 2, 3`, "")
}

// selectAutoIncrement selects the last value that a table's counter may have
// given. Parameters: the schema and the name.
const selectAutoIncrement = "SELECT CAST(LEAST(GREATEST(COALESCE(auto_increment, 1), 1) - 1, 9223372036854775807) AS SIGNED) AS last " +
	"FROM information_schema.tables WHERE table_schema = " + catalog.MySQLSchema + " AND table_name = ?"

// selectSequence selects a PostgreSQL sequence's settings, and the last value
// that it has given or that a session has cached.
func selectSequence(sequence catalog.Table) string {
	name := sequence.SQL(sqlgen.Postgres)
	return "SELECT GREATEST(last_value - (NOT is_called)::int, 0) AS last, seqmax AS highest, seqincrement AS increment, seqcache AS cache, seqcycle AS cycles " +
		"FROM " + name + " s, pg_sequence WHERE seqrelid = s.tableoid"
}

// selectHighest selects a column's highest value up to a bound, or no row or 0
// if it has none. The column must be the first of an index. With lock, the
// MySQL family also waits for rows that are not yet committed.
func selectHighest(d sqlgen.Dialect, t catalog.Table, column string, upTo int64, lock bool) string {
	column = d.Quote(column)
	from := " FROM " + t.SQL(d) + " WHERE " + column + " <= " + strconv.FormatInt(upTo, 10)
	if d == sqlgen.Postgres {
		return "SELECT COALESCE(max(" + column + "), 0)::bigint" + from
	}
	query := "SELECT " + column + from + " ORDER BY " + column + " DESC LIMIT 1"
	if lock {
		query += " LOCK IN SHARE MODE"
	}
	return query
}
