package counter

// This file is the argument for uniqueness. It is pure: each function maps a row
// to the row that replaces it, and Store.change commits that only if the stored
// row is still the one that was read.
//
// On one server, moving MaxID from old to new owns old+1 … new. MaxID falls only
// in handBack, over IDs that their owner vouches were never issued. So segments
// are disjoint.
//
// A promoted replica or a loaded dump holds an old version of the row. Every
// version therefore names the server that wrote it and carries a ceiling: a bound
// on what that server can have reserved by any later time. Before anything else
// is done to a row that names another server, secure moves MaxID up to the
// ceiling as of now.

import (
	"fmt"
	"math"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// Without a max rate, the ceiling allows for this many times the traffic seen.
	surge = 64

	minCeilingRate   = 100
	minCeilingHeight = 1_000_000

	// The ceiling stands at least this many seconds of its own rise above MaxID.
	ceilingLead = 600

	// Beyond one step, a segment takes at most 1/limitShare of the IDs that are left.
	limitShare = 100
)

// A Ceiling is a line over time: ID at time At, rising by Rate a second.
type Ceiling struct {
	ID   int64 `db:"ceiling_id"`
	At   int64 `db:"ceiling_ms"`
	Rate int64 `db:"ceiling_rate"`
}

// AsOf returns the line's height at a time. It never goes below ID.
func (c Ceiling) AsOf(now int64) int64 {
	return add(c.ID, whole(float64(c.Rate)*float64(now-c.At)/1000))
}

// A View is where and when a transaction runs.
type View struct {
	Server string // changes whenever committed writes may have been lost
	Now    int64  // the database's time in Unix milliseconds
}

// A mark is what this process remembers of its own latest reservation of a tag.
type mark struct {
	last    int64
	server  string
	ceiling Ceiling
}

// A move is what secure found it had to do.
type move int

const (
	stay   move = iota
	jump        // the row came from another server
	repair      // the row is below an advance, or what this process has reserved
)

// diagnose says whether a row can be trusted as it stands. It reads only the
// columns that the watcher selects.
func (r Row) diagnose(v View, own mark) move {
	switch {
	case r.Server != "" && r.Server != v.Server:
		return jump
	case r.MaxID < max(own.last, r.AdvancedPast):
		return repair
	case own.server != "" && own.server != v.Server && r.JumpedTo < own.last:
		// Another process jumped first, and landed short of this one's segments.
		return repair
	}
	return stay
}

// capped reports whether the ceiling is the fixed line of a max rate.
func (r Row) capped() bool { return r.MaxRate > 0 && r.Ceiling.Rate == r.MaxRate }

// secure moves MaxID past everything that a lost version of the row may have reserved.
func (r Row) secure(v View, own mark) (Row, move, error) {
	m := r.diagnose(v, own)
	if m == stay {
		return r, stay, nil
	}
	ceiling := r.Ceiling
	if !r.capped() {
		// The classic UPDATE moves MaxID and leaves the ceiling behind.
		ceiling.ID = max(ceiling.ID, add(r.MaxID, minCeilingHeight))
	}
	to := max(r.MaxID, ceiling.AsOf(v.Now), own.last, r.AdvancedPast)
	if m == repair || r.MaxID < own.last {
		to = max(to, own.ceiling.AsOf(v.Now)) // from a version of the row that was lost
	}
	if to >= r.Highest() {
		return r, m, fmt.Errorf("%w: %w: the counter of tag %q may have lost writes in a failover or restore, and skipping them (%d to %d) would pass its limit, %d. "+
			"Raise the limit with `allot tag set --limit`; or stop every process that uses the tag, find the highest ID in use, and run `allot tag resume --past` with it",
			allot.ErrUnsafe, allot.ErrExhausted, r.Tag, r.MaxID, to, r.Highest())
	}
	if m == repair {
		// Segments were reserved twice, if anyone reserved since the loss.
		r.AdvancedPast = to
	}
	return r.landed(v, to), m, nil
}

func (r Row) landed(v View, to int64) Row {
	r.MaxID, r.JumpedTo, r.JumpedAt = to, to, v.Now
	return r.stamp(v, 0)
}

