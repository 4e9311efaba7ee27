-- +goose Up
CREATE TABLE IF NOT EXISTS allot_adoptions (
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  column_name  VARCHAR(64) NOT NULL,
  biz_tag      VARCHAR(64) NOT NULL,
  stage        VARCHAR(16) NOT NULL,
  fence        BIGINT NOT NULL,
  native_id    BIGINT NOT NULL,
  own_limit    BIGINT NOT NULL,
  PRIMARY KEY (table_schema, table_name)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
CREATE TABLE IF NOT EXISTS allot_imports (
  system_name  VARCHAR(16) NOT NULL,
  biz_tag      VARCHAR(64) NOT NULL,
  sources      TEXT NOT NULL,
  source_table VARCHAR(300) NOT NULL,
  source_name  VARCHAR(255) NOT NULL,
  source_id    BIGINT NOT NULL,
  fence        BIGINT NOT NULL,
  imported_ms  BIGINT NOT NULL,
  PRIMARY KEY (system_name, biz_tag)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- +goose Down
DROP TABLE IF EXISTS allot_imports;
DROP TABLE IF EXISTS allot_adoptions;
