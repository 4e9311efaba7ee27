package httpapi

import (
	"math"
	"time"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/wire"
)

// lease reserves a segment for the caller to issue. No route takes one back: a
// client that was wrong about its unused IDs would cause duplicates for all.
func (h *Handler) lease(c call) error {
	want, err := c.query.number("want", 0, 0, math.MaxInt64)
	if err != nil {
		return err
	}
	info, err := h.alloc.Tag(c.r.Context(), c.tag)
	if err != nil {
		return err
	}
	allowed := h.leases.add(c.tag, new(allowance))
	size, next := allowed.take(time.Now(), info, want, h.cfg.MaxSegment)
	seg, err := h.store.Reserve(c.r.Context(), c.tag, counter.Request{Want: size, Exact: size < info.Step})
	if err != nil {
		allowed.refund(size)
		return err
	}
	allowed.refund(size - seg.Len())
	return sendOK(c, wire.Segment{
		Tag: c.tag, First: seg.First, Last: seg.Last, Step: min(seg.Step, next), MaxStep: min(seg.MaxStep, next),
	})
}
