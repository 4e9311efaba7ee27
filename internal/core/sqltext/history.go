package sqltext

// exactFloat is stored in two FLOAT columns in the MySQL family. A dump writes it
// with six digits, as 16777200, so a different value shows that the row was loaded
// from a dump. Replication and ALTER TABLE keep the value.
const exactFloat = "16777215"

// guardKey joins everything that must stay the same for [Dialect.Guard] to hold.
func (d Dialect) guardKey() string {
	return d.pick("''", "concat_ws('/', "+d.fingerprint()+", h.server_name, h.marker, h.failover_ms, h.sealed_ms, h.region, h.first_worker, h.worker_count)", "''")
}

// SelectHistory reads the one row of allot_history, with the server's time and
// fingerprint, and in the MySQL family the signs of a dump.
func (d Dialect) SelectHistory() string { return d.selectHistory("") }

// SelectHistoryAndCrash also reads whether PostgreSQL has emptied its unlogged
// tables. A standby cannot run it.
func (d Dialect) SelectHistoryAndCrash() string {
	return d.selectHistory(d.pick("", ",\n  NOT EXISTS (SELECT 1 FROM allot_crash_marker) AS crashed", ""))
}

func (d Dialect) selectHistory(moreColumns string) string {
	dump := d.pick("h.dump_check <> "+exactFloat+" AS load_began, "+
		"(SELECT COUNT(*) FROM id_generator_marker WHERE dump_check <> "+exactFloat+") AS load_ended",
		"false AS load_began, false AS load_ended", "0 AS load_began, 0 AS load_ended")
	return "SELECT h.database_id, h.server_name, h.cluster_name, h.marker, h.boot, h.lossy, h.heartbeat_ms, h.silence_from_ms, h.silence_to_ms, " +
		"h.processes, h.failover_ms, h.sealed_ms, h.region, h.first_worker, h.worker_count, h.notices, h.revision,\n  " +
		d.now() + " AS now_ms,\n  " + d.fingerprint() + " AS fingerprint,\n  " + d.guardKey() + " AS guard_key,\n  " + dump + moreColumns + "\nFROM allot_history h WHERE h.id = 1"
}

// UpdateHistory writes that row if it is as it was read. Parameters: server_name,
// cluster_name, marker, boot, lossy, heartbeat_ms, silence_from_ms, silence_to_ms,
// failover_ms, sealed_ms, region, first_worker, worker_count, revision, and the revision that was read.
func (d Dialect) UpdateHistory() string {
	return d.bind("UPDATE allot_history SET server_name = ?, cluster_name = ?, marker = ?, boot = ?, lossy = ?, heartbeat_ms = ?, silence_from_ms = ?, silence_to_ms = ?, " +
		"failover_ms = ?, sealed_ms = ?, region = ?, first_worker = ?, worker_count = ?, revision = ? WHERE id = 1 AND revision = ?")
}

// InsertHistory adds that row, naming no server, after it was lost. Parameter: database_id.
func (d Dialect) InsertHistory() string {
	return d.bind("INSERT INTO allot_history (id, database_id, heartbeat_ms) VALUES (1, ?, (SELECT COALESCE(MAX(usage_ms), " + d.now() + ") FROM id_generator WHERE usage_ms > 0))")
}

// ResetMarkers returns the statements that clear the signs of a crash or a dump,
// once they have been acted on.
func (d Dialect) ResetMarkers() []string {
	switch {
	case d == Postgres:
		return []string{"INSERT INTO allot_crash_marker (id) VALUES (1) ON CONFLICT DO NOTHING"}
	case d.IsMySQL():
		return []string{
			"UPDATE allot_history SET dump_check = " + exactFloat + " WHERE id = 1",
			"INSERT INTO id_generator_marker (id, dump_check) VALUES (1, " + exactFloat + ") ON DUPLICATE KEY UPDATE dump_check = " + exactFloat,
		}
	}
	return nil
}

// The count of running processes, which only the MySQL family keeps.
const (
	// AddProcess counts a process that starts. Parameter: the time before which a
	// heartbeat shows that those counted so far have died.
	AddProcess = "UPDATE allot_history SET processes = IF(heartbeat_ms < ?, 1, processes + 1) WHERE id = 1"
	// RemoveProcess counts a process that ends.
	RemoveProcess = "UPDATE allot_history SET processes = GREATEST(processes - 1, 0) WHERE id = 1"
)

// SelectRegion selects the database's region, or 0.
const SelectRegion = "SELECT region FROM allot_history WHERE id = 1"

// SelectFailovers reads the list of failovers, oldest first.
const SelectFailovers = "SELECT from_ms, to_ms, late, reason FROM allot_failovers ORDER BY to_ms"

// InsertFailover adds to that list. Parameters: from_ms, to_ms, late, reason.
func (d Dialect) InsertFailover() string {
	return d.bind("INSERT INTO allot_failovers (from_ms, to_ms, late, reason) VALUES (?, ?, ?, ?)")
}
