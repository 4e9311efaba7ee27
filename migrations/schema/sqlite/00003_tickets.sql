-- +goose Up
-- Row -1 holds the range that tickets may come from. It shares the table so
-- that whatever empties the table takes the range too.
CREATE TABLE IF NOT EXISTS allot_tickets (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  trip        BIGINT,
  origin      VARCHAR(191),
  range_after BIGINT,
  range_last  BIGINT,
  range_size  BIGINT,
  range_ms    BIGINT
);

-- +goose Down
DROP TABLE IF EXISTS allot_tickets;
