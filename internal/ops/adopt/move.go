// Package adopt moves live tables off their native counters, and back, while old
// and new writers both insert.
//
// A fence splits a table's remaining IDs between the two. In the MySQL family an
// explicit ID pulls AUTO_INCREMENT up behind it, so the native counter goes above
// the fence and Allot stays below. A PostgreSQL sequence can be capped, so there
// it stays below and Allot goes above. After undo the native counter is above the
// fence on every server, since it is the one that goes on for good.
//
// The fence is recorded before it is raised, and each step looks at the database
// to see what is left to do, so any step can be run again.
package adopt

import (
	"cmp"
	"fmt"
	"math"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/keycheck"
)

const (
	// usualRoom is the least that the default fence leaves below it, if the columns
	// allow. It is wide enough for many jumps after a failover.
	usualRoom = 100_000_000
	minRoom   = 100
)

// A move is an adoption with all that its next step depends on. The methods in
// this file decide that step, and do no I/O.
type move struct {
	Adoption
	request Request
	stored  Adoption // zero until it is recorded
	d       sqltext.Dialect
	key     key
	row     counter.Row // zero until the tag exists
}

func (m *move) recorded() bool { return m.stored.Stage != "" }

// reversed reports whether undo has run, in whole or in part.
func (a Adoption) reversed() bool { return a.Stage == Undoing || a.Stage == Undone }

// allotBelow reports whether the tag is on the lower side of the fence.
func (m *move) allotBelow() bool { return m.reversed() || m.d.IsMySQL() && m.Stage != Finished }

// taken returns the highest ID that the table or its counter has seen. The
// counter also knows of rows that were deleted.
func (m *move) taken() int64 { return max(m.key.highest, m.key.native.Last) }

// limit returns the tag's limit once nothing fences it, or 0 for none.
func (m *move) limit() int64 { return keycheck.Limit(m.OwnLimit, m.key.narrowest.Capacity()) }

// capacity returns the highest ID that both the columns and the tag's own limit allow.
func (m *move) capacity() int64 { return counter.Settings{Limit: m.limit()}.Highest() }

// chooseFence checks the fence that was asked for, or picks one. What is left
// below the fence is lost at the end, so it takes at most a quarter of the room.
func (m *move) chooseFence(asked int64) (int64, error) {
	from, to, counterEnd := m.taken(), m.capacity(), cmp.Or(m.key.native.Highest, math.MaxInt64)
	if m.allotBelow() {
		from = max(from, m.row.MaxID)
	}
	if m.reversed() {
		to, counterEnd = min(m.key.narrowest.Capacity(), m.key.native.capacity()), math.MaxInt64
	}
	top := min(to-minRoom, counterEnd)
	room := min((to-from)/4, max(from, usualRoom), top-from)
	if asked == 0 && room >= 2*minRoom {
		unit := int64(1)
		for unit*100 <= room {
			unit *= 10
		}
		return (from + room) / unit * unit, nil
	}
	switch {
	case asked == 0 || top-from < minRoom:
		return 0, fmt.Errorf("%w: the IDs of table %s have reached %d, which leaves too few up to %d for two kinds of writer; widen %s (%s), or lift the limit of the tag or the sequence",
			allot.ErrExhausted, m.Table, from, min(to, counterEnd), m.key.narrowest, m.key.narrowest.Type)
	case asked-from < minRoom || asked > top:
		return 0, fmt.Errorf("%w: a fence at %d leaves one side of table %s no room; give one from %d to %d", allot.ErrInvalid, asked, m.Table, from+minRoom, top)
	}
	return asked, nil
}

// sealed reports whether an insert without an ID fails. MySQL hides a trigger
// from a user who may not create one, so there the DBA's record counts too.
func (m *move) sealed() bool {
	return m.key.Counter == "" || m.key.guard.Present || m.guardHidden() && (m.Stage == Sealed || m.Stage == Finished || m.Stage == Undoing)
}

func (m *move) guardHidden() bool { return m.d.IsMySQL() && !m.key.guard.Visible }

// A change is DDL on an application's table, and the statements that then record
// that it has run.
type change struct{ ddl, record []string }

