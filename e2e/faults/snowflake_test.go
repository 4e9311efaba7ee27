package faults

import (
	"context"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/snowflake"
)

var snowflakes = &scheme{
	name:  "snowflake",
	batch: 100,
	open: func(ctx context.Context, p *process) (allot.Generator, error) {
		return snowflake.Lease(ctx, p.allocator, snowflake.Config{})
	},
	writes: func(t *testing.T, db *testdb.DB) int64 {
		return db.Int(t, "SELECT COALESCE(MAX(revision), 0) FROM allot_snowflake")
	},
	check: requireOneHolderAtATime,
}

// Two holders of a worker repeat an ID only if they meet in one millisecond. So
// that luck cannot hide them, their stretches of time must not even overlap.
func requireOneHolderAtATime(t *testing.T, h *History) {
	type stretch struct {
		process, worker int
		from, until     time.Time
	}
	var (
		stretches []*stretch
		current   = map[int]*stretch{} // by process
	)
	for _, run := range h.runs { // Check has sorted them, and so by time
		parts, err := snowflake.Default().Decode(run.First)
		expect.NoError(t, err)
		if s := current[run.process]; s == nil || s.worker != parts.Worker {
			current[run.process] = &stretch{process: run.process, worker: parts.Worker, from: parts.Time}
			stretches = append(stretches, current[run.process])
		}
		current[run.process].until = parts.Time
	}
	latest := map[int]*stretch{} // by worker
	for _, s := range stretches {
		if before := latest[s.worker]; before != nil && !s.from.After(before.until) {
			t.Errorf("snowflake: clients %d and %d both held worker %d at %v", before.process, s.process, s.worker, s.from)
		}
		latest[s.worker] = s
	}
}
