package httpapi

import (
	"math"

	"github.com/allot/allot/internal/wire"
)

// takeSegment takes a segment from the server's buffer, for the caller to issue.
// There is no route for handing one back: if a client were wrong about which of its
// IDs are unused, other clients would issue them again.
func (h *Handler) takeSegment(c call) error {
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
