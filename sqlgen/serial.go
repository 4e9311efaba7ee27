package sqlgen

// SelectSeries reads one row of allot_serials. Parameter: the tag in lower case.
func (d Dialect) SelectSeries(lock bool) string {
	return d.bind("SELECT tag, pattern, zone_name, reset_each, digits, last_date, last_number, since_ms, revision FROM allot_serials WHERE tag_key = ?" + d.locking(lock))
}

// InsertSeries adds a row that has issued nothing. Parameters: tag_key, tag,
// pattern, zone_name, reset_each, digits.
func (d Dialect) InsertSeries() string {
	return d.bind("INSERT INTO allot_serials (tag_key, tag, pattern, zone_name, reset_each, digits, last_date, last_number, since_ms, revision) VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0, 0)")
}

// MoveSeries writes a row if it is as it was read. Parameters: digits, last_date,
// last_number, since_ms, tag_key, and the revision that was read.
func (d Dialect) MoveSeries() string {
	return d.bind("UPDATE allot_serials SET digits = ?, last_date = ?, last_number = ?, since_ms = ?, revision = revision + 1 WHERE tag_key = ? AND revision = ?")
}
