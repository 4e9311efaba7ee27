package sqltext

import (
	"slices"
	"strings"
	"time"
)

// TagColumns lists the columns of id_generator that Allot writes, besides the tag.
func TagColumns() []string {
	return []string{
		"max_id", "step", "max_step", "id_limit", "max_rate", "start_after", "retired_ms", "revision", "advanced_past",
		"paid_id", "budget_left", "budget_ms", "budget_burst", "budget_rate", "failover_ms", "jumped_to", "jumped_ms",
		"usage_ms", "usage_seconds", "usage_reservations", "usage_reserved", "usage_issued", "usage_starts", "usage_closes",
	}
}

// maxID reads the counter so that any damage shows as a value out of range.
// SQLite turns a sum past 2^63 into a float, and lets any column hold text.
func (d Dialect) maxID() string {
	if d == SQLite {
		return "CASE WHEN typeof(max_id) = 'integer' OR (typeof(max_id) = 'real' AND max_id > 9.2e18) THEN CAST(max_id AS INTEGER) ELSE -1 END AS max_id"
	}
	return "COALESCE(max_id, -1) AS max_id"
}

// SelectTags reads the tag and the [TagColumns] of every row.
func (d Dialect) SelectTags() string {
	return "SELECT biz_tag, " + d.maxID() + ", COALESCE(step, 0) AS step, " + strings.Join(TagColumns()[2:], ", ") + " FROM id_generator"
}

// SelectTagsIn reads the rows of some tags. Parameters: n tags.
func (d Dialect) SelectTagsIn(n int, lock bool) string {
	return d.bind(d.SelectTags() + " WHERE biz_tag IN (" + placeholders(n) + ")" + d.locking(lock))
}

// SimilarTags selects the tags that match any of n parameters in all but case.
func (d Dialect) SimilarTags(n int) string {
	list := strings.ReplaceAll(placeholders(n), "?", "lower(?)")
	return d.bind("SELECT biz_tag FROM id_generator WHERE " + d.pick("tag_key", "lower(biz_tag)", "lower(biz_tag)") + " IN (" + list + ")")
}

// HighestTag selects the tag and max_id of the row whose counter is highest.
const HighestTag = "SELECT biz_tag, max_id FROM id_generator WHERE max_id > 0 ORDER BY max_id DESC LIMIT 1"

// NonASCIITags selects the tags that have a character outside ASCII.
func (d Dialect) NonASCIITags() string {
	return "SELECT biz_tag FROM id_generator WHERE " +
		d.pick("LENGTH(tag_key) <> CHAR_LENGTH(tag_key)", `biz_tag::text COLLATE "C" ~ '[^ -~]'`, "length(CAST(biz_tag AS BLOB)) <> length(biz_tag)")
}

// InsertTags adds n rows. Parameters: the tag and the [TagColumns], n times.
func (d Dialect) InsertTags(n int) string {
	columns := TagColumns()
	return d.bind("INSERT INTO id_generator (biz_tag, " + strings.Join(columns, ", ") + ") VALUES " + tuples(n, 1+len(columns)))
}

// A TagTable builds the statements that change the rows of one id_generator.
type TagTable struct {
	Dialect     Dialect
	LockTimeout time.Duration

	// Versions are the columns that a hand-made table's older writers lock on. Each
	// change raises them, so that those writers see it.
	Versions []string
}

// bookkeeping returns the assignments that every change adds: updated_at, which MySQL
// sets by itself, and the version columns.
func (t TagTable) bookkeeping() string {
	const updatedAt = ", updated_at = CURRENT_TIMESTAMP"
	set := t.Dialect.pick("", updatedAt, updatedAt)
	for _, name := range t.Versions {
		column := t.Dialect.Quote(name)
		set += ", " + t.target(column) + " = COALESCE(id_generator." + column + ", 0) + 1"
	}
	return set
}

// target names a column on the left of an assignment.
func (t TagTable) target(column string) string {
	return t.Dialect.pick("id_generator.", "", "") + column
}

// Reserve moves a counter within the IDs that have been paid for, if the tag's
// settings are as the caller knows them. The new max_id is its result, or in the
// MySQL family its LAST_INSERT_ID.
//
// Parameters: the size of the segment; what to add to usage_reservations, usage_reserved,
// usage_issued and usage_starts; the tag; the size again; the lowest max_id
// to accept; step, max_step, id_limit, max_rate, failover_ms and usage_ms; and
// those of [Dialect.Guard].
func (t TagTable) Reserve() string {
	d := t.Dialect
	return d.bind("UPDATE id_generator SET max_id = " + d.pick("LAST_INSERT_ID", "", "") + "(max_id + ?),\n  " +
		"usage_reservations = usage_reservations + ?, usage_reserved = usage_reserved + ?, usage_issued = usage_issued + ?, usage_starts = usage_starts + ?" + t.bookkeeping() +
		"\nWHERE biz_tag = ? AND max_id <= paid_id - ? AND max_id >= ? AND max_id >= advanced_past AND max_id >= jumped_to AND retired_ms = 0\n  " +
		"AND step = ? AND max_step = ? AND id_limit = ? AND max_rate = ? AND failover_ms = ? AND usage_ms = ?\n  AND " + d.Guard(t.LockTimeout) +
		d.pick("", "\nRETURNING max_id", " AND typeof(max_id) = 'integer'\nRETURNING max_id"))
}

