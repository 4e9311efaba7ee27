-- +goose Up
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
  revision        BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS allot_failovers (
  to_ms   BIGINT NOT NULL PRIMARY KEY,
  from_ms BIGINT NOT NULL,
  late    SMALLINT NOT NULL,
  reason  VARCHAR(255) NOT NULL
);

-- Restoring a dump gives this view a new value. VACUUM, REINDEX and the like do not.
CREATE MATERIALIZED VIEW IF NOT EXISTS allot_restore_marker AS SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS made_at;

-- This table is empty after a crash, and in a base backup.
CREATE UNLOGGED TABLE IF NOT EXISTS allot_crash_marker (id INT NOT NULL PRIMARY KEY);

-- +goose StatementBegin
DO $$
DECLARE
  now_ms   bigint := extract(epoch FROM clock_timestamp()) * 1000;
  started  text := extract(epoch FROM pg_postmaster_start_time());
  aurora   boolean := to_regproc('aurora_version') IS NOT NULL;
  server   text := (SELECT system_identifier FROM pg_control_system()) || ':';
  here     text[];
  applied  bigint := 0;
  tags     record;
  arrival  record;
BEGIN
  LOCK TABLE id_generator;
  IF NOT aurora THEN
    server := server || left(pg_walfile_name(pg_current_wal_lsn()), 8);
  END IF;

  -- Record this server's identity in the form that a running process compares it in, so that
  -- even a copy that was taken before the first heartbeat is known for a copy.
  IF NOT EXISTS (SELECT FROM allot_history) THEN
    REFRESH MATERIALIZED VIEW allot_restore_marker; -- a dump of the schema alone leaves it empty
    INSERT INTO allot_crash_marker (id) VALUES (1) ON CONFLICT DO NOTHING;
    INSERT INTO allot_history (id, database_id, server_name, marker, boot, lossy, heartbeat_ms)
    SELECT 1, md5(random() || started), server, oid || '/' || made_at, (date_part('epoch', pg_postmaster_start_time()) * 1000)::bigint::text,
      (current_setting('fsync') <> 'on')::int, now_ms
    FROM pg_database, allot_restore_marker WHERE datname = current_database();
  END IF;
  IF EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'id_generator'::regclass AND attname = 'paid_id') THEN
    RETURN;
  END IF;

  -- In schema 5, each row names the server that last wrote it, and must jump if that is
  -- another server. The statements below carry those pending jumps over to schema 6.
  here[1] := server || CASE WHEN aurora THEN started ELSE '' END || '/' || 'id_generator'::regclass::oid;
  here[2] := here[1] || '/' || started;
  SELECT COALESCE(bool_or(server_identity = ANY (here)), false) AS here, NULLIF(max(GREATEST(usage_ms, ceiling_ms)), 0) AS written INTO tags FROM id_generator;
  SELECT server_identity = ANY (here) AS here, since_ms INTO arrival FROM allot_server;
  IF NOT tags.here AND NOT arrival.here THEN
    -- No row names this server, so the tables are an old copy, and every counter must jump.
    INSERT INTO allot_failovers VALUES (now_ms, LEAST(COALESCE(tags.written, now_ms - 86400000), now_ms), 0, 'the tables were a copy when they were upgraded');
  ELSIF (NOT arrival.here OR arrival.since_ms > 0) AND (EXISTS (SELECT FROM allot_serials) OR EXISTS (SELECT FROM allot_snowflake)) THEN
    -- The server has changed at some time. The tags have jumped, but the series and the leases may not have.
    applied := CASE WHEN arrival.here THEN arrival.since_ms ELSE now_ms END;
    INSERT INTO allot_failovers VALUES (applied, applied - 86400000, 0, 'the server had changed before the upgrade');
  END IF;
  UPDATE allot_history SET failover_ms = (SELECT COALESCE(max(to_ms), 0) FROM allot_failovers);
  UPDATE allot_tickets SET origin = applied || '||'
  WHERE id = -1 AND origin IN (here[1] || '/' || 'allot_tickets'::regclass::oid, here[2] || '/' || 'allot_tickets'::regclass::oid);

  -- A max_id below jumped_to is moved up to it at the tag's next use.
  UPDATE id_generator SET jumped_to = LEAST(9223372036854775807,
    GREATEST(ceiling_id, CASE WHEN max_rate > 0 AND ceiling_rate = max_rate THEN 0 ELSE max_id + 1000000.0 END) + floor(ceiling_rate / 1000.0 * GREATEST(now_ms - ceiling_ms, 0)))
  WHERE server_identity <> '' AND server_identity <> ALL (here);

  -- These defaults give the existing rows a full bucket. The next statement sets those for new rows.
  EXECUTE 'ALTER TABLE id_generator
    ADD COLUMN paid_id BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN budget_left BIGINT NOT NULL DEFAULT 9223372036854775807,
    ADD COLUMN budget_ms BIGINT NOT NULL DEFAULT 1,
    ADD COLUMN budget_burst BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN budget_rate BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN failover_ms BIGINT NOT NULL DEFAULT ' || applied || ',
    ADD COLUMN retired_ms BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN start_after BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN notice BIGINT NOT NULL DEFAULT 0';
  ALTER TABLE id_generator ALTER budget_left SET DEFAULT 0, ALTER budget_ms SET DEFAULT 0, ALTER failover_ms SET DEFAULT 0;
  CREATE INDEX id_generator_notice ON id_generator (notice);
  CREATE INDEX id_generator_sort_key ON id_generator (lower(biz_tag::text COLLATE "C")); -- for listing tags, and finding them by prefix

  -- With room left in its page, a row is updated without touching the table's four indexes.
  IF (SELECT reloptions FROM pg_class WHERE oid = 'id_generator'::regclass) IS NULL THEN
    ALTER TABLE id_generator SET (fillfactor = 70);
  END IF;

  -- With its columns gone, the older release cannot reserve.
  ALTER TABLE id_generator DROP server_identity;
  ALTER TABLE allot_serials ADD base_number BIGINT NOT NULL DEFAULT 0, ADD budget_left BIGINT NOT NULL DEFAULT 0, ADD budget_ms BIGINT NOT NULL DEFAULT 0;
  UPDATE allot_serials SET base_number = GREATEST(last_number, 0);
END $$;
-- +goose StatementEnd

ALTER TABLE id_generator DROP IF EXISTS server_identity, DROP IF EXISTS ceiling_id, DROP IF EXISTS ceiling_ms, DROP IF EXISTS ceiling_rate, DROP IF EXISTS usage_rate;
DROP TABLE IF EXISTS allot_server;

-- +goose Down
DROP TABLE IF EXISTS allot_crash_marker;
DROP MATERIALIZED VIEW IF EXISTS allot_restore_marker;
DROP TABLE IF EXISTS allot_failovers;
DROP TABLE IF EXISTS allot_history;
