package httpapi

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

// lease takes a segment from the server's buffer, for the caller to issue. No
// route takes one back: a client that was wrong about its unused IDs would cause
// duplicates for all.
func (h *Handler) lease(c call) error {
	want, err := c.query.number("want", 0, 0, math.MaxInt64)
	if err != nil {
		return err
	}
	var body struct{ Above integer }
	if c.r.ContentLength != 0 {
		if body, err = readJSON[struct{ Above integer }](c, maxBody); err != nil {
			return err
		}
	}
	// This fails for an unknown tag, before anything is kept under its name.
	if err := h.alloc.Warm(c.r.Context(), c.tag); err != nil {
		return err
	}
	allowed := h.leases.Add(c.tag, new(allowance))
	size, next := allowed.take(time.Now(), h.service.Tag(c.tag), want, h.cfg.MaxSegment)
	seg, err := h.alloc.Sequence(c.tag).Lease(c.r.Context(), size, int64(body.Above))
	if err != nil {
		// Finding that no segment is above the caller's has cost a reservation.
		if !errors.Is(err, allot.ErrUnsafe) {
			allowed.refund(size)
		}
		return err
	}
	allowed.refund(size - seg.Len())
	return sendOK(c, wire.Segment{
		Tag: c.tag, First: seg.First, Last: seg.Last, Step: min(seg.Step, next), MaxStep: min(seg.MaxStep, next),
	})
}

// An allowance counts what a tag has leased in the current hour. It keeps a
// client that restarts in a loop from using up a tag that has a limit.
type allowance struct {
	mu    sync.Mutex
	since time.Time
	spent int64
}

// take returns the size of the next lease and the largest that could follow it.
func (a *allowance) take(now time.Time, t allocator.TagInfo, want, maxSegment int64) (size, next int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.since) >= time.Hour {
		a.since, a.spent = now, 0
	}
	step := max(t.Step, 1)
	most := largestLease(t, a.spent, maxSegment)
	size = min(((min(max(want, 1), most)-1)/step+1)*step, most)
	a.spent += size
	return size, largestLease(t, a.spent, maxSegment)
}

// refund gives back what a lease was allowed and did not get.
func (a *allowance) refund(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent = max(a.spent-n, 0)
}

// largestLease is in whole steps while the allowance lasts. After that a lease
// is no larger than a small batch, so clients slow down and do not fail.
func largestLease(t allocator.TagInfo, spent, maxSegment int64) int64 {
	step := max(t.Step, 1)
	allowed := max(service.Unreserved(t)/service.Share, 2*step) - spent
	if allowed < step {
		return min(step, service.SmallBatch, maxSegment)
	}
	if maxSegment < step {
		return maxSegment
	}
	return min(allowed, maxSegment) / step * step
}
