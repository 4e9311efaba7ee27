package autoinc

// This file is the argument for uniqueness and order. It is pure.
//
// A ticket is issued only once its row is committed, and only if it lies in the
// range that the table held at its INSERT. Each range is reserved in id_generator
// by the transaction that installs it, so it is above every earlier ticket. Within
// a range, tickets come from one counter that has not gone back, or else trusted
// would have failed: a failover, or a reload of this table alone, changes the
// origin, and emptying the table removes the range. The highest row is never
// deleted, which keeps MySQL's counter from being set below it, and shows when
// PostgreSQL's has been.

import (
	"strings"
	"time"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
)

// maxCatchUp is the furthest that a reservation stretches to reach the counter.
// A counter further ahead was set by hand, and must not pass for traffic.
const maxCatchUp = 1 << 20

// An origin says which history and which copy of allot_tickets a range is good for.
type origin struct {
	epoch history.Epoch
	place string // the server and its copy of Allot's tables, as the history names them
	copy  string // changes if this table alone is made anew
}

func (o origin) String() string { return o.epoch.String() + "|" + o.place + "|" + o.copy }

// continues reports whether a range of the stored origin is still good. If the
// place has changed with no failover, the database was moved whole while it was
// sealed, and a new copy of the table is to be expected.
func (o origin) continues(stored string) bool {
	rest, sameHistory := strings.CutPrefix(stored, o.epoch.String()+"|")
	place, copy, _ := strings.Cut(rest, "|")
	return sameHistory && (place != o.place || copy == o.copy)
}

// A span is the range that tickets may come from: above After, up to Last.
type span struct {
	Origin string `db:"origin"` // as origin.String spells it
	After  int64  `db:"range_after"`
	Last   int64  `db:"range_last"`

	Size int64 `db:"range_size"` // of its latest segment,
	At   int64 `db:"range_ms"`   // and when that was reserved
}

// A state is what a transaction knows before it inserts.
type state struct {
	span
	Highest int64 `db:"highest"` // among committed rows
	Stride  int64 `db:"stride"`  // a guide to sizes only: Galera changes it at any time

	MaxID        int64 `db:"max_id"`
	AdvancedPast int64 `db:"advanced_past"`

	now     int64  // the database's time
	here    origin // of this transaction
	own     int64  // the last ticket that this generator issued
	rewound bool   // the counter was seen at or below Highest
}

// trusted reports whether the range's numbers above Highest are still unissued.
func (s state) trusted() bool {
	return s.here.continues(s.Origin) && !s.rewound && s.Last <= s.MaxID && s.Highest >= max(s.After, s.AdvancedPast, s.own)
}

// room returns about how many tickets can be taken without a new range.
func (s state) room() int64 {
	if !s.trusted() || s.Highest >= s.Last {
		return 0
	}
	return (s.Last-s.Highest-1)/s.Stride + 1
}

// encloses reports whether a ticket above s.Highest is good although it was taken
// outside any transaction, between the reading of s and of after. It is if the
// range was the same on both sides, as a range never comes back.
func (s state) encloses(id int64, after state) bool {
	return after.Origin == s.Origin && after.After == s.After && id > after.AdvancedPast && id <= min(after.Last, after.MaxID)
}

// floor returns the number that the next ticket must be above.
func (s state) floor() int64 { return max(s.Highest, s.own) }

// behind returns how far id_generator is behind the tickets.
func (s state) behind() int64 { return max(0, s.floor()-s.MaxID) }

// need returns the reservation that makes room for n tickets, if any is needed.
func (s state) need(n int) counter.Request {
	if s.room() > 0 {
		return counter.Request{}
	}
	want := int64(n) * s.Stride
	if s.trusted() {
		want = max(want, counter.NextRange(s.Size, time.Duration(s.now-s.At)*time.Millisecond))
	}
	if behind := min(s.behind(), maxCatchUp); behind > 0 {
		return counter.Request{Want: behind + want, Exact: true}
	}
	return counter.Request{Want: want, Need: int64(n) * s.Stride}
}

// renewed returns the range after first to last has been reserved, and whether
// the counter must be moved up to its start.
func (s state) renewed(first, last int64) (next span, raise bool) {
	next = span{Origin: s.here.String(), After: s.After, Last: last, Size: last - first + 1, At: s.now}
	if s.trusted() && first-1 == s.Last {
		return next, false
	}
	next.After = max(first-1, min(s.floor(), last-1))
	return next, true
}
