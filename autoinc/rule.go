package autoinc

// This file is the argument that tickets are unique and rise. It does no I/O.
//
// A ticket is the ID of a committed row of allot_tickets. That alone would be enough if
// the table's counter never went back, but it can. So:
//
//  1. The row with ID -1 holds a range, and only IDs in that range are issued.
//  2. Each range is reserved in id_generator by the transaction that stores it. It is
//     therefore above every earlier ticket, even after a failover.
//  3. A range is used only while nothing suggests that the counter has gone back within
//     it (rangeIsValid). Any doubt brings a new range.
//
// These are the ways in which the counter can go back, and how each is noticed:
//
//	A failover or a restore      The history's epoch changes.
//	Reloading only this table    The table's creation time or OID changes. Galera and
//	                             SQLite have none that can be used, so there only a
//	                             generator that misses its own last ticket notices.
//	TRUNCATE                     The range's row is gone.
//	Deleting every ticket        The highest row is below the range's start.
//	Setting the counter back     Allot never deletes the highest row. MySQL and SQLite
//	                             keep the counter above it, and on PostgreSQL the next
//	                             INSERT gets an ID that is not above it.

import (
	"strings"
	"time"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
)

// maxCatchUp is the most IDs that one reservation adds in order to reach the table's
// counter. A counter that is further ahead of the tag was set by hand. The tag is then
// advanced instead, so that the distance is not charged to its budget.
const maxCatchUp = 1 << 20

// A tableIdentity tells one allot_tickets table from its replicas and restored dumps.
type tableIdentity struct {
	epoch   history.Epoch
	server  string // the server identity, from the history
	created string // the table's creation time or OID
}

// String returns the text that is stored with a range.
func (id tableIdentity) String() string {
	return id.epoch.String() + "|" + id.server + "|" + id.created
}

// accepts reports whether a range may be used on this table, given the identity that was
// stored with it.
func (id tableIdentity) accepts(stored string) bool {
	rest, sameEpoch := strings.CutPrefix(stored, id.epoch.String()+"|")
	server, created, _ := strings.Cut(rest, "|")
	// Another server with no failover means a planned move, or the upgrade from schema 5,
	// which stores none. Nothing was lost, and the creation times cannot be compared.
	moved := server != id.server
	return sameEpoch && (moved || created == id.created)
}

// A ticketRange is the row with ID -1. Tickets must be above After, and at most Last.
type ticketRange struct {
	Identity string `db:"origin"` // of the table that it was stored in
	After    int64  `db:"range_after"`
	Last     int64  `db:"range_last"`

	// The latest reservation, from which the next one is sized.
	ReservedSize int64 `db:"range_size"`
	ReservedAt   int64 `db:"range_ms"`
}

// A tableState is what a generator knows before it inserts.
type tableState struct {
	ticketRange
	HighestRow int64 `db:"highest"` // among committed rows
	Increment  int64 `db:"stride"`  // only an estimate: Galera can change it at any time

	// From the tag's row of id_generator.
	MaxID        int64 `db:"max_id"`
	AdvancedPast int64 `db:"advanced_past"`

	now             int64 // the database's time, in Unix milliseconds
	identity        tableIdentity
	lastIssued      int64 // by this generator
	counterWentBack bool  // an INSERT got an ID that was not above HighestRow
}

// rangeIsValid reports whether the range's IDs above HighestRow may be issued.
func (s tableState) rangeIsValid() bool {
	switch {
	case !s.identity.accepts(s.Identity), s.counterWentBack:
		return false
	case s.HighestRow < s.After, s.HighestRow < s.lastIssued: // rows have been lost
		return false
	case s.HighestRow < s.AdvancedPast: // an operator has advanced the tag
		return false
	}
	return s.Last <= s.MaxID // otherwise the tag has lost the range's reservation
}

// ticketsLeft returns about how many tickets can be taken without a new range.
func (s tableState) ticketsLeft() int64 {
	if !s.rangeIsValid() || s.HighestRow >= s.Last {
		return 0
	}
	return (s.Last-s.HighestRow-1)/s.Increment + 1
}

// allowsBetween reports whether id may be issued, if it was inserted with no transaction
// between the readings s and later. A range that is replaced never comes back. So if both
// readings show the same range, the table held it during the INSERT too.
func (s tableState) allowsBetween(id int64, later tableState) bool {
	sameRange := later.Identity == s.Identity && later.After == s.After
	return sameRange && id > later.AdvancedPast && id <= min(later.Last, later.MaxID)
}

// highestKnown returns the ID that the next ticket must be above.
func (s tableState) highestKnown() int64 { return max(s.HighestRow, s.lastIssued) }

// tagLag returns how far the tag's max_id is behind the table's counter.
func (s tableState) tagLag() int64 { return max(0, s.highestKnown()-s.MaxID) }

// reservationFor returns what to reserve for n tickets. That is nothing if any are left.
func (s tableState) reservationFor(n int) counter.Request {
	if s.ticketsLeft() > 0 {
		return counter.Request{}
	}
	need := int64(n) * s.Increment
	want := need
	if s.rangeIsValid() { // it was used up, so its age shows the rate
		age := time.Duration(s.now-s.ReservedAt) * time.Millisecond
		want = max(want, counter.NextRange(s.ReservedSize, age))
	}
	if lag := min(s.tagLag(), maxCatchUp); lag > 0 {
		return counter.Request{Want: lag + want, Exact: true}
	}
	return counter.Request{Want: want, Need: need}
}

// nextRange returns the range to store once first to last has been reserved, and whether
// the table's counter must be moved up to that range's start.
func (s tableState) nextRange(first, last int64) (next ticketRange, raiseCounter bool) {
	next = ticketRange{Identity: s.identity.String(), Last: last, ReservedSize: last - first + 1, ReservedAt: s.now}
	if s.rangeIsValid() && first == s.Last+1 { // the old range only grows
		next.After = s.After
		return next, false
	}
	// Skip the reserved IDs that the counter has passed already, but leave at least one.
	next.After = max(first-1, min(s.highestKnown(), last-1))
	return next, true
}
