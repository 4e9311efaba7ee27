package sqltext

import (
	"strings"
	"time"
)

// SelectTicketState reads the range, the highest ticket, the counter's increment, and
// the tickets' row of id_generator. Parameter: the tag.
func (d Dialect) SelectTicketState() string {
	return d.bind("SELECT COALESCE(r.origin, '') AS origin, COALESCE(r.range_after, 0) AS range_after, COALESCE(r.range_last, 0) AS range_last, " +
		"COALESCE(r.range_size, 0) AS range_size, COALESCE(r.range_ms, 0) AS range_ms, " +
		"COALESCE((SELECT MAX(id) FROM allot_tickets WHERE id > 0), 0) AS highest, " +
		d.pick("@@auto_increment_increment", "1", "1") + " AS stride, " + d.maxID() + ", advanced_past" +
		" FROM id_generator LEFT JOIN allot_tickets r ON r.id = -1 WHERE biz_tag = ?")
}

// InsertTicket takes one ticket outside a transaction. On PostgreSQL it selects the
// ticket, and its parameters are those of [Dialect.Guard]. Elsewhere the ticket is the
// last insert ID. There it has one parameter, 0, because only a statement with
// parameters is kept prepared.
func (d Dialect) InsertTicket(lock time.Duration) string {
	const insert = "INSERT INTO allot_tickets (trip) "
	return d.pick(insert+"VALUES (?)", insert+"SELECT 0 WHERE "+d.Guard(lock)+" RETURNING id", insert+"VALUES (?)")
}

// InspectTickets selects the table's creation time or OID, which a reload of the
// table changes, and whether the table has transactions.
func (d Dialect) InspectTickets() string {
	return d.pick("SELECT CONCAT(COALESCE(FLOOR(UNIX_TIMESTAMP(create_time)), 0)) AS created, COALESCE(engine = 'InnoDB', 0) AS transactional "+
		"FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'allot_tickets'",
		"SELECT 'allot_tickets'::regclass::oid::text AS created, true AS transactional",
		"SELECT '' AS created, 1 AS transactional")
}

// InsertMarkedTickets takes n tickets on MySQL and MariaDB, in rows that hold marker
// in the column trip. The first ticket is the last insert ID.
func InsertMarkedTickets(n int, marker int64) string {
	row := "(" + itoa(marker) + ")"
	return "INSERT INTO allot_tickets (trip) VALUES " + row + strings.Repeat(","+row, n-1)
}

// SelectMarkedTickets reads the tickets of [InsertMarkedTickets]. Parameters: the first, the marker.
const SelectMarkedTickets = "SELECT id FROM allot_tickets WHERE id >= ? AND trip = ?"

// InsertTicketsReturning takes tickets on PostgreSQL and SQLite, and selects them in any
// order. PostgreSQL stores only the highest, so that there are fewer dead rows to vacuum.
// Parameter: how many.
func (d Dialect) InsertTicketsReturning() string {
	return d.pick("",
		"WITH taken AS (SELECT nextval('allot_tickets_id_seq') AS id FROM generate_series(2, ?::int)), "+
			"kept AS (INSERT INTO allot_tickets (trip) SELECT count(*) FROM taken RETURNING id) "+
			"SELECT id FROM taken UNION ALL SELECT id FROM kept",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO allot_tickets (trip) SELECT NULL FROM n RETURNING id")
}

// DeleteOldTickets deletes the rows of old tickets. Parameters: the lowest to delete, the lowest to keep.
func (d Dialect) DeleteOldTickets() string {
	const plain = "DELETE FROM allot_tickets WHERE id >= ? AND id < ?"
	// On PostgreSQL, two of these could lock rows in different orders and deadlock, so they skip locked rows.
	return d.pick(plain, "DELETE FROM allot_tickets WHERE id = ANY (ARRAY(SELECT id FROM allot_tickets WHERE id >= ? AND id < ? FOR UPDATE SKIP LOCKED))", plain)
}

// TouchTicketRange makes two transactions on different Galera nodes conflict.
// Parameter: a random number.
const TouchTicketRange = "UPDATE allot_tickets SET trip = ? WHERE id = -1"

// MarkFirstTicket is committed with a database's first ticket. A highest row below
// range_after shows that the tickets were deleted, but nothing is below 0. So the first
// range's start is moved from 0 to 1 as soon as there is a row.
const MarkFirstTicket = "UPDATE allot_tickets SET range_after = 1 WHERE id = -1 AND range_after = 0"

// UpdateTicketIdentity rewrites the table identity that is stored with the range.
// Parameters: the new one, the old one.
func (d Dialect) UpdateTicketIdentity() string {
	return d.bind("UPDATE allot_tickets SET origin = ? WHERE id = -1 AND origin = ?")
}

// SetTicketRange writes the range. Parameters: origin, range_after, range_last,
// range_size and range_ms, twice over.
func (d Dialect) SetTicketRange() string {
	const onConflict = "ON CONFLICT (id) DO UPDATE SET"
	return d.bind("INSERT INTO allot_tickets (id, origin, range_after, range_last, range_size, range_ms) VALUES (-1, ?, ?, ?, ?, ?) " +
		d.pick("ON DUPLICATE KEY UPDATE", onConflict, onConflict) + " origin = ?, range_after = ?, range_last = ?, range_size = ?, range_ms = ?")
}

// RaiseTicketCounter returns the statements that move the counter up to at least past,
// with no DDL. MySQL's and SQLite's counters follow an explicit ID. PostgreSQL's
// does not, and needs a lock to keep setval from undoing a concurrent nextval.
func (d Dialect) RaiseTicketCounter(past int64) []string {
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
