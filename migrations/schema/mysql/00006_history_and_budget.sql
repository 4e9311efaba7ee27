-- +goose Up
-- The two dump_check columns show that a dump is being loaded. Each holds 16777215, which
-- a dump rounds to 16777200. A dump loads tables in the order of their names, so a rounded
-- value in allot_history means that the load has begun, and one in id_generator_marker
-- that every table with a counter has been loaded.
CREATE TABLE IF NOT EXISTS allot_history (
  id              INT NOT NULL PRIMARY KEY,
  database_id     VARCHAR(40) NOT NULL,
  server_name     VARCHAR(191) NOT NULL DEFAULT '',
  cluster_name    VARCHAR(191) NOT NULL DEFAULT '',
  marker          VARCHAR(64) NOT NULL DEFAULT '',
  boot            VARCHAR(32) NOT NULL DEFAULT '',
  lossy           SMALLINT NOT NULL DEFAULT 0,
  heartbeat_ms    BIGINT NOT NULL,
  silence_from_ms BIGINT NOT NULL DEFAULT 0,
  silence_to_ms   BIGINT NOT NULL DEFAULT 0,
  processes       BIGINT NOT NULL DEFAULT 0,
  failover_ms     BIGINT NOT NULL DEFAULT 0,
  sealed_ms       BIGINT NOT NULL DEFAULT 0,
  region          INT NOT NULL DEFAULT 0,
  first_worker    BIGINT NOT NULL DEFAULT 0,
  worker_count    BIGINT NOT NULL DEFAULT 0,
  notices         BIGINT NOT NULL DEFAULT 0,
  revision        BIGINT NOT NULL DEFAULT 0,
  dump_check      FLOAT NOT NULL DEFAULT 0
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS allot_failovers (
  to_ms   BIGINT NOT NULL PRIMARY KEY,
  from_ms BIGINT NOT NULL,
  late    SMALLINT NOT NULL,
  reason  VARCHAR(255) NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS id_generator_marker (
  id         INT NOT NULL PRIMARY KEY,
  dump_check FLOAT NOT NULL
) ENGINE = InnoDB COMMENT 'Allot takes a new copy of this table for a restore. Do not alter it.';
INSERT IGNORE INTO id_generator_marker (id, dump_check) VALUES (1, 16777215);

-- Record this server's identity in the form that a running process compares it in, so that
-- even a copy that was taken before the first heartbeat is known for a copy. Of the
-- executable comments, MariaDB runs only those with an M, and MySQL only the numbered ones.
SET @allot_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000,
  @allot_id = REPLACE(UUID(), '-', ''),
  @allot_server = CONCAT(/*!50700 @@server_uuid */ /*M! @@GLOBAL.server_id, ':', @@port */),
  @allot_lossy = @@innodb_flush_log_at_trx_commit NOT IN (1, 3) OR (@@log_bin AND @@sync_binlog <> 1),
  @allot_boot = (SELECT CONCAT(FLOOR(UNIX_TIMESTAMP()) - CAST(variable_value AS SIGNED))
    FROM /*!50700 performance_schema.global_status */ /*M! information_schema.global_status */ WHERE variable_name = 'Uptime'),
  @allot_galera = (SELECT variable_value FROM /*!50700 performance_schema.global_status */ /*M! information_schema.global_status */
    WHERE variable_name = 'wsrep_cluster_state_uuid' AND variable_value REGEXP '[1-9a-f]'),
  @allot_galera_name = (SELECT variable_value FROM /*!50700 performance_schema.global_variables */ /*M! information_schema.global_variables */
    WHERE variable_name = 'wsrep_cluster_name'),
  @allot_marker = (SELECT CONCAT(FLOOR(UNIX_TIMESTAMP(create_time))) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'id_generator_marker');
INSERT IGNORE INTO allot_history (id, database_id, server_name, cluster_name, marker, boot, lossy, heartbeat_ms, dump_check)
VALUES (1, @allot_id, @allot_server, COALESCE(CONCAT(@allot_galera, '/', @allot_galera_name), ''), COALESCE(@allot_marker, ''), @allot_boot, @allot_lossy, @allot_now, 16777215);

-- In schema 5, each row names the server that last wrote it, and must jump if that is
-- another server. The statements below carry those pending jumps over to schema 6.
-- MySQL commits DDL at once, so this migration may be rerun after stopping halfway. Each
-- step is therefore a prepared statement that does nothing once its columns are gone.
SET @allot_now = (SELECT heartbeat_ms FROM allot_history WHERE id = 1),
  @allot_old_tags = NOT EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'id_generator' AND column_name = 'paid_id'),
  @allot_old_server = EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'allot_server'),
  @allot_table = CAST((SELECT CONCAT(@allot_server, '/', COALESCE(FLOOR(UNIX_TIMESTAMP(create_time)), 0)) FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_name = 'id_generator') AS BINARY),
  @allot_tickets = CAST((SELECT CONCAT('/', COALESCE(FLOOR(UNIX_TIMESTAMP(create_time)), 0)) FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_name = 'allot_tickets') AS BINARY);
