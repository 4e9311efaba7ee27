package sqltext

import "time"

// now is the server's time in Unix milliseconds. In the MySQL family it is the
// start of the statement, and is the same on a statement-based replica.
func (d Dialect) now() string {
	return d.pick("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000",
		"(date_part('epoch', clock_timestamp()) * 1000)::bigint",
		"CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)")
}

// fingerprint is cheap to read, and changes whenever the connection leads to
// another server, or to one that has restarted or changed a setting that
// [Dialect.Inspect] reads. The upper bits of UUID_SHORT are the start time. They
// also tick every 2^24 calls, which costs no more than an inspection.
func (d Dialect) fingerprint() string {
	return d.pick(
		"CONCAT_WS('/', "+d.serverName()+", @@hostname, UUID_SHORT() >> 24, @@read_only, @@innodb_flush_log_at_trx_commit, @@sync_binlog)",
		"concat_ws('/', date_part('epoch', pg_postmaster_start_time()), current_setting('transaction_read_only'), current_setting('fsync'), "+
			"current_database(), (SELECT made_at FROM allot_restore_marker))",
		"''")
}

func (d Dialect) serverName() string {
	if d == MariaDB {
		return "CONCAT(@@GLOBAL.server_id, ':', @@port)"
	}
	return "@@server_uuid"
}

// Guard is the condition that a write outside a transaction adds to its WHERE.
//
// On PostgreSQL it holds only on the server and under the history that the
// caller has checked. It also sets lock_timeout and synchronous_commit for the
// statement, as [Dialect.Begin] does for a transaction. Parameters: the guard key and the revision of
// [Dialect.SelectHistory].
//
// Elsewhere it is always true and has no parameters, and the history is read after the
// write instead. A MySQL replica that replays statements would evaluate a real guard
// with its own identity, and skip the write.
func (d Dialect) Guard(lock time.Duration) string {
	if d != Postgres {
		return "1 = 1"
	}
	return "(SELECT " + d.guardKey() + " = ? AND h.revision >= ? AND set_config('lock_timeout', '" + itoa(lock.Milliseconds()) + "', true) <> '' AND " +
		"CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'local', true) <> '' ELSE true END FROM allot_history h WHERE h.id = 1)"
}

// Inspect selects what identifies the server and its copy of Allot's tables, and
// what decides whether a commit there can be trusted. It needs no privilege
// beyond Allot's own grants. Migration 6 stores the first identity, and must spell
// it in the same way.
//
// PostgreSQL's replicas share a system identifier, and right after a promotion
// only the WAL file's name shows the new timeline. Aurora has no WAL files.
func (d Dialect) Inspect() string {
	const ours = "table_schema = DATABASE() AND table_name = 'id_generator'"
	schema := "performance_schema"
	if d == MariaDB {
		schema = "information_schema"
	}
	global := func(table, value, name string) string {
		return "(SELECT " + value + " FROM " + schema + ".global_" + table + " WHERE variable_name = '" + name + "')"
	}
	return "SELECT " + d.fingerprint() + " AS fingerprint,\n  " + d.pick(d.serverName()+` AS server_name,
  COALESCE(CONCAT(`+global("status", "IF(variable_value REGEXP '[1-9a-f]', variable_value, NULL)", "wsrep_cluster_state_uuid")+`,
    '/', `+global("variables", "variable_value", "wsrep_cluster_name")+`), '') AS cluster_name,
  COALESCE((SELECT CONCAT(FLOOR(UNIX_TIMESTAMP(create_time))) FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_name = 'id_generator_marker'), '') AS marker,
  `+global("status", "CONCAT(FLOOR(UNIX_TIMESTAMP()) - CAST(variable_value AS SIGNED))", "Uptime")+` AS boot,
  `+global("variables", "COUNT(*)", "aurora_version")+` AS aurora,
  '' AS file,
  @@innodb_flush_log_at_trx_commit <> 0 AS writes,
  @@innodb_flush_log_at_trx_commit IN (1, 3) AS flushes,
  NOT @@log_bin OR @@sync_binlog = 1 AS syncs_log,
  CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only AS read_only,
  COALESCE(engine, 'a view') AS storage,
  COALESCE(engine = 'InnoDB', 0) AS crash_safe,
  EXISTS (SELECT 1 FROM information_schema.statistics WHERE `+ours+` AND index_name = 'PRIMARY') AS keyed,
  EXISTS (SELECT 1 FROM information_schema.columns WHERE `+ours+` AND column_name = 'max_id' AND data_type = 'bigint') AS wide,
  (SELECT COALESCE(GROUP_CONCAT(column_name), '') FROM information_schema.columns WHERE `+ours+` AND (data_type LIKE '%int' OR data_type = 'decimal')) AS integers,
  (SELECT COUNT(notice) FROM id_generator WHERE 1 = 0) AS migrated
FROM information_schema.tables WHERE `+ours,

		`(SELECT system_identifier FROM pg_control_system()) || ':' ||
    CASE WHEN pg_is_in_recovery() OR to_regproc('aurora_version') IS NOT NULL THEN '' ELSE left(pg_walfile_name(pg_current_wal_lsn()), 8) END AS server_name,
  '' AS cluster_name,
  (SELECT oid FROM pg_database WHERE datname = current_database()) || '/' || (SELECT made_at FROM allot_restore_marker) AS marker,
  (date_part('epoch', pg_postmaster_start_time()) * 1000)::bigint::text AS boot,
  to_regproc('aurora_version') IS NOT NULL AS aurora,
  '' AS file,
  true AS writes,
  current_setting('fsync') = 'on' AS flushes,
  true AS syncs_log,
  pg_is_in_recovery() OR current_setting('transaction_read_only') = 'on' AS read_only,
  CASE c.relpersistence WHEN 'p' THEN 'a view or foreign table' WHEN 'u' THEN 'UNLOGGED' ELSE 'TEMPORARY' END AS storage,
  c.relpersistence = 'p' AND c.relkind = 'r' AS crash_safe,
  EXISTS (SELECT 1 FROM pg_index WHERE indrelid = c.oid AND indisprimary) AS keyed,
  EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = c.oid AND attname = 'max_id' AND atttypid = 'bigint'::regtype) AS wide,
  (SELECT string_agg(attname, ',') FROM pg_attribute WHERE attrelid = c.oid AND atttypid = ANY ('{smallint,integer,bigint,numeric}'::regtype[])) AS integers,
  (SELECT count(notice) FROM id_generator WHERE false) AS migrated
FROM pg_class c WHERE c.oid = 'id_generator'::regclass`,

		`'sqlite' AS server_name, '' AS cluster_name, '' AS marker, '' AS boot, 0 AS aurora, file,
  1 AS writes, 1 AS flushes, 1 AS syncs_log,
  (SELECT query_only FROM pragma_query_only) AS read_only,
  'in a file with journal_mode=' || journal_mode AS storage,
  journal_mode NOT IN ('off', 'memory') OR file = '' AS crash_safe,
  EXISTS (SELECT 1 FROM pragma_table_info('id_generator') WHERE pk > 0) AS keyed,
  EXISTS (SELECT 1 FROM pragma_table_info('id_generator') WHERE name = 'max_id' AND type LIKE '%INT%') AS wide,
  (SELECT group_concat(name) FROM pragma_table_info('id_generator') WHERE type LIKE '%INT%') AS integers,
  (SELECT count(notice) FROM id_generator WHERE 0) AS migrated
FROM pragma_journal_mode, pragma_database_list WHERE name = 'main'`)
}
