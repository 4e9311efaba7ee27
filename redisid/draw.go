package redisid

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
)

// draw takes IDs from Redis, after installing a new range if it must.
func (d *Dispenser) draw(ctx context.Context, name string, ids []int64) (int, error) {
	if d.store.Closed() {
		return 0, allot.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, d.store.Timeout())
	defer cancel()
	t, err := d.tag(ctx, name)
	if err != nil {
		return 0, err
	}
	r, err := d.run(ctx, d.drawScript, t.key, t.origin, len(ids), "")
	for rejected := ""; err == nil; r, err = d.renew(ctx, t, len(ids), rejected) {
		if r.n == 0 {
			continue
		}
		if r.last > t.reserved {
			if err := d.verify(ctx, t, r.last); err != nil {
				return 0, err
			}
		}
		if r.first > max(t.issued, t.advanced.Load()) {
			t.issued = r.first + r.n - 1
			return coalesce.FillConsecutive(ids[:r.n], r.first), nil
		}
		// The tag was advanced, or the key went back under one replication ID.
		rejected = strconv.FormatInt(r.base, 10)
	}
	return 0, err
}

// renew takes up to n IDs from a new range, or from one that another client has
// installed meanwhile. rejected is the base of a range to replace, used up or not.
func (d *Dispenser) renew(ctx context.Context, t *tag, n int, rejected string) (reply, error) {
	if ctx.Err() != nil {
		return reply{}, fmt.Errorf("%w: the Redis key %q kept being lost or replaced; if another database uses it, give each its own prefix", allot.ErrUnavailable, t.key)
	}
	// After a failover of the database, the range may be good and t.origin stale.
	if err := d.verify(ctx, t, t.issued); err != nil {
		return reply{}, err
	}
	r, err := d.run(ctx, d.claimScript, t.key, t.origin, n, rejected, rand.Text())
	if err != nil || r.n > 0 {
		return r, err
	}
	want := max(int64(n), counter.NextRange(r.grown, time.Duration(r.ageMS)*time.Millisecond))
	seg, err := d.store.Reserve(ctx, t.name, counter.Request{Want: want, Need: int64(n)})
	if err != nil {
		return reply{}, err
	}
	t.reserved = seg.Last
	return d.run(ctx, d.installScript, t.key, t.origin, n, rejected, r.claim, seg.First-1, seg.Last, seg.Len())
}