// CompareAndSwap sets columns of one row, unless the row has changed since it was read
// or the deadline has passed.
// Parameters: the columns' values; the tag; the max_id and revision that were
// read; the deadline, in Unix milliseconds; and those of [Dialect.Guard].
func (t TagTable) CompareAndSwap(columns []string) string {
	d := t.Dialect
	return d.bind("UPDATE id_generator SET " + strings.Join(columns, " = ?, ") + " = ?" + t.bookkeeping() +
		"\nWHERE biz_tag = ? AND max_id = ? AND revision = ? AND " + d.now() + " <= ?\n  AND " + d.Guard(t.LockTimeout))
}

// Update sets columns of n rows that the transaction has locked. The shared
// columns get one value for all, and the others a value for each row.
// [TagTable.UpdateArgs] orders the parameters.
func (t TagTable) Update(n int, shared, each []string) string {
	d := t.Dialect
	var set []string
	for _, column := range shared {
		set = append(set, t.target(column)+" = ?")
	}
	if len(each) == 0 {
		return d.bind("UPDATE id_generator SET " + strings.Join(set, ", ") + t.bookkeeping() + " WHERE biz_tag IN (" + placeholders(n) + ")")
	}
	row := []string{"?" + d.pick("", "::text", "")}
	for i, column := range each {
		set = append(set, t.target(column)+" = v.column"+itoa(int64(i+2)))
		cast := "::bigint"
		if strings.HasPrefix(column, "usage_") && column != "usage_ms" {
			cast = "::float8"
		}
		row = append(row, "?"+d.pick("", cast, ""))
	}
	assignments := strings.Join(set, ", ") + t.bookkeeping()
	if !d.IsMySQL() {
		values := strings.Repeat(", ("+strings.Join(row, ", ")+")", n)[2:]
		return d.bind("UPDATE id_generator SET " + assignments + " FROM (VALUES " + values + ") AS v WHERE id_generator.biz_tag = v.column1")
	}
	rest := strings.Repeat(" UNION ALL SELECT "+strings.Join(row, ", "), n-1)
	for i := range row {
		row[i] += " AS column" + itoa(int64(i+1))
	}
	// tag_key has one collation in every table, unlike biz_tag.
	return "UPDATE (SELECT " + strings.Join(row, ", ") + rest + ") v STRAIGHT_JOIN id_generator " +
		"ON id_generator.tag_key = LOWER(CONVERT(v.column1 USING utf8mb4) COLLATE utf8mb4_bin) SET " + assignments
}

// UpdateArgs returns the parameters of [TagTable.Update], from the shared values
// and from each row's tag and own values in turn.
func (t TagTable) UpdateArgs(shared, rows []any, ownColumns int) []any {
	if t.Dialect.IsMySQL() && ownColumns > 0 {
		return slices.Concat(rows, shared)
	}
	return slices.Concat(shared, rows)
}

// A notice tells running processes to drop a tag's buffered IDs up to its
// advanced_past. Notices are numbered, and allot_history holds the latest number.

// NextNotice takes a number, and makes other notices wait for this transaction.
const NextNotice = "UPDATE allot_history SET notices = notices + 1 WHERE id = 1"

// PostNotice puts that number on rows. Parameters: n tags.
func (d Dialect) PostNotice(n int) string {
	return d.bind("UPDATE id_generator SET notice = (SELECT notices FROM allot_history WHERE id = 1) WHERE biz_tag IN (" + placeholders(n) + ")")
}

// SelectNotices reads the notices after a number, which is its parameter.
func (d Dialect) SelectNotices() string {
	return d.bind("SELECT biz_tag, advanced_past FROM id_generator WHERE notice > ?")
}

// SetSteps changes the steps of the tags that still have the old ones.
// Parameters: the new step and max_step, the old ones, then n tags.
func (d Dialect) SetSteps(n int) string {
	return d.bind("UPDATE id_generator SET step = ?, max_step = ?, revision = revision + 1 WHERE step = ? AND max_step = ? AND biz_tag IN (" + placeholders(n) + ")")
}
