package adopt

import (
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/catalog"
)

// The statements here read the system catalog's entries on native counters.

// setUpRead returns the settings for reading an application's table. MySQL must not
// answer from its cache of table statistics. PostgreSQL must fail rather than hide
// rows behind row security, and must use the index.
func setUpRead(d sqltext.Dialect) []string {
	switch d {
	case sqltext.MySQL:
		// MySQL 5.7 has no such cache. It runs this as an empty statement.
		return []string{"/*!80003 SET SESSION information_schema_stats_expiry = 0 */"}
	case sqltext.Postgres:
		return []string{"SET LOCAL row_security = off", "SET LOCAL enable_seqscan = off", "SET LOCAL jit = off"}
	default:
		return nil
	}
}

// selectCounterColumns selects a [counterColumn] for each column of a table. On
// PostgreSQL, a column's sequence is the one in its default. If it has no default, as
// after finish, it is the sequence that the column owns. Parameters: the schema and
// the table's name, twice.
func selectCounterColumns(d sqltext.Dialect) string {
	return catalog.Pick(d, `SELECT column_name AS name, is_nullable = 'YES' AS nullable, IF(extra LIKE '%auto_increment%', 'auto_increment', '') AS counter,
  (SELECT IF(engine = 'InnoDB', '', CONCAT('uses the ', engine, ' engine; convert it to InnoDB')) FROM information_schema.tables WHERE `+catalog.MySQLTable+`) AS obstacle
FROM information_schema.columns WHERE `+catalog.MySQLTable+` ORDER BY ordinal_position`,

		`WITH RECURSIVE family(oid) AS (SELECT `+catalog.PostgresTable+`::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
SELECT attname AS name, NOT attnotnull AS nullable,
  CASE WHEN attidentity = 'a' THEN 'always' WHEN attidentity = 'd' THEN 'identity' WHEN link.in_default THEN 'serial' ELSE '' END AS counter,
  CASE
    WHEN t.relkind = 'r' AND EXISTS (SELECT 1 FROM pg_inherits WHERE inhparent = t.oid)
      THEN 'has child tables by inheritance, whose IDs no one index covers; make it a partitioned table'
    WHEN attidentity = '' AND pg_get_expr(adbin, adrelid) !~ '^nextval\(''([^'']|'''')*''::regclass\)$'
      THEN 'computes its default from a sequence, so no fence would hold it; make the default a plain nextval'
    WHEN EXISTS (SELECT 1 FROM pg_depend JOIN pg_attrdef other ON other.oid = objid
        WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = s.oid AND other.adrelid NOT IN (SELECT oid FROM family))
      THEN 'shares its sequence with another table, which the fence would stop; give it a sequence of its own, or adopt the parent of a partition'
    ELSE '' END AS obstacle,
  COALESCE(nspname, '') AS sequence_schema, COALESCE(s.relname, '') AS sequence_name,
  COALESCE(s.relowner = t.relowner AND s.relnamespace = t.relnamespace
    AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = s.oid AND deptype IN ('a', 'i')), false) AS can_own_sequence
FROM pg_attribute JOIN pg_class t ON t.oid = attrelid
  LEFT JOIN pg_attrdef def ON adrelid = attrelid AND adnum = attnum
  LEFT JOIN LATERAL (SELECT id, in_default FROM (
      SELECT refobjid, true FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = def.oid AND refclassid = 'pg_class'::regclass
      UNION SELECT objid, false FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND deptype IN ('a', 'i')
    ) links (id, in_default) JOIN pg_sequence ON seqrelid = id ORDER BY in_default DESC, id DESC LIMIT 1) link ON true
  LEFT JOIN pg_class s ON s.oid = link.id LEFT JOIN pg_namespace n ON n.oid = s.relnamespace
WHERE attrelid = `+catalog.PostgresTable+` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, "")
}

// selectColumnsNamed selects the columns of a schema that have one of four names.
// Parameters: the schema and the names, in lower case.
func selectColumnsNamed(d sqltext.Dialect) string {
	return catalog.Pick(d, `SELECT IF(table_schema = DATABASE(), '', table_schema) AS table_schema, table_name AS table_name, column_name AS name, column_type AS type
FROM information_schema.columns WHERE table_schema = `+catalog.MySQLSchema+` AND LOWER(column_name) IN (?, ?, ?, ?) ORDER BY 2, 3`,

		`SELECT nspname AS table_schema, relname AS table_name, attname AS name, `+catalog.PostgresType+` AS type
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_type ON pg_type.oid = atttypid
WHERE relkind IN ('r', 'p') AND NOT attisdropped AND nspname = ?::text AND lower(attname::text) IN (?, ?, ?, ?) ORDER BY 1, 2, 3`, "")
}

// selectTablesWithCounter selects the tables of the connection's own schema that have
// a native counter. A partition is left to its parent.
func selectTablesWithCounter(d sqltext.Dialect) string {
	return catalog.Pick(d, `SELECT '' AS table_schema, table_name AS table_name FROM information_schema.columns
WHERE table_schema = DATABASE() AND extra LIKE '%auto_increment%' ORDER BY 2`,

		`SELECT nspname AS table_schema, relname AS table_name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = current_schema() AND relkind IN ('r', 'p') AND NOT relispartition AND EXISTS (
  SELECT 1 FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE attrelid = c.oid AND NOT attisdropped AND (attidentity <> '' OR pg_get_expr(adbin, adrelid) LIKE '%nextval(%')) ORDER BY 2`, "")
}

// selectAutoIncrement selects the last value that a table's AUTO_INCREMENT may have
// given out. The names are literals, not parameters, so that the driver does not
// prepare the statement. On MySQL 8.0.28, each later run of a prepared statement
// returns the value that its first run saw.
func selectAutoIncrement(t catalog.Table) string {
	return "SELECT CAST(LEAST(GREATEST(COALESCE(auto_increment, 1), 1) - 1, 9223372036854775807) AS SIGNED) AS last " +
		"FROM information_schema.tables WHERE table_schema = " + mysqlSchemaOf(t) + " AND table_name = " + sqltext.MySQL.Literal(t.Name)
}

func mysqlSchemaOf(t catalog.Table) string {
	if t.Schema == "" {
		return "DATABASE()"
	}
	return sqltext.MySQL.Literal(t.Schema)
}

// selectSequence selects a PostgreSQL sequence's settings, and the last value
// that it has given or that a session has cached.
func selectSequence(sequence catalog.Table) string {
	return "SELECT GREATEST(last_value - (NOT is_called)::int, 0) AS last, seqmax AS highest, seqincrement AS increment, seqcache AS cache, seqcycle AS cycles, " +
		"format_type(seqtypid, NULL) AS type FROM " + sequence.SQL(sqltext.Postgres) + " s, pg_sequence WHERE seqrelid = s.tableoid"
}

// selectTrigger selects whether a table has the trigger of [createTrigger], and whether
// the user is sure to see it if it has. Parameters: the schema, the name, the schema.
const selectTrigger = "SELECT EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = " + catalog.MySQLSchema +
	" AND event_object_table = ? AND trigger_name LIKE '" + triggerPrefix + "%') AS has_trigger, " +
	"EXISTS (SELECT 1 FROM information_schema.user_privileges WHERE " + hasTriggerPrivilege + ") OR " +
	"EXISTS (SELECT 1 FROM information_schema.schema_privileges WHERE " + hasTriggerPrivilege + " AND table_schema = " + catalog.MySQLSchema + ") AS sees_triggers"

const hasTriggerPrivilege = "privilege_type = 'TRIGGER' AND REPLACE(grantee, '''', '') = CURRENT_USER()"
