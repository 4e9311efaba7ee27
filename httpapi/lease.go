package httpapi

import (
	"math"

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
	seg, err := h.service.TakeSegment(c.r.Context(), c.tag, want, int64(body.Above))
	if err != nil {
		return err
	}
	return sendOK(c, wire.Segment{Tag: c.tag, First: seg.First, Last: seg.Last, Step: seg.Step, MaxStep: seg.MaxStep})
}
