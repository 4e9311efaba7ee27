-- +goose Up
CREATE TABLE IF NOT EXISTS allot_server (
  id              INT NOT NULL PRIMARY KEY,
  server_identity VARCHAR(191) NOT NULL,
  since_ms        BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS allot_snowflake (
  id             INT NOT NULL PRIMARY KEY,
  layout         VARCHAR(191) NOT NULL,
  since_ms       BIGINT NOT NULL,
  fence_ms       BIGINT NOT NULL,
  spare_fence_ms BIGINT NOT NULL,
  revision       BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS allot_leases (
  worker   INT NOT NULL PRIMARY KEY,
  token    VARCHAR(32) NOT NULL,
  holder   VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  from_ms  BIGINT NOT NULL,
  until_ms BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS allot_serials (
  tag_key     VARCHAR(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL PRIMARY KEY,
  tag         VARCHAR(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  pattern     VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  digits      INT NOT NULL,
  zone_name   VARCHAR(64) NOT NULL,
  reset_each  VARCHAR(8) NOT NULL,
  last_date   INT NOT NULL,
  last_number BIGINT NOT NULL,
  since_ms    BIGINT NOT NULL,
  revision    BIGINT NOT NULL
) ENGINE = InnoDB;

-- Names the server that the tables were made on, so that a replica or a dump
-- that missed the very first lease or serial can tell that it is a copy.
-- MariaDB runs only the M comments, and MySQL only the numbered one.
SET @allot_server = COALESCE(
  /*M! (SELECT CONCAT('galera:', variable_value) FROM information_schema.global_status
        WHERE variable_name = 'wsrep_cluster_state_uuid' AND variable_value REGEXP '[1-9a-f]'), */
  (SELECT CONCAT(/*!50700 @@server_uuid, */ /*M! @@GLOBAL.server_id, ':', @@port, */
     '/', COALESCE(FLOOR(UNIX_TIMESTAMP(create_time)), 0), '/',
     (SELECT UNIX_TIMESTAMP() - CAST(variable_value AS SIGNED)
      FROM /*!50700 performance_schema.global_status */ /*M! information_schema.global_status */ WHERE variable_name = 'Uptime'))
   FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'id_generator'));
INSERT IGNORE INTO allot_server (id, server_identity, since_ms) VALUES (1, @allot_server, -1);

-- +goose Down
DROP TABLE IF EXISTS allot_serials;
DROP TABLE IF EXISTS allot_leases;
DROP TABLE IF EXISTS allot_snowflake;
DROP TABLE IF EXISTS allot_server;
