package adopt

import (
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/keycheck"
)

// A move is one table's adoption, together with the state of its column and its tag.
// That is everything that the next step depends on.
type move struct {
	Adoption // as the step means to store it
	request  Request
	stored   Adoption // as it is in allot_adoptions; zero if it is not there
	d        sqltext.Dialect
	key      key
	row      counter.Row // zero until the tag exists
}

// recorded reports whether the table has a row in allot_adoptions.
func (m *move) recorded() bool { return m.stored.Stage != "" }

// undoStarted reports whether undo has run, in whole or in part.
func (a Adoption) undoStarted() bool { return a.Stage == Undoing || a.Stage == Undone }

// allotBelow reports whether the tag is on the lower side of the fence.
func (m *move) allotBelow() bool { return m.undoStarted() || (m.d.IsMySQL() && m.Stage != Finished) }

// highestUsed returns the highest ID that the table holds or that its native counter
// has given out. The counter also remembers rows that were deleted since.
func (m *move) highestUsed() int64 { return max(m.key.highest, m.key.native.Last) }

// unfencedLimit returns the limit that the tag gets when no fence is above it: its
// own, lowered to what the columns hold. 0 means none.
func (m *move) unfencedLimit() int64 { return keycheck.Limit(m.OwnLimit, m.key.narrowest.Capacity()) }

// capacity returns the highest ID that both the columns and the tag's own limit allow.
func (m *move) capacity() int64 { return counter.Settings{Limit: m.unfencedLimit()}.Highest() }

// rejectsOldWriters reports whether an insert without an ID fails.
func (m *move) rejectsOldWriters() bool {
	if m.key.Counter == "" || m.key.trigger.Present {
		return true
	}
	// MySQL hides triggers from a user who may not create them. For such a user, the
	// stage that the DBA's script recorded is the only evidence.
	triggerHidden := m.d.IsMySQL() && !m.key.trigger.Visible
	return triggerHidden && (m.Stage == Sealed || m.Stage == Finished || m.Stage == Undoing)
}

// atStage returns m's record with another stage.
func (m *move) atStage(stage string) Adoption {
	a := m.Adoption
	a.Stage = stage
	return a
}

func (m *move) errTagGone() error {
	return fmt.Errorf("%w %q: table %s was adopted with it, and its row is gone; restore the row, or stop every writer and create the tag above the table's highest ID", allot.ErrUnknownTag, m.Tag, m.Table)
}
