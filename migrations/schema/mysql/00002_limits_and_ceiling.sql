-- +goose Up
-- MySQL has no ADD COLUMN IF NOT EXISTS, and commits DDL before the version is
-- recorded, so the one ALTER runs only if its last column is missing.
SET @allot_ddl = IF(EXISTS (
  SELECT 1 FROM information_schema.columns
  WHERE table_schema = DATABASE() AND table_name = 'id_generator' AND column_name = 'tag_key'
), 'DO 0', 'ALTER TABLE id_generator
  ADD COLUMN max_step BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN id_limit BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN max_rate BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN advanced_past BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN revision BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN server_identity VARCHAR(128) NOT NULL DEFAULT '''',
  ADD COLUMN ceiling_id BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN ceiling_ms BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN ceiling_rate BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN jumped_to BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN jumped_ms BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN usage_ms BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN usage_rate DOUBLE PRECISION NOT NULL DEFAULT 0,
  ADD COLUMN usage_seconds DOUBLE PRECISION NOT NULL DEFAULT 0,
  ADD COLUMN usage_reservations DOUBLE PRECISION NOT NULL DEFAULT 0,
  ADD COLUMN usage_reserved DOUBLE PRECISION NOT NULL DEFAULT 0,
  ADD COLUMN usage_issued DOUBLE PRECISION NOT NULL DEFAULT 0,
  ADD COLUMN usage_starts DOUBLE PRECISION NOT NULL DEFAULT 0,
  ADD COLUMN usage_closes DOUBLE PRECISION NOT NULL DEFAULT 0,
  ADD COLUMN tag_key VARCHAR(191) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin AS (LOWER(biz_tag)) STORED,
  ADD UNIQUE KEY id_generator_tag_key (tag_key)');
PREPARE allot_ddl FROM @allot_ddl;
EXECUTE allot_ddl;
DEALLOCATE PREPARE allot_ddl;

-- +goose Down
-- The columns go with the table.
