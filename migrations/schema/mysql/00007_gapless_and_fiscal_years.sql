-- +goose Up
-- Names and scopes are bytes, so that no collation or connection charset can
-- merge two counters or split one.
CREATE TABLE IF NOT EXISTS allot_gapless_series (
  name_key    VARBINARY(255) NOT NULL PRIMARY KEY,
  name        VARBINARY(128) NOT NULL,
  pattern     VARBINARY(255) NOT NULL,
  digits      INT NOT NULL,
  zone_name   VARCHAR(64) NOT NULL,
  reset_each  VARCHAR(8) NOT NULL,
  year_starts INT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS allot_gapless_counters (
  name         VARBINARY(128) NOT NULL,
  scope        VARBINARY(128) NOT NULL,
  period_key   VARBINARY(10) NOT NULL,
  first_number BIGINT NOT NULL DEFAULT 1,
  last_number  BIGINT NOT NULL,
  PRIMARY KEY (name, scope, period_key),
  KEY by_period (name, period_key, scope)
) ENGINE = InnoDB;

-- MySQL commits DDL at once and has no ADD COLUMN IF NOT EXISTS, and this step must be repeatable.
SET @allot_ddl = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'allot_serials' AND column_name = 'year_starts'), 'DO 0',
  'ALTER TABLE allot_serials ADD COLUMN year_starts INT NOT NULL DEFAULT 1');
PREPARE allot_ddl FROM @allot_ddl;
EXECUTE allot_ddl;
DEALLOCATE PREPARE allot_ddl;

-- +goose Down
DROP TABLE IF EXISTS allot_gapless_counters;
DROP TABLE IF EXISTS allot_gapless_series;
