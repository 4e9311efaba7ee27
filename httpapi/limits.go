package httpapi

// A tag with a limit can be used up. These rules keep one careless request, or a
// leasing client that restarts in a loop, from doing so.

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
)

const (
	// share is the part of a tag's remaining IDs, one in so many, that one batch
	// or an hour of leases may take.
	share = 100

	// smallBatch is what a request may take of any tag that has as many left.
	smallBatch = 100
)

func left(t allocator.TagInfo) int64 {
	return max(cmp.Or(t.Limit, math.MaxInt64)-max(t.MaxID, 0), 0)
}

// checkBatch refuses a batch that is too large for a tag with room IDs left.
func checkBatch(tag string, count, room int64) error {
	switch most := max(smallBatch, room/share); {
	case count > room:
		return fmt.Errorf("%w: tag %q has %d IDs left under its limit; ask for fewer, or raise the limit", allot.ErrExhausted, tag, room)
	case count > most:
		return fmt.Errorf("%w: count is %d, and tag %q is so near its limit that one request gets at most %d; ask for fewer, or raise the limit", allot.ErrInvalid, count, tag, most)
	}
	return nil
}

// admitBatch applies checkBatch to what is left in the database and in memory.
func (h *Handler) admitBatch(tag string, count int64) error {
	known := h.rooms.find(tag)
	cache := known
	if known == nil {
		// Added before the tag is known to exist, so that a crowd shares one read.
		cache = h.rooms.add(tag, &recent[int64]{value: math.MaxInt64})
	}
	room, err := cache.get(patience, func(ctx context.Context) (int64, error) {
		info, err := h.alloc.Tag(ctx, tag)
		if err != nil || info.Limit == 0 {
			return math.MaxInt64, err
		}
		held := h.alloc.TagStats(tag)
		return left(info) + min(held.Current+held.Preloaded, info.MaxID), nil
	})
	// After an error the last answer stands: an outage must not stop a tag that
	// has IDs in memory, and drawing reports an unknown tag by itself.
	if known == nil && err != nil && h.alloc.TagStats(tag).Reservations == 0 {
		h.rooms.remove(tag)
	}
	if err = checkBatch(tag, count, room); err != nil && known != nil {
		return fmt.Errorf("%w (as of up to %v ago)", err, fresh)
	}
	return err
}

// An allowance counts what a tag has leased in the current hour.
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
	allowed := max(left(t)/share, 2*step) - spent
	if allowed < step {
		return min(step, smallBatch, maxSegment)
	}
	if maxSegment < step {
		return maxSegment
	}
	return min(allowed, maxSegment) / step * step
}
