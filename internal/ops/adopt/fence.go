package adopt

// This file decides where the fence goes, and what range it leaves to the tag. It
// does no I/O.

import (
	"cmp"
	"fmt"
	"math"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/ops/keycheck"
)

const (
	// defaultRoom is the least number of IDs that the default fence leaves below it,
	// if the columns are wide enough. That is enough for many jumps after failovers.
	defaultRoom = 100_000_000

	// minRoom is the least number of IDs that any fence leaves on each side.
	minRoom = 100
)

// chooseFence checks the fence that the operator asked for or, if asked is 0, picks one.
//
// The default is 100 million above the IDs in use, or twice as high as they are if
// that is more. The unused IDs below it are skipped in the end, so it takes at most
// a quarter of those that are left: 1.66 billion for an INT that has reached 1.5.
func (m *move) chooseFence(asked int64) (int64, error) {
	used := m.highestUsed()
	if m.allotBelow() {
		used = max(used, m.row.MaxID)
	}
	// end is the last ID of the upper side. A sequence on the lower side can reach
	// no fence above its present MAXVALUE, whereas undo removes that.
	end, sequenceEnd := m.capacity(), cmp.Or(m.key.native.Highest, math.MaxInt64)
	if m.undoStarted() {
		// Past the end of its region, the native counter would issue another region's IDs.
		end = min(m.key.narrowest.Capacity(), m.key.native.capacity(), m.row.Region.Ceiling())
		sequenceEnd = math.MaxInt64
	}
	highestFence := min(end-minRoom, sequenceEnd)
	room := min((end-used)/4, max(used, defaultRoom), highestFence-used)
	switch {
	case asked == 0 && room >= 2*minRoom:
		return roundFence(used, room), nil
	case asked == 0 || highestFence-used < minRoom:
		return 0, fmt.Errorf("%w: the IDs of table %s have reached %d and end at %d, which leaves too few to share between old and new writers; widen %s (%s), or lift the limit of the tag or the sequence",
			allot.ErrExhausted, m.Table, used, min(end, sequenceEnd), m.key.narrowest, m.key.narrowest.Type)
	case asked-used < minRoom || asked > highestFence:
		return 0, fmt.Errorf("%w: a fence at %d leaves one side of table %s no room; give one from %d to %d", allot.ErrInvalid, asked, m.Table, used+minRoom, highestFence)
	}
	return asked, nil
}

// roundFence rounds used+room down to a number that is easy to read, and gives up at
// most a tenth of the room for that: 100,048,211 becomes 100,000,000.
func roundFence(used, room int64) int64 {
	unit := int64(1)
	for unit*100 <= room {
		unit *= 10
	}
	return (used + room) / unit * unit
}

// tagRange returns the ID that begin starts the tag past, and the tag's limit while
// both kinds of writer run. highestBelow is the highest ID under the fence that is
// known to have been used.
func (m *move) tagRange(highestBelow int64) (past, limit int64) {
	if m.d.IsMySQL() {
		// Rows that were inserted and deleted just before the DDL leave no trace. Skip
		// 10,000 IDs for them, or 1% of the room if that is less.
		past = max(highestBelow, m.Native)
		return past + min((m.Fence-past)/100, 10_000), m.Fence - 1
	}
	// With INCREMENT 50, some ORMs use the 49 IDs after each value that they get from
	// the sequence. Its last value can be the fence itself.
	lastOfOldWriters := budget.Add(m.Fence, max(m.key.native.Increment, 1)-1)
	return max(lastOfOldWriters, m.key.highest), m.unfencedLimit()
}

// finalLimit returns the tag's limit after finish. If the limit is no longer the one
// that begin set, the operator has changed it, so it is kept as far as the columns
// allow.
func (m *move) finalLimit() int64 {
	if m.d.IsMySQL() && m.row.Limit == m.Fence-1 {
		return m.unfencedLimit()
	}
	return keycheck.Limit(m.row.Limit, m.key.narrowest.Capacity())
}

// tagSettings returns the settings of row with another limit. If the tag is new, it
// gets the default step, or a smaller one if fewer than 1,000 such steps would fit
// between past and the limit.
func tagSettings(row counter.Row, past, limit int64) counter.Settings {
	s := row.Settings
	s.Limit = limit
	if row.Tag == "" {
		s.Step = max(min(allocator.DefaultStep, (s.Highest()-past)/1000), 1)
	}
	return s
}
