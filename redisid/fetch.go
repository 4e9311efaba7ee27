package redisid

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
)

// fetch is a [coalesce.Fetch]. It takes IDs from Redis, and installs a new range first if it must.
func (d *Dispenser) fetch(ctx context.Context, name string, ids []int64) (int, error) {
	if d.store.Closed() {
		return 0, allot.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, d.store.Timeout())
	defer cancel()
	t, err := d.tag(ctx, name)
	if err != nil {
		return 0, err
	}
	staleBase := ""
	r, err := d.run(ctx, d.takeScript, t.key, t.databaseEpoch, len(ids), staleBase)
	for err == nil {
		if r.count > 0 {
			if r.rangeLast > t.maxID { // another process reserved the range, so check that the row covers it
				if err := d.refresh(ctx, t, r.rangeLast); err != nil {
					return 0, err
				}
			}
			if r.first > max(t.lastIssued, t.floor.Load()) {
				t.lastIssued = r.first + r.count - 1
				return coalesce.FillConsecutive(ids[:r.count], r.first), nil
			}
			// Either the tag was advanced, or the key went back with no change of replication ID.
			staleBase = strconv.FormatInt(r.rangeBase, 10)
		}
		r, err = d.replaceRange(ctx, t, len(ids), staleBase)
	}
	return 0, err
}

// replaceRange takes up to n IDs from a new range, or from one that another client has
// installed meanwhile. A range whose base is staleBase is replaced even if it has IDs left.
func (d *Dispenser) replaceRange(ctx context.Context, t *tag, n int, staleBase string) (reply, error) {
	if ctx.Err() != nil {
		return reply{}, fmt.Errorf("%w: the Redis key %q kept being lost or replaced; if another database uses it, give each its own prefix", allot.ErrUnavailable, t.key)
	}
	// After a failover of the database, it may be t that is out of date, and not the range.
	if err := d.refresh(ctx, t, t.lastIssued); err != nil {
		return reply{}, err
	}
	r, err := d.run(ctx, d.claimScript, t.key, t.databaseEpoch, n, staleBase, rand.Text())
	if err != nil || r.count > 0 {
		return r, err
	}
	want := max(int64(n), counter.NextRange(r.previousSize, r.previousAge))
	segment, err := d.store.Reserve(ctx, t.name, counter.Request{Want: want, Need: int64(n)})
	if err != nil {
		return reply{}, err
	}
	t.maxID = segment.Last
	return d.run(ctx, d.installScript, t.key, t.databaseEpoch, n, staleBase, r.claim, segment.First-1, segment.Last, segment.Len())
}
