package counter

import (
	"context"
	"fmt"
	"slices"
)

// afterCommit acts on a committed change: it remembers the rows, tells the watchers,
// and counts and reports what was repaired.
func (s *Store) afterCommit(ctx context.Context, c change) error {
	var repaired []outcome
	for _, o := range c.outcomes {
		if !o.stored() {
			if o.correction == repair {
				s.dropBuffered(o.tag, o.memory.lastReserved) // the row could not be repaired, so another process may reserve these IDs again
			}
			continue
		}
		if o.memory.seenAt != 0 { // the tag is followed
			s.remember(o.tag, func(own *tagMemory) { own.update(o.row, c.view.Now) })
		}
		s.dropBuffered(o.tag, o.row.AdvancedPast)
		switch o.correction {
		case jump:
			s.jumps.Add(1)
		case repair:
			s.repairs.Add(1)
			repaired = append(repaired, o)
		case noCorrection, enterRegion:
		}
	}
	if len(repaired) == 0 {
		return nil
	}
	o := repaired[0]
	s.Logger.Error("allot: the counter had gone back or was deleted, and has been repaired; check for IDs issued twice in between",
		"tag", o.tag, "found", o.old.MaxID, "reserved", o.memory.lastReserved, "to", o.row.JumpedTo, "other_tags", len(repaired)-1)

	// If a row went back and no failover explains it, other tables may have gone back
	// too. Record a failover, so that everything jumps.
	unexplained := func(o outcome) bool {
		return o.exists && o.old.MaxID < o.memory.lastReserved && o.memory.row.Failover == c.view.LastFailover
	}
	if i := slices.IndexFunc(repaired, unexplained); i >= 0 {
		return s.History.RecordRewind(ctx, c.view, fmt.Sprintf("a running process saw the counter of tag %q go back", repaired[i].tag))
	}
	return nil
}

// afterCommitOne is afterCommit for a transaction that called changeOne and ended with err.
func (s *Store) afterCommitOne(ctx context.Context, c change, err error) error {
	if err == nil {
		return s.afterCommit(ctx, c)
	}
	if len(c.outcomes) > 0 && c.outcomes[0].row == c.outcomes[0].old {
		_ = s.afterCommit(ctx, c) // nothing was written, so it does no I/O
	}
	return err
}
