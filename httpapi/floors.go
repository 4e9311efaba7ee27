package httpapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// floorsWait is how long one request may spend reading tags that the server has
// not been asked about before. The client's next request carries on from there.
const floorsWait = 2 * time.Second

// sendFloors tells a client that holds segments which IDs an advance or a repair has
// ruled out. Clients poll it, which costs the database nothing after the first time.
func (h *Handler) sendFloors(c call) error {
	request, err := readJSON[wire.FloorsRequest](c, wire.MaxFloorsBytes)
	if err != nil {
		return err
	}
	if len(request.Tags) > wire.MaxFloorTags {
		return fmt.Errorf("%w: %d tags are listed; ask for at most %d at a time", allot.ErrInvalid, len(request.Tags), wire.MaxFloorTags)
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), floorsWait)
	defer cancel()
	reply := wire.Floors{Floors: []wire.Floor{}}
	for _, tag := range request.Tags {
		if !c.caller.Reaches(tag) {
			continue
		}
		past, err := h.floors.Get(ctx, tag)
		if err == nil || past > 0 {
			reply.Floors = append(reply.Floors, wire.Floor{Tag: tag, Past: past})
		}
		if err != nil && !errors.Is(err, allot.ErrUnknownTag) {
			// Only log it: the client still needs the floors of the other tags.
			h.service.Report(ctx, c.r.Pattern, tag, err)
		}
	}
	return sendOK(c, reply)
}
