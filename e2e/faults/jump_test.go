package faults

import (
	"context"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/snowflake"
)

// A jump skips at least this many IDs. A scheme with small segments never skips as
// many by dropping segments, so a larger gap there must be a jump.
const smallestJump = 100_000

// requireFailovers requires that the history lists from least to most failovers,
// and returns how many.
func (f *fleet) requireFailovers(least, most int) (n int) {
	f.t.Helper()
	withAllocator(f.t, f.db, func(a *allocator.Allocator, ctx context.Context) error {
		history, err := a.History(ctx)
		if n = len(history.Failovers); err == nil && (n < least || n > most) {
			f.t.Errorf("the history has %d failovers, want %d to %d: %+v", n, least, most, history.Failovers)
		}
		return err
	})
	return n
}

// requireNoJump requires that there was no failover, and that no scheme with small
// ranges has skipped far.
func (f *fleet) requireNoJump() {
	f.t.Helper()
	f.requireFailovers(0, 0)
	for s, h := range f.histories {
		ids, highest := h.Issued()
		if s == serials {
			highest %= serialsPerDate
		}
		if (s == fixed || s.strict) && highest-ids >= smallestJump {
			f.t.Errorf("%s jumped: it reached %d in %d IDs", s.name, highest, ids)
		}
	}
}

// requireAFailoverAtMostFor allows each crash to count as a failover, since a server
// that recovers from one cannot tell that it was not started from a snapshot.
func (f *fleet) requireAFailoverAtMostFor(crashes int) {
	f.t.Helper()
	if f.requireFailovers(0, crashes) == 0 {
		f.requireNoJump()
	}
}

// requireResumesAt requires that a new client skips nothing: each scheme goes on
// right after its mark, or in a range that was reserved before it.
func (f *fleet) requireResumesAt(marks map[*scheme]int64, c *client) {
	t := f.t
	t.Helper()
	for _, s := range f.schemes {
		id, err := c.takeWithin(s, 1, 0)
		expect.NoError(t, err)
		switch s {
		case snowflakes:
			parts, err := snowflake.Default().Decode(id)
			expect.NoError(t, err)
			if spare := 3 << snowflake.Default().WorkerBits / 4; parts.Worker >= spare || time.Until(parts.Time) > time.Second {
				t.Errorf("snowflake: got %+v, want a regular worker and the true time", parts)
			}
		case serials:
			if newDate := id/serialsPerDate > marks[s]/serialsPerDate; id != marks[s]+1 && (!newDate || id%serialsPerDate != 1) {
				t.Errorf("serial: got %d after %d", id, marks[s])
			}
		default:
			if id > marks[s]+1 {
				t.Errorf("%s: got %d when only %d were reserved", s.name, id, marks[s])
			}
		}
	}
}