// stamp signs the row and sets its ceiling, after a reservation of size IDs.
func (r Row) stamp(v View, size int64) Row {
	r.Server = v.Server
	switch {
	case r.capped():
		// The line never moves, so every version of the row holds the same one.
	case r.MaxRate > 0:
		r.Ceiling = Ceiling{At: v.Now, Rate: r.MaxRate, ID: add(r.MaxID, max(r.Step, whole(float64(r.MaxRate)*ceilingLead)))}
	default:
		rate := max(minCeilingRate, surge*r.Usage.AsOf(v.Now).Rate)
		// A small segment must not pull the ceiling down on a process that takes large ones.
		kept := float64(r.Ceiling.ID-r.MaxID) * math.Exp(-float64(max(v.Now-r.Ceiling.At, 0))/1000/hour)
		height := max(minCeilingHeight, surge*float64(size), ceilingLead*rate, kept)
		r.Ceiling = Ceiling{At: v.Now, Rate: whole(rate), ID: add(r.MaxID, whole(height))}
	}
	return r
}

// largest returns the size of the largest segment that the tag gives now.
func (r Row) largest() int64 {
	size := (r.Highest() - r.MaxID) / limitShare
	if r.MaxStep > 0 {
		size = min(size, r.MaxStep)
	}
	return max(r.Step, size/r.Step*r.Step)
}

// reserve takes the next segment of a secured row.
func (r Row) reserve(v View, req Request) (Row, allot.Segment, error) {
	left := r.Highest() - r.MaxID
	if left <= 0 {
		return r, allot.Segment{}, fmt.Errorf("%w: tag %q has reached its limit, %d; widen the columns that hold its IDs, then raise it with `allot tag set --limit`",
			allot.ErrExhausted, r.Tag, r.Highest())
	}
	size := max(req.Want, 1)
	if !req.Exact {
		size = ((min(size, r.largest())-1)/r.Step + 1) * r.Step
	}
	size = min(size, left)

	if r.MaxRate > 0 {
		r = r.stamp(v, 0)
		room := r.Ceiling.AsOf(v.Now) - r.MaxID
		if least := min(size, r.Step, r.MaxRate); room < least {
			seconds := min((float64(least)-float64(room))/float64(r.MaxRate), 3600)
			return r, allot.Segment{}, &sqltx.NotYetError{
				Delay:  time.Duration(seconds * float64(time.Second)),
				Reason: fmt.Sprintf("tag %q is at its max rate of %d IDs a second; raise it with `allot tag set --max-rate`", r.Tag, r.MaxRate),
			}
		}
		// Half of the room stays for other processes.
		size = min(size, room, max(r.Step, room/2/r.Step*r.Step))
	}

	seg := allot.Segment{First: r.MaxID + 1, Last: r.MaxID + size, Step: r.Step}
	r.MaxID = seg.Last
	seg.MaxStep = r.largest()
	r.Usage = r.Usage.reserved(v.Now, size, req)
	return r.stamp(v, size), seg, nil
}

// handBack returns an unused tail if it still ends the counter. The ceiling
// stays where it is.
func (r Row) handBack(v View, unused allot.Segment, issued int64) Row {
	var returned int64
	if r.MaxID == unused.Last {
		returned = max(0, r.MaxID-max(unused.First-1, r.AdvancedPast))
	}
	r.MaxID -= returned
	r.Usage = r.Usage.closed(v.Now, returned, issued)
	return r
}

// advance makes sure that no ID up to past is issued from now on.
func (r Row) advance(v View, past int64) Row {
	r.AdvancedPast = max(r.AdvancedPast, past)
	if past > r.MaxID {
		r.MaxID = past
		r.Ceiling.Rate = 0 // an operator's move draws a new line, even under a max rate
	}
	return r.stamp(v, 0)
}

// add adds two counts, stopping at the largest ID.
func add(a, b int64) int64 { return min(a, math.MaxInt64-b) + b }

// whole converts a count to an integer, within 0 and 2^62.
func whole(n float64) int64 { return int64(min(max(n, 0), 1<<62)) }
