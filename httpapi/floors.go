package httpapi

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// floorsWait is how long one request may spend reading tags that the server has
// not been asked about before. The client's next request carries on from there.
const floorsWait = 2 * time.Second

// floors holds, for each tag, the highest ID that an advance or a repair has
// ruled out. Clients that hold segments poll it, which costs the database nothing.
type floors struct {
	mu   sync.Mutex
	tags map[string]floor
}

type floor struct {
	past     int64
	followed bool // the row has been read, and the store reports each later change
}

func (f *floors) get(tag string) floor {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tags[tag]
}

func (f *floors) merge(tag string, news floor) floor {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tags == nil {
		f.tags = map[string]floor{}
	}
	old := f.tags[tag]
	f.tags[tag] = floor{max(old.past, news.past), old.followed || news.followed}
	return f.tags[tag]
}

func (f *floors) raise(tag string, past int64) { f.merge(tag, floor{past: past}) }

// follow reads the floor of a tag that this server may never have served, and has
// the store report changes to it from now on.
func (h *Handler) follow(ctx context.Context, tag string) (floor, error) {
	// The store must not follow a name that is no tag.
	if _, err := h.alloc.Tag(ctx, tag); err != nil {
		return floor{}, err
	}
	h.store.Follow(tag)
	// Read after Follow, so that no advance can fall between the two.
	row, view, err := h.store.Get(ctx, tag)
	if err != nil {
		return floor{}, err
	}
	// A restore raises the floor only in the row after its jump. A tag that cannot
	// jump still has the floor that is stored.
	secured, _ := row.AfterJumps(view)
	return h.floors.merge(tag, floor{past: max(row.AdvancedPast, secured.AdvancedPast), followed: true}), nil
}

func (h *Handler) sendFloors(c call) error {
	asked, err := readJSON[wire.FloorsRequest](c, wire.MaxFloorsBytes)
	if err != nil {
		return err
	}
	if len(asked.Tags) > wire.MaxFloorTags {
		return fmt.Errorf("%w: %d tags are listed; ask for at most %d at a time", allot.ErrInvalid, len(asked.Tags), wire.MaxFloorTags)
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), floorsWait)
	defer cancel()
	reply := wire.Floors{Floors: []wire.Floor{}}
	for _, tag := range asked.Tags {
		if !c.caller.Reaches(tag) {
			continue
		}
		known := h.floors.get(tag)
		if !known.followed && ctx.Err() == nil {
			switch read, err := h.follow(ctx, tag); {
			case err == nil:
				known = read
			case !errors.Is(err, allot.ErrUnknownTag):
				// The floors that are known must still get out.
				h.service.Report(ctx, c.r.Pattern, tag, err)
			}
		}
		if known != (floor{}) {
			reply.Floors = append(reply.Floors, wire.Floor{Tag: tag, Past: known.past})
		}
	}
	return sendOK(c, reply)
}
