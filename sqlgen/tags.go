package sqlgen

import "strings"

// stateColumns are written by every change of a row. The settings are not among
// them, so a reservation never undoes an operator's edit.
const stateColumns = "advanced_past, server_identity, ceiling_id, ceiling_ms, ceiling_rate, jumped_to, jumped_ms, " +
	"usage_ms, usage_rate, usage_seconds, usage_reservations, usage_reserved, usage_issued, usage_starts, usage_closes"

// maxID reads the counter so that any damage shows as a value out of range.
// SQLite turns a sum past 2^63 into a float, and lets any column hold text.
func (d Dialect) maxID() string {
	if d == SQLite {
		return "CASE WHEN typeof(max_id) = 'integer' OR (typeof(max_id) = 'real' AND max_id > 9.2e18) THEN CAST(max_id AS INTEGER) ELSE -1 END AS max_id"
	}
	return "COALESCE(max_id, -1) AS max_id"
}

func (d Dialect) tagColumns() string {
	return "biz_tag, " + d.maxID() + ", COALESCE(step, 0) AS step, max_step, id_limit, max_rate, revision, " + stateColumns
}

// PeekTag reads one row, with the columns of [Dialect.Probe]. Parameter: the tag.
func (d Dialect) PeekTag() string { return d.selectTag("") }

// SelectTag is PeekTag with the copy of [Dialect.Inspect] where the fingerprint
// lacks it, which costs the MySQL family a look at the catalogue.
func (d Dialect) SelectTag(lock bool) string {
	// The catalogue gives no row while Galera is aborting the statement.
	const copyColumn = ", COALESCE((SELECT " + created + " FROM information_schema.tables WHERE " + ours + "), 'unknown') AS copy"
	return d.selectTag(d.pick(copyColumn, "", "")) + d.locking(lock)
}

func (d Dialect) selectTag(more string) string {
	return d.bind("SELECT " + d.tagColumns() + ", " + d.probe() + more + " FROM id_generator WHERE biz_tag = ?")
}

// SelectTags reads every row.
func (d Dialect) SelectTags() string { return "SELECT " + d.tagColumns() + " FROM id_generator" }

// CheckColumns fails unless the table has every column that Allot uses.
func (d Dialect) CheckColumns() string {
	return d.SelectTags() + " WHERE 1 = 0" + d.pick("", " AND updated_at IS NULL", " AND updated_at IS NULL")
}

// WatchTags reads what a running process must notice. Parameters: n tags. With
// n = 0 it reads every row.
func (d Dialect) WatchTags(n int) string {
	query := "SELECT biz_tag, " + d.maxID() + ", advanced_past, server_identity, jumped_to FROM id_generator"
	if n > 0 {
		query += " WHERE biz_tag IN (" + placeholders(n) + ")"
	}
	return d.bind(query)
}

// SimilarTags selects the tags that match either parameter in all but case.
func (d Dialect) SimilarTags() string {
	const byFunction = "SELECT biz_tag FROM id_generator WHERE lower(biz_tag) IN (lower(?), lower(?))"
	return d.pick("SELECT biz_tag FROM id_generator WHERE tag_key IN (LOWER(?), LOWER(?))", byFunction, byFunction)
}

// TagNames selects every tag.
const TagNames = "SELECT biz_tag FROM id_generator"

// InsertTag adds a row. Parameters: tag, max_id, step, max_step, id_limit,
// max_rate, then the state as in [Dialect.MoveTag].
func (d Dialect) InsertTag() string {
	const columns = "biz_tag, max_id, step, max_step, id_limit, max_rate, " + stateColumns
	return d.bind("INSERT INTO id_generator (" + columns + ") VALUES (" + placeholders(strings.Count(columns, ",")+1) + ")")
}

// MoveTag moves the counter if the row is as it was read. Parameters: the
// distance, the state columns in the statement's order, then the tag and the
// max_id and revision that were read.
func (d Dialect) MoveTag() string {
	// MySQL keeps updated_at current by itself.
	const touch = ", updated_at = CURRENT_TIMESTAMP"
	return d.bind("UPDATE id_generator SET max_id = max_id + ?, " + strings.ReplaceAll(stateColumns, ",", " = ?,") + " = ?, revision = revision + 1" +
		d.pick("", touch, touch) + " WHERE biz_tag = ? AND max_id = ? AND revision = ?")
}

// SetTag writes the settings. Parameters: step, max_step, id_limit, max_rate, tag.
func (d Dialect) SetTag() string {
	return d.bind("UPDATE id_generator SET step = ?, max_step = ?, id_limit = ?, max_rate = ? WHERE biz_tag = ?")
}
