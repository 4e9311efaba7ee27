package sqltext

import "time"

const selectSeries = "SELECT tag, pattern, zone_name, reset_each, year_starts, digits, last_date, last_number, base_number, budget_left, budget_ms, since_ms, revision FROM allot_serials"

// ListSeries reads every row of allot_serials.
const ListSeries = selectSeries + " ORDER BY tag_key"

// SelectSeries reads one row of allot_serials. Parameter: the tag in lower case.
func (d Dialect) SelectSeries(lock bool) string {
	return d.bind(selectSeries + " WHERE tag_key = ?" + d.locking(lock))
}

// InsertSeries adds a row that has issued nothing. Parameters: tag_key, tag,
// pattern, zone_name, reset_each, year_starts, digits, budget_left, budget_ms, since_ms.
func (d Dialect) InsertSeries() string {
	return d.bind("INSERT INTO allot_serials (tag_key, tag, pattern, zone_name, reset_each, year_starts, digits, budget_left, budget_ms, since_ms, last_date, last_number, revision) " +
		"VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0)")
}

// UpdateSeries writes a row, unless it has changed or too much time has passed since it was read.
// Parameters: digits, last_date, last_number, base_number, budget_left, budget_ms,
// since_ms, revision; tag_key; the last_number and revision that were read; the
// latest time at which the write may happen; and those of [Dialect.Guard].
func (d Dialect) UpdateSeries(lock time.Duration) string {
	return d.bind("UPDATE allot_serials SET digits = ?, last_date = ?, last_number = ?, base_number = ?, budget_left = ?, budget_ms = ?, since_ms = ?, revision = ?" +
		"\nWHERE tag_key = ? AND last_number = ? AND revision = ? AND " + d.now() + " <= ?\n  AND " + d.Guard(lock))
}
