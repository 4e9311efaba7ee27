-- +goose Up
CREATE TABLE IF NOT EXISTS allot_server (
  id              INT NOT NULL PRIMARY KEY,
  server_identity VARCHAR(191) NOT NULL,
  since_ms        BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS allot_snowflake (
  id             INT NOT NULL PRIMARY KEY,
  layout         VARCHAR(191) NOT NULL,
  since_ms       BIGINT NOT NULL,
  fence_ms       BIGINT NOT NULL,
  spare_fence_ms BIGINT NOT NULL,
  revision       BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS allot_leases (
  worker   INT NOT NULL PRIMARY KEY,
  token    VARCHAR(32) NOT NULL,
  holder   VARCHAR(128) NOT NULL,
  from_ms  BIGINT NOT NULL,
  until_ms BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS allot_serials (
  tag_key     VARCHAR(64) NOT NULL PRIMARY KEY,
  tag         VARCHAR(64) NOT NULL,
  pattern     VARCHAR(255) NOT NULL,
  digits      INT NOT NULL,
  zone_name   VARCHAR(64) NOT NULL,
  reset_each  VARCHAR(8) NOT NULL,
  last_date   INT NOT NULL,
  last_number BIGINT NOT NULL,
  since_ms    BIGINT NOT NULL,
  revision    BIGINT NOT NULL
);

-- Names the server that the tables were made on, so that a replica or a dump
-- that missed the very first lease or serial can tell that it is a copy.
INSERT OR IGNORE INTO allot_server (id, server_identity, since_ms) VALUES (1, 'sqlite/', -1);

-- +goose Down
DROP TABLE IF EXISTS allot_serials;
DROP TABLE IF EXISTS allot_leases;
DROP TABLE IF EXISTS allot_snowflake;
DROP TABLE IF EXISTS allot_server;
