package sqltext

// SelectSnowflakeRow reads the one row of allot_snowflake.
func (d Dialect) SelectSnowflakeRow(lock bool) string {
	return "SELECT layout, since_ms, fence_ms, spare_fence_ms, revision FROM allot_snowflake WHERE id = 1" + d.locking(lock)
}

// InsertSnowflakeRow adds that row. Its parameters are those of [Dialect.UpdateSnowflakeRow].
func (d Dialect) InsertSnowflakeRow() string {
	return d.bind("INSERT INTO allot_snowflake (id, layout, since_ms, fence_ms, spare_fence_ms, revision) VALUES (1, ?, ?, ?, ?, ? + 1)")
}

// UpdateSnowflakeRow writes that row if it is as it was read. Parameters: layout,
// since_ms, fence_ms, spare_fence_ms, and the revision that was read.
func (d Dialect) UpdateSnowflakeRow() string {
	return d.bind("UPDATE allot_snowflake SET layout = ?, since_ms = ?, fence_ms = ?, spare_fence_ms = ?, revision = revision + 1 WHERE id = 1 AND revision = ?")
}

// SelectLeases reads the row of every worker that has been leased.
const SelectLeases = "SELECT worker, token, holder, from_ms, until_ms FROM allot_leases ORDER BY worker"

// InsertLease adds a worker's row. Parameters: token, holder, from_ms, until_ms, worker.
func (d Dialect) InsertLease() string {
	return d.bind("INSERT INTO allot_leases (token, holder, from_ms, until_ms, worker) VALUES (?, ?, ?, ?, ?)")
}

// UpdateLease writes a worker's row if it is as it was read. Parameters: those
// of [Dialect.InsertLease], then the token and until_ms that were read.
func (d Dialect) UpdateLease() string {
	return d.bind("UPDATE allot_leases SET token = ?, holder = ?, from_ms = ?, until_ms = ? WHERE worker = ? AND token = ? AND until_ms = ?")
}
