-- +goose Up
CREATE TABLE IF NOT EXISTS id_generator (
  biz_tag    VARCHAR(64) NOT NULL PRIMARY KEY,
  max_id     BIGINT NOT NULL,
  step       INT NOT NULL DEFAULT 1000,
  updated_at TIMESTAMPTZ NOT NULL DEFAULT CURRENT_TIMESTAMP
);

-- +goose Down
DROP TABLE IF EXISTS id_generator;
