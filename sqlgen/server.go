package sqlgen

// Parts of queries on MySQL's information_schema.
const (
	ours    = "table_schema = DATABASE() AND table_name = 'id_generator'"
	created = "CONCAT(COALESCE(FLOOR(UNIX_TIMESTAMP(create_time)), 0))"
)

// probe returns two columns that are cheap enough for every transaction: the
// server's time, and a fingerprint that changes whenever the connection leads
// to another server, or to one that has restarted or changed a setting that
// [Dialect.Inspect] reads. The upper bits of UUID_SHORT are the start time, and
// also tick every 2^24 calls, which costs no more than an inspection.
func (d Dialect) probe() string {
	return d.pick(
		"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000 AS now_ms, "+
			"CONCAT_WS('/', "+d.serverName()+", @@hostname, UUID_SHORT() >> 24, @@read_only, @@innodb_flush_log_at_trx_commit, @@sync_binlog) AS fingerprint",
		"(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now_ms, "+
			"concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), pg_is_in_recovery(), current_setting('transaction_read_only'), current_setting('fsync'), 'id_generator'::regclass::oid) AS fingerprint",
		"CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) AS now_ms, '' AS fingerprint")
}

func (d Dialect) serverName() string {
	if d == MariaDB {
		return "CONCAT(@@GLOBAL.server_id, ':', @@port)"
	}
	return "@@server_uuid"
}

// Probe selects the server's time in Unix milliseconds, and its fingerprint.
func (d Dialect) Probe() string { return "SELECT " + d.probe() }

// Inspect selects what identifies the server and its copy of id_generator, and
// what decides whether a commit there can be trusted. It needs no privilege
// beyond SELECT on the table.
//
// PostgreSQL's replicas share a system identifier, and right after a promotion
// only the WAL file's name shows the new timeline. Aurora has no WAL files, so
// there each start counts as a new server. The table's creation time or
// OID tells a loaded dump from the original, even on the same server.
func (d Dialect) Inspect() string {
	status := "performance_schema" // slow to read, so only when the boot matters
	if d == MariaDB {
		status = "information_schema"
	}
	return d.pick(`SELECT `+d.serverName()+` AS server,
  `+created+` AS copy,
  IF(@@innodb_flush_log_at_trx_commit = 1 AND (NOT @@log_bin OR @@sync_binlog = 1), '',
    (SELECT CONCAT(UNIX_TIMESTAMP() - CAST(variable_value AS SIGNED)) FROM `+status+`.global_status WHERE variable_name = 'Uptime')) AS boot,
  @@innodb_flush_log_at_trx_commit <> 0 AS writes,
  @@innodb_flush_log_at_trx_commit IN (1, 3) AS flushes,
  NOT @@log_bin OR @@sync_binlog = 1 AS syncs_log,
  CONCAT(@@read_only) NOT IN ('0', 'OFF') AS read_only,
  COALESCE(engine, 'a view') AS storage,
  COALESCE(engine = 'InnoDB', 0) AS crash_safe,
  EXISTS (SELECT 1 FROM information_schema.statistics WHERE `+ours+` AND index_name = 'PRIMARY') AS keyed,
  EXISTS (SELECT 1 FROM information_schema.columns WHERE `+ours+` AND column_name = 'max_id' AND data_type = 'bigint') AS wide
FROM information_schema.tables WHERE `+ours,

		`SELECT (SELECT system_identifier FROM pg_control_system()) || ':' ||
    CASE WHEN pg_is_in_recovery() THEN ''
      WHEN to_regproc('aurora_version') IS NOT NULL THEN extract(epoch FROM pg_postmaster_start_time())::text
      ELSE left(pg_walfile_name(pg_current_wal_lsn()), 8) END AS server,
  c.oid::text AS copy,
  extract(epoch FROM pg_postmaster_start_time())::text AS boot,
  true AS writes,
  current_setting('fsync') = 'on' AS flushes,
  true AS syncs_log,
  pg_is_in_recovery() OR current_setting('transaction_read_only') = 'on' AS read_only,
  CASE c.relpersistence WHEN 'p' THEN 'a view or foreign table' WHEN 'u' THEN 'UNLOGGED' ELSE 'TEMPORARY' END AS storage,
  c.relpersistence = 'p' AND c.relkind = 'r' AS crash_safe,
  EXISTS (SELECT 1 FROM pg_index WHERE indrelid = c.oid AND indisprimary) AS keyed,
  EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = c.oid AND attname = 'max_id' AND atttypid = 'bigint'::regtype) AS wide
FROM pg_class c WHERE c.oid = 'id_generator'::regclass`,

		`SELECT 'sqlite' AS server, '' AS copy, '' AS boot, 1 AS writes, 1 AS flushes, 1 AS syncs_log,
  (SELECT query_only FROM pragma_query_only) AS read_only,
  'in a file with journal_mode=' || journal_mode AS storage,
  journal_mode NOT IN ('off', 'memory') OR (SELECT file FROM pragma_database_list WHERE name = 'main') = '' AS crash_safe,
  EXISTS (SELECT 1 FROM pragma_table_info('id_generator') WHERE pk > 0) AS keyed,
  EXISTS (SELECT 1 FROM pragma_table_info('id_generator') WHERE name = 'max_id' AND type LIKE '%INT%') AS wide
FROM pragma_journal_mode`)
}

// GaleraCluster selects the name and value of the status variable that holds a
// Galera cluster's identity. Elsewhere in the MySQL family it gives no row or
// an empty value.
const GaleraCluster = "SHOW GLOBAL STATUS LIKE 'wsrep_cluster_state_uuid'"
