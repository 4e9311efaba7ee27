package history

import (
	"context"
	"fmt"
	"math"

	"github.com/allot/allot"
)

const (
	// Regions is how many there can be. All their IDs lie within 2^53, and so are exact in JavaScript.
	Regions = 32

	regionIDs = 1 << 48
)

// A Region is a database's share of the IDs and the Snowflake workers, among
// databases that never talk to each other. The zero value is no region, and has all.
type Region struct {
	Number      int64 `db:"region"`
	FirstWorker int64 `db:"first_worker"`
	Workers     int64 `db:"worker_count"`
}

// IsSet reports whether the database has been made a region.
func (r Region) IsSet() bool { return r.Workers > 0 }

// Floor returns the number that the region's IDs are above.
func (r Region) Floor() int64 { return r.Number * regionIDs }

// Ceiling returns the region's highest ID.
func (r Region) Ceiling() int64 {
	if !r.IsSet() {
		return math.MaxInt64
	}
	return min(r.Floor()+regionIDs, 1<<53-1)
}

// SetRegion makes the database a region. Processes follow at their next reservation,
// and within three seconds drop the IDs and workers that are not the region's.
func (h *History) SetRegion(ctx context.Context, region Region) error {
	switch {
	case region.Number < 0 || region.Number >= Regions:
		return fmt.Errorf("%w: there is no region %d; give a number from 0 to %d", allot.ErrInvalid, region.Number, Regions-1)
	case region.FirstWorker < 0 || region.Workers < 1 || region.Workers > math.MaxInt32 || region.FirstWorker > math.MaxInt32:
		return fmt.Errorf("%w: a region needs a range of Snowflake workers that no other has, such as 0-255", allot.ErrInvalid)
	}
	return h.changeRecord(ctx, func(r reading) (Record, error) {
		r.Region = region
		return r.Record, View{Record: r.Record}.Writable()
	})
}
