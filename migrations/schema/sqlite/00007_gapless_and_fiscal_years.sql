-- +goose Up
CREATE TABLE IF NOT EXISTS allot_gapless_series (
  name_key    VARCHAR(255) NOT NULL PRIMARY KEY,
  name        VARCHAR(128) NOT NULL,
  pattern     VARCHAR(255) NOT NULL,
  digits      INT NOT NULL,
  zone_name   VARCHAR(64) NOT NULL,
  reset_each  VARCHAR(8) NOT NULL,
  year_starts INT NOT NULL
);

CREATE TABLE IF NOT EXISTS allot_gapless_counters (
  name         VARCHAR(128) NOT NULL,
  scope        VARCHAR(128) NOT NULL,
  period_key   VARCHAR(10) NOT NULL,
  first_number BIGINT NOT NULL DEFAULT 1,
  last_number  BIGINT NOT NULL,
  PRIMARY KEY (name, scope, period_key)
) WITHOUT ROWID;

ALTER TABLE allot_serials ADD COLUMN year_starts INT NOT NULL DEFAULT 1;

-- +goose Down
DROP TABLE IF EXISTS allot_gapless_counters;
DROP TABLE IF EXISTS allot_gapless_series;
