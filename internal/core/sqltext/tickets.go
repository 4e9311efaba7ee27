package sqltext

import (
	"strings"
	"time"
)

// TicketState reads the range, the highest ticket, the counter's stride, and the
// tickets' row of id_generator. Parameter: the tag.
func (d Dialect) TicketState() string {
	return d.bind("SELECT COALESCE(r.origin, '') AS origin, COALESCE(r.range_after, 0) AS range_after, COALESCE(r.range_last, 0) AS range_last, " +
		"COALESCE(r.range_size, 0) AS range_size, COALESCE(r.range_ms, 0) AS range_ms, " +
		"COALESCE((SELECT MAX(id) FROM allot_tickets WHERE id > 0), 0) AS highest, " +
		d.pick("@@auto_increment_increment", "1", "1") + " AS stride, " + d.maxID() + ", advanced_past" +
		" FROM id_generator LEFT JOIN allot_tickets r ON r.id = -1 WHERE biz_tag = ?")
}

// InsertTicket takes one ticket outside a transaction. On PostgreSQL it is the
// result, and the parameters are those of [Dialect.Guard]. Elsewhere it is the last
// insert ID, and the parameter is 0.
func (d Dialect) InsertTicket(lock time.Duration) string {
	const insert = "INSERT INTO allot_tickets (trip) "
	return d.pick(insert+"VALUES (?)", insert+"SELECT 0 WHERE "+d.Guard(lock)+" RETURNING id", insert+"VALUES (?)")
}

// InspectTickets selects what tells the ticket table from a loaded dump of it,
// and whether it has transactions.
func (d Dialect) InspectTickets() string {
	return d.pick("SELECT CONCAT(COALESCE(FLOOR(UNIX_TIMESTAMP(create_time)), 0)) AS copy, COALESCE(engine = 'InnoDB', 0) AS transactional "+
		"FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'allot_tickets'",
		"SELECT 'allot_tickets'::regclass::oid::text AS copy, true AS transactional",
		"SELECT '' AS copy, 1 AS transactional")
}

// InsertTickets takes n tickets on MySQL and MariaDB, in rows marked with trip.
// The reply holds the first, as LAST_INSERT_ID.
func InsertTickets(n int, trip int64) string {
	row := "(" + itoa(trip) + ")"
	return "INSERT INTO allot_tickets (trip) VALUES " + row + strings.Repeat(","+row, n-1)
}

// SelectTickets reads the tickets of [InsertTickets]. Parameters: the first, the trip.
const SelectTickets = "SELECT id FROM allot_tickets WHERE id >= ? AND trip = ?"

// ReturnTickets takes tickets on PostgreSQL and SQLite, and selects them in any
// order. PostgreSQL stores only the highest, which spares it dead rows.
// Parameter: how many.
func (d Dialect) ReturnTickets() string {
	return d.pick("",
		"WITH drawn AS (SELECT nextval('allot_tickets_id_seq') AS id FROM generate_series(2, ?::int)), "+
			"kept AS (INSERT INTO allot_tickets (trip) SELECT count(*) FROM drawn RETURNING id) "+
			"SELECT id FROM drawn UNION ALL SELECT id FROM kept",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO allot_tickets (trip) SELECT NULL FROM n RETURNING id")
}

// SweepTickets deletes spent tickets. Parameters: the lowest to delete, the lowest to keep.
func (d Dialect) SweepTickets() string {
	const sweep = "DELETE FROM allot_tickets WHERE id >= ? AND id < ?"
	// PostgreSQL may lock two sweeps' rows in different orders, so neither waits.
	return d.pick(sweep, "DELETE FROM allot_tickets WHERE id = ANY (ARRAY(SELECT id FROM allot_tickets WHERE id >= ? AND id < ? FOR UPDATE SKIP LOCKED))", sweep)
}

// TouchTicketRange makes two transactions on different Galera nodes conflict.
// Parameter: a random number.
const TouchTicketRange = "UPDATE allot_tickets SET trip = ? WHERE id = -1"

// BeginTickets goes with the very first ticket. Any other range starts above a row,
// whose loss shows that tickets were deleted; from now on this one does too.
const BeginTickets = "UPDATE allot_tickets SET range_after = 1 WHERE id = -1 AND range_after = 0"

// MoveTicketOrigin rewrites the range's origin. Parameters: the new one, the old one.
func (d Dialect) MoveTicketOrigin() string {
	return d.bind("UPDATE allot_tickets SET origin = ? WHERE id = -1 AND origin = ?")
}

// SetTicketRange writes the range. Parameters: origin, range_after, range_last,
// range_size and range_ms, twice over.
func (d Dialect) SetTicketRange() string {
	const onConflict = "ON CONFLICT (id) DO UPDATE SET"
	return d.bind("INSERT INTO allot_tickets (id, origin, range_after, range_last, range_size, range_ms) VALUES (-1, ?, ?, ?, ?, ?) " +
		d.pick("ON DUPLICATE KEY UPDATE", onConflict, onConflict) + " origin = ?, range_after = ?, range_last = ?, range_size = ?, range_ms = ?")
}

// RaiseTickets returns the statements that move the counter up to at least past,
// with no DDL. MySQL's and SQLite's counters follow an explicit ID. PostgreSQL's
// does not, and needs a lock to keep setval from undoing a concurrent nextval.
func (d Dialect) RaiseTickets(past int64) []string {
	var statements []string
	if d == Postgres {
		statements = append(statements, "LOCK TABLE allot_tickets IN EXCLUSIVE MODE",
			"SELECT setval('allot_tickets_id_seq', GREATEST(nextval('allot_tickets_id_seq'), "+itoa(past)+"::bigint + 1), false)")
	}
	if past > 0 {
		const onConflict = "ON CONFLICT (id) DO NOTHING"
		statements = append(statements, "INSERT INTO allot_tickets (id) VALUES ("+itoa(past)+") "+d.pick("ON DUPLICATE KEY UPDATE id = id", onConflict, onConflict))
	}
	return statements
}