// fencing returns the DDL that is still needed to keep the native counter on its side.
func (m *move) fencing() (ddl []string) {
	k := m.key
	switch {
	case m.sealed():
	case m.d.IsMySQL():
		ddl = m.raising()
	default:
		// The table comes first, as in a writer's own order of locks.
		if k.Counter == identityAlways {
			ddl = append(ddl, allowExplicitIDs(k.Column))
		}
		if k.native.Highest != m.Fence || k.native.Cycles || k.native.Cache > 1 {
			ddl = append(ddl, capSequence(k.sequence(), m.Fence))
		}
	}
	return ddl
}

// raising returns the DDL that takes AUTO_INCREMENT to the fence, unless it is
// there. Run later, that DDL would lower the counter over rows that were deleted.
func (m *move) raising() []string {
	if m.key.native.Last >= m.Fence-1 {
		return nil
	}
	return []string{raiseAutoIncrement(m.Table, m.Fence)}
}

// sealing returns what is still needed to shut old writers out.
func (m *move) sealing() change {
	switch k := m.key; {
	case m.sealed():
		return change{}
	case m.d.IsMySQL():
		return change{ddl: []string{requireID(m.d, m.Table, m.Column)}, record: []string{updateAdoption(m.d, m.at(Begun), m.at(Sealed))}}
	case k.Counter != serial:
		return change{ddl: []string{dropIdentity(k.Column)}}
	case k.CanOwnSequence:
		return change{ddl: []string{dropDefault(k.Column), ownSequence(k.sequence(), k.Column)}}
	default:
		return change{ddl: []string{dropDefault(k.Column)}}
	}
}

// restoring returns the DDL that is still needed for the native counter to give
// the IDs from the fence on.
func (m *move) restoring() (ddl []string) {
	k := m.key
	switch {
	case m.d.IsMySQL():
		// The counter goes up first, so that no old writer gets in below the fence.
		if ddl = m.raising(); m.sealed() {
			ddl = append(ddl, dropGuard(m.Table))
		}
	case k.SequenceName == "":
		ddl = append(ddl, addIdentity(k.Column, max(m.Fence, k.highest+1)))
	case k.Counter == "" || k.native.Last < m.Fence-1:
		if k.Counter == "" {
			ddl = append(ddl, setDefault(k.Column, k.sequence()))
		}
		ddl = append(ddl, uncapSequence(k.sequence()), raiseSequence(k.sequence(), max(m.Fence-1, k.highest)))
	}
	return ddl
}

// recording returns the statements that bring the stored record up to date.
func (m *move) recording() []string {
	switch {
	case m.stored.Stage == Undone:
		return []string{deleteAt(m.d, m.Table, Undone), insertAdoption(m.d, m.Adoption)}
	case !m.recorded():
		return []string{insertAdoption(m.d, m.Adoption)}
	case m.stored != m.Adoption:
		return []string{updateAdoption(m.d, m.stored, m.Adoption)}
	}
	return nil
}

func (m *move) at(stage string) Adoption {
	a := m.Adoption
	a.Stage = stage
	return a
}

// opening returns the ID that the tag must start past, and its limit while both
// kinds of writer run. below is the table's highest ID under the fence.
func (m *move) opening(below int64) (past, limit int64) {
	if !m.d.IsMySQL() {
		// A client that takes a block from each nextval may use all of the last one.
		return max(m.Fence+min(max(m.key.native.Increment, 1)-1, math.MaxInt64-m.Fence), m.key.highest), m.limit()
	}
	// The margin covers rows that were inserted and deleted while the fence went up.
	past = max(below, m.Native)
	return past + min((m.Fence-past)/100, 10_000), m.Fence - 1
}

// closingLimit returns the tag's limit after finish. A limit that is not the
// fence's was set on purpose, and stays as far as the columns allow.
func (m *move) closingLimit() int64 {
	if m.d.IsMySQL() && m.row.Limit == m.Fence-1 {
		return m.limit()
	}
	return keycheck.Limit(m.row.Limit, m.key.narrowest.Capacity())
}

// settings returns a tag's settings, or those of a new one, under another limit.
func settings(row counter.Row, past, limit int64) counter.Settings {
	s := row.Settings
	s.Limit = limit
	if row.Tag == "" {
		s.Step = max(min(allocator.DefaultStep, (s.Highest()-past)/1000), 1)
	}
	return s
}