SET @allot_booted = CAST(CONCAT(@allot_table, '/', @allot_boot) AS BINARY), @allot_cluster = CAST(CONCAT('galera:', COALESCE(@allot_galera, '?')) AS BINARY),
  @allot_here = 'CAST(server_identity AS BINARY) IN (@allot_table, @allot_booted, @allot_cluster)';

-- If no row names this server, the tables are an old copy: record a failover that every
-- counter will jump for. If the tags name it, but the server has changed at some time,
-- record a failover that only the series and the leases will jump for.
SET @allot_ddl = IF(@allot_old_tags AND @allot_old_server, CONCAT('INSERT IGNORE INTO allot_failovers (to_ms, from_ms, late, reason)
  SELECT IF(s.here, s.since_ms, @allot_now), IF(s.here OR t.written = 0, IF(s.here, s.since_ms, @allot_now) - 86400000, LEAST(t.written, @allot_now)), 0,
    IF(s.here OR t.here, ''the server had changed before the upgrade'', ''the tables were a copy when they were upgraded'')
  FROM (SELECT ', @allot_here, ' AS here, since_ms FROM allot_server) s,
    (SELECT COALESCE(MAX(', @allot_here, '), 0) AS here, COALESCE(MAX(GREATEST(usage_ms, ceiling_ms)), 0) AS written FROM id_generator) t
  WHERE IF(s.here OR t.here, (NOT s.here OR s.since_ms > 0) AND (EXISTS (SELECT 1 FROM allot_serials) OR EXISTS (SELECT 1 FROM allot_snowflake)), 1)'), 'DO 0');
PREPARE allot_ddl FROM @allot_ddl;
EXECUTE allot_ddl;
UPDATE allot_history SET failover_ms = (SELECT COALESCE(MAX(to_ms), 0) FROM allot_failovers) WHERE id = 1 AND revision = 0;
SET @allot_applied = (SELECT COALESCE(MAX(to_ms), 0) FROM allot_failovers WHERE reason = 'the server had changed before the upgrade');

-- From here on, the older release can neither take a serial nor renew a lease.
DROP TABLE IF EXISTS allot_server;
SET @allot_ddl = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'allot_serials' AND column_name = 'budget_ms'), 'DO 0',
  'ALTER TABLE allot_serials ADD COLUMN base_number BIGINT NOT NULL DEFAULT 0, ADD COLUMN budget_left BIGINT NOT NULL DEFAULT 0, ADD COLUMN budget_ms BIGINT NOT NULL DEFAULT 0');
PREPARE allot_ddl FROM @allot_ddl;
EXECUTE allot_ddl;
UPDATE allot_serials SET base_number = GREATEST(last_number, 0) WHERE budget_ms = 0;
UPDATE allot_tickets SET origin = CONCAT(@allot_applied, '||')
WHERE id = -1 AND @allot_old_tags AND CAST(origin AS BINARY) IN (CONCAT(@allot_table, @allot_tickets), CONCAT(@allot_booted, @allot_tickets), @allot_cluster);

-- A max_id below jumped_to is moved up to it at the tag's next use.
SET @allot_ddl = IF(@allot_old_tags, CONCAT('UPDATE id_generator SET jumped_to = LEAST(9223372036854775807,
    GREATEST(ceiling_id, IF(max_rate > 0 AND ceiling_rate = max_rate, 0, max_id + 1000000.0)) + FLOOR(ceiling_rate / 1000 * GREATEST(@allot_now - ceiling_ms, 0)))
  WHERE server_identity <> '''' AND NOT ', @allot_here), 'DO 0');
PREPARE allot_ddl FROM @allot_ddl;
EXECUTE allot_ddl;

-- Dropping its columns also stops the older release from reserving. The defaults here give
-- the existing rows a full bucket; the last statement sets the defaults for new rows.
SET @allot_ddl = IF(@allot_old_tags, CONCAT('ALTER TABLE id_generator
  DROP COLUMN server_identity, DROP COLUMN ceiling_id, DROP COLUMN ceiling_ms, DROP COLUMN ceiling_rate, DROP COLUMN usage_rate,
  ADD COLUMN paid_id BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN budget_left BIGINT NOT NULL DEFAULT 9223372036854775807,
  ADD COLUMN budget_ms BIGINT NOT NULL DEFAULT 1,
  ADD COLUMN budget_burst BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN budget_rate BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN failover_ms BIGINT NOT NULL DEFAULT ', @allot_applied, ',
  ADD COLUMN retired_ms BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN start_after BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN notice BIGINT NOT NULL DEFAULT 0,
  ADD KEY id_generator_notice (notice)'), 'DO 0');
PREPARE allot_ddl FROM @allot_ddl;
EXECUTE allot_ddl;
DEALLOCATE PREPARE allot_ddl;
ALTER TABLE id_generator ALTER COLUMN budget_left SET DEFAULT 0, ALTER COLUMN budget_ms SET DEFAULT 0, ALTER COLUMN failover_ms SET DEFAULT 0;

-- +goose Down
DROP TABLE IF EXISTS id_generator_marker;
DROP TABLE IF EXISTS allot_failovers;
DROP TABLE IF EXISTS allot_history;
