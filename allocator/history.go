package allocator

import (
	"context"
	"time"

	"github.com/allot/allot/internal/core/history"
)

// A History tells when a database may have lost commits.
type History struct {
	// Heartbeat is the database's time when a running process last recorded it.
	Heartbeat time.Time `json:"heartbeat"`

	// Sealed is whether [Allocator.Seal] has stopped all reservations.
	Sealed bool `json:"sealed"`

	// Region is nil unless [Allocator.SetRegion] has been called on the database.
	Region *Region `json:"region,omitempty"`

	Failovers []Failover `json:"failovers"` // oldest first
}

// A Failover is a promotion, a restore or a crash after which every counter jumps.
type Failover struct {
	Number int64 `json:"number"` // from 1

	// The lost interval: from the last heartbeat that the database held, to the moment
	// that the failover was noticed.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	Reason string `json:"reason"`
}

// History reads the database's history.
func (a *Allocator) History(ctx context.Context) (History, error) {
	v, err := a.store.History.Poll(ctx)
	if err != nil {
		return History{}, err
	}
	h := History{Heartbeat: timeOf(v.Heartbeat), Sealed: v.Sealed(), Failovers: make([]Failover, len(v.Failovers))}
	if r := v.Region; r.IsSet() {
		h.Region = &Region{Number: r.Number, FirstWorker: r.FirstWorker, LastWorker: r.FirstWorker + r.Workers - 1}
	}
	for i, f := range v.Failovers {
		h.Failovers[i] = Failover{Number: int64(i + 1), From: timeOf(f.From), To: timeOf(f.To), Reason: f.Reason}
	}
	return h, nil
}

// Restored tells the database that it has been put back to an earlier state. Every
// tag, series, ticket range and Snowflake lease then skips what it can have issued
// since, and running processes drop their buffered IDs.
//
// Allot notices most restores by itself. Calling Restored as well costs a gap.
func (a *Allocator) Restored(ctx context.Context) error {
	if err := a.store.History.Restored(ctx); err != nil {
		return err
	}
	// This process drops its own buffers now. A tag that the jump stops says so at its next ID.
	_ = a.store.Refresh(ctx)
	return nil
}

// Seal stops all reservations, for a planned move. Processes go on serving what
// they hold, and then get [allot.ErrUnavailable]. A copy that is taken after Seal has
// returned is complete, and is sealed too.
func (a *Allocator) Seal(ctx context.Context) error { return a.store.History.Seal(ctx) }

// Unseal lets a sealed database go on, with nothing skipped. The caller promises
// that no other copy has been unsealed or ever will be; if one has, call
// [Allocator.Restored] instead. Unseal does nothing if the database is not sealed.
func (a *Allocator) Unseal(ctx context.Context) error { return a.store.History.Unseal(ctx) }

// A Region makes a database one of up to 32 that never talk to each other.
type Region struct {
	// Number is from 0 to 31. In every tag, region N has the IDs from N × 2^48 + 1 to
	// (N + 1) × 2^48.
	Number int64 `json:"number"`

	// The Snowflake workers that it leases, both included. No two regions may share one.
	FirstWorker int64 `json:"first_worker"`
	LastWorker  int64 `json:"last_worker"`
}

// SetRegion makes the database a region. Running processes follow within three
// seconds. It fails with [allot.ErrUnsafe] if a tag is past the region's IDs.
func (a *Allocator) SetRegion(ctx context.Context, r Region) error {
	err := a.store.SetRegion(ctx, history.Region{Number: r.Number, FirstWorker: r.FirstWorker, Workers: r.LastWorker - r.FirstWorker + 1})
	if err == nil {
		_ = a.store.Refresh(ctx) // as in Restored
	}
	return err
}

// timeOf returns a time of the database's, or the zero time for 0.
func timeOf(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
