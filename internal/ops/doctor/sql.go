package doctor

// These select the name and value of each setting that bears on failover. A setting
// that the server lacks has no row.
const (
	selectMySQLReplication = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'server_id', 'auto_increment_increment', 'group_replication_single_primary_mode', 'wsrep_cluster_name')"

	selectPostgresReplication = `SELECT name AS "Variable_name", value AS "Value" FROM (VALUES
  ('full_page_writes', current_setting('full_page_writes')),
  ('standbys', (SELECT count(*)::text FROM pg_stat_replication)),
  ('subscribed', (SELECT count(*)::text FROM pg_subscription_rel WHERE srrelid = to_regclass('id_generator')))
) AS settings (name, value)`
)

// selectLayout selects the layout of leased Snowflake IDs, if any worker has been leased.
const selectLayout = "SELECT layout FROM allot_snowflake"
