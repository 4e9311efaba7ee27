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
	name:        "snowflake",
	requestSize: 100,
	open: func(ctx context.Context, p *process) (allot.Generator, error) {
		return snowflake.Lease(ctx, p.allocator, snowflake.Config{})
	},
	writes: func(t *testing.T, db *testdb.DB) int64 {
		return db.Int(t, "SELECT COALESCE(MAX(revision), 0) FROM allot_snowflake")
	},
	check: requireOneHolderAtATime,
}

// Two processes that hold one worker repeat an ID only if both issue in the same
// millisecond, which may not happen by luck. So this requires more: the intervals in
// which they used the worker must not overlap.
func requireOneHolderAtATime(t *testing.T, h *History) {
	type interval struct {
		process, worker int
		from, until     time.Time
	}
	var (
		intervals []*interval
		current   = map[int]*interval{} // by process
	)
	for _, run := range h.runs { // Check has sorted them, and so by time
		parts, err := snowflake.Default().Decode(run.First)
		expect.NoError(t, err)
		if s := current[run.process]; s == nil || s.worker != parts.Worker {
			current[run.process] = &interval{process: run.process, worker: parts.Worker, from: parts.Time}
			intervals = append(intervals, current[run.process])
		}
		current[run.process].until = parts.Time
	}
	latest := map[int]*interval{} // by worker
	for _, s := range intervals {
		if before := latest[s.worker]; before != nil && !s.from.After(before.until) {
			t.Errorf("snowflake: clients %d and %d both held worker %d at %v", before.process, s.process, s.worker, s.from)
		}
		latest[s.worker] = s
	}
}
