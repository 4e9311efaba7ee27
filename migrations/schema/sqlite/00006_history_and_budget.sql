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
INSERT OR IGNORE INTO allot_history (id, database_id, server_name, heartbeat_ms)
VALUES (1, lower(hex(randomblob(16))), 'sqlite', CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER));

-- In schema 5, each row names the server that last wrote it. Only a row that was copied from
-- another kind of database must jump. Its next use moves max_id up to jumped_to.
UPDATE id_generator SET jumped_to = CAST(min(9223372036854775807, max(ceiling_id, max_id + 1000000)
  + ceiling_rate / 1000.0 * max((SELECT heartbeat_ms FROM allot_history) - ceiling_ms, 0)) AS INTEGER)
WHERE server_identity NOT IN ('', 'sqlite/');
UPDATE allot_tickets SET origin = '0||' WHERE id = -1 AND origin = 'sqlite//';

-- With its columns gone, the older release can neither reserve nor take a serial.
DROP TABLE IF EXISTS allot_server;
ALTER TABLE id_generator DROP COLUMN server_identity;
ALTER TABLE id_generator DROP COLUMN ceiling_id;
ALTER TABLE id_generator DROP COLUMN ceiling_ms;
ALTER TABLE id_generator DROP COLUMN ceiling_rate;
ALTER TABLE id_generator DROP COLUMN usage_rate;
ALTER TABLE id_generator ADD COLUMN paid_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN budget_left BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN budget_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN budget_burst BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN budget_rate BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN failover_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN retired_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN start_after BIGINT NOT NULL DEFAULT 0;
ALTER TABLE id_generator ADD COLUMN notice BIGINT NOT NULL DEFAULT 0;
CREATE INDEX id_generator_notice ON id_generator (notice);
UPDATE id_generator SET budget_left = 9223372036854775807, budget_ms = 1;

ALTER TABLE allot_serials ADD COLUMN base_number BIGINT NOT NULL DEFAULT 0;
ALTER TABLE allot_serials ADD COLUMN budget_left BIGINT NOT NULL DEFAULT 0;
ALTER TABLE allot_serials ADD COLUMN budget_ms BIGINT NOT NULL DEFAULT 0;
UPDATE allot_serials SET base_number = max(last_number, 0);

-- +goose Down
DROP TABLE IF EXISTS allot_failovers;
DROP TABLE IF EXISTS allot_history;
