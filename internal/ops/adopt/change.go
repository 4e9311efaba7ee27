package adopt

// This file decides which statements a step still has to run. It does no I/O.

import (
	"slices"

	"github.com/allot/allot/internal/core/sqltext"
)

// A change is DDL on an application's table, followed by the statements that record in
// allot_adoptions that it has run.
type change struct{ ddl, record []string }

// fenceDDL returns the DDL that begin still has to run to keep the native counter on
// its side of the fence. It is empty once the fence is in place.
func (m *move) fenceDDL() (ddl []string) {
	k := m.key
	switch {
	case m.rejectsOldWriters():
		return nil
	case m.d.IsMySQL():
		ddl = m.raiseDDL()
	default:
		// Lock the table before its sequence, as an INSERT does, so that the two cannot
		// deadlock.
		if k.Counter == identityAlways {
			ddl = append(ddl, allowExplicitIDs(k.Column))
		}
		if k.native.Highest != m.Fence || k.native.Cycles || k.native.Cache > 1 {
			ddl = append(ddl, capSequence(k.sequence(), m.Fence))
		}
	}
	return ddl
}

// raiseDDL returns the DDL that raises AUTO_INCREMENT to the fence, or nothing if it
// is there already. Running it again would do harm: if old writers had inserted and
// then deleted rows, it would lower the counter and reuse their IDs.
func (m *move) raiseDDL() []string {
	if m.key.native.Last >= m.Fence-1 {
		return nil
	}
	return []string{raiseAutoIncrement(m.Table, m.Fence)}
}

// finishChange returns what finish still has to run to make inserts without an ID
// fail.
func (m *move) finishChange() change {
	switch k := m.key; {
	case m.rejectsOldWriters():
		return change{}
	case m.d.IsMySQL():
		return change{ddl: []string{createTrigger(m.d, m.Table, m.Column)}, record: []string{updateAdoption(m.d, m.atStage(Begun), m.atStage(Sealed))}}
	case k.Counter != serial:
		return change{ddl: []string{dropIdentity(k.Column)}}
	case k.CanOwnSequence:
		return change{ddl: []string{dropDefault(k.Column), ownSequence(k.sequence(), k.Column)}}
	default:
		return change{ddl: []string{dropDefault(k.Column)}}
	}
}

// undoDDL returns the DDL that undo still has to run to make the native counter issue
// the IDs from the fence on.
func (m *move) undoDDL() (ddl []string) {
	k := m.key
	switch {
	case m.d.IsMySQL():
		// Raise the counter before dropping the trigger, or an old writer could get an ID
		// below the fence.
		ddl = m.raiseDDL()
		if m.rejectsOldWriters() {
			ddl = append(ddl, dropTrigger(m.Table))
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

// recordStatements returns the statements that bring the stored record up to date.
func (m *move) recordStatements() []string {
	switch {
	case m.stored.Stage == Undone:
		return []string{deleteAtStage(m.d, m.Table, Undone), insertAdoption(m.d, m.Adoption)}
	case !m.recorded():
		return []string{insertAdoption(m.d, m.Adoption)}
	case m.stored != m.Adoption:
		return []string{updateAdoption(m.d, m.stored, m.Adoption)}
	}
	return nil
}

// script returns c as a script for a DBA.
func (c change) script(d sqltext.Dialect) string { return ddlScript(d, slices.Concat(c.ddl, c.record)) }
