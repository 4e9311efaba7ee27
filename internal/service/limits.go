package service

// A tag with a limit can be used up. These rules keep one careless request from
// doing so.

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
)

const (
	// One batch, or one hour of segments, may take a hundredth of a tag's remaining IDs.
	remainderDivisor = 100

	// SmallBatch is how many IDs a request may always take, if the tag has that many left.
	SmallBatch = 100
)

// unreserved returns how many of a tag's IDs nobody has reserved yet.
func unreserved(t allocator.TagInfo) int64 {
	return max(cmp.Or(t.Limit, math.MaxInt64)-max(t.MaxID, 0), 0)
}

// tagLimits is what the service keeps for each tag that has been asked for more
// than one ID at a time.
type tagLimits struct {
	state     Cached[tagState]
	allowance allowance
}

// tagState is what the limits need to know of a tag.
type tagState struct {
	allocator.TagInfo
	left   int64 // IDs under the limit, in the database and in memory
	cached bool  // it was read for an earlier request
}

// limitsOf returns a tag as of a few seconds ago. If the database does not answer,
// it returns the last reading, or the defaults if there is none. It never fails: an
// outage must not stop a tag that has IDs in memory, and an unknown tag is reported
// when its IDs are taken.
func (s *Service) limitsOf(tag string) (tagState, *allowance) {
	limits := s.tags.find(tag)
	cached := limits != nil
	if !cached {
		// Add the tag before it is known to exist, so that concurrent requests share one
		// read. It is removed again below if that read fails and the tag is not in use.
		defaults := tagState{TagInfo: allocator.TagInfo{Name: tag, Step: allocator.DefaultStep}, left: math.MaxInt64}
		limits = s.tags.add(tag, &tagLimits{state: Cached[tagState]{value: defaults}})
	}
	state, err := limits.state.Get(ShortWait, func(ctx context.Context) (tagState, error) {
		info, err := s.alloc.Tag(ctx, tag)
		if err != nil || info.Limit == 0 {
			return tagState{TagInfo: info, left: math.MaxInt64}, err
		}
		held := s.alloc.TagStats(tag)
		return tagState{TagInfo: info, left: unreserved(info) + min(held.Current+held.Preloaded, info.MaxID)}, nil
	})
	if !cached && err != nil && s.alloc.TagStats(tag).Reservations == 0 {
		s.tags.remove(tag)
	}
	state.cached = cached
	return state, &limits.allowance
}

// TagChanged makes the limits follow a change to a tag at once.
func (s *Service) TagChanged(tag string) {
	if limits := s.tags.find(tag); limits != nil {
		limits.state.Expire()
	}
}

// CheckBatch refuses a count that is too large for what is left of a tag.
func (s *Service) CheckBatch(tag string, count int64) error {
	if count == 1 {
		return nil
	}
	state, _ := s.limitsOf(tag)
	return state.check(count, false)
}

// check is CheckBatch, for IDs that may also have to fit in one segment.
func (t tagState) check(count int64, oneSegment bool) (err error) {
	switch most := max(SmallBatch, t.left/remainderDivisor); {
	case count > t.left:
		err = fmt.Errorf("%w: tag %q has %d IDs left under its limit; ask for fewer, or raise the limit", allot.ErrExhausted, t.Name, t.left)
	case count > most:
		err = fmt.Errorf("%w: count is %d, and tag %q is so near its limit that one request gets at most %d; ask for fewer, or raise the limit", allot.ErrInvalid, count, t.Name, most)
	case oneSegment && t.MaxStep > 0 && count > t.MaxStep:
		err = fmt.Errorf("%w: tag %q has a max step of %d, and gives no more consecutive IDs than that; ask for fewer, or raise it with `allot tag set --max-step`", allot.ErrInvalid, t.Name, t.MaxStep)
	}
	if err != nil && t.cached {
		return fmt.Errorf("%w (as of up to %v ago)", err, cacheTime)
	}
	return err
}
