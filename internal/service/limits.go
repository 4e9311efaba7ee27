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
	// Share is the part of a tag's remaining IDs, one in so many, that one batch
	// or an hour of leases may take.
	Share = 100

	// SmallBatch is what a request may take of any tag that has as many left.
	SmallBatch = 100
)

// Unreserved returns how many of a tag's IDs nobody has reserved yet.
func Unreserved(t allocator.TagInfo) int64 {
	return max(cmp.Or(t.Limit, math.MaxInt64)-max(t.MaxID, 0), 0)
}

// tagState is what the limits need to know of a tag.
type tagState struct {
	allocator.TagInfo
	left int64 // IDs under the limit, in the database and in memory
}

// tagState returns a tag as of a few seconds ago, and whether it had been read
// before. If the database does not answer, the last reading stands, or else the
// defaults: an outage must not stop a tag that has IDs in memory, and drawing
// reports an unknown tag by itself.
func (s *Service) tagState(tag string) (state tagState, cached bool) {
	cache := s.tags.Find(tag)
	if cached = cache != nil; !cached {
		// Added before the tag is known to exist, so that a crowd shares one read.
		defaults := tagState{allocator.TagInfo{Step: allocator.DefaultStep}, math.MaxInt64}
		cache = s.tags.Add(tag, &Cached[tagState]{value: defaults})
	}
	state, err := cache.Get(ShortWait, func(ctx context.Context) (tagState, error) {
		info, err := s.alloc.Tag(ctx, tag)
		if err != nil || info.Limit == 0 {
			return tagState{info, math.MaxInt64}, err
		}
		held := s.alloc.TagStats(tag)
		return tagState{info, Unreserved(info) + min(held.Current+held.Preloaded, info.MaxID)}, nil
	})
	if !cached && err != nil && s.alloc.TagStats(tag).Reservations == 0 {
		s.tags.remove(tag)
	}
	return state, cached
}

// Tag returns a tag's settings as of a few seconds ago. It works in an outage.
func (s *Service) Tag(tag string) allocator.TagInfo {
	state, _ := s.tagState(tag)
	return state.TagInfo
}

// TagChanged makes the limits follow a change to a tag at once.
func (s *Service) TagChanged(tag string) {
	if cache := s.tags.Find(tag); cache != nil {
		cache.Expire()
	}
}

// CheckBatch refuses a count that is too large for what is left of a tag.
func (s *Service) CheckBatch(tag string, count int64) error {
	if count == 1 {
		return nil
	}
	return s.checkCount(tag, count, false)
}

// checkCount is CheckBatch, for IDs that may also have to fit in one segment.
func (s *Service) checkCount(tag string, count int64, oneSegment bool) (err error) {
	state, cached := s.tagState(tag)
	switch most := max(SmallBatch, state.left/Share); {
	case count > state.left:
		err = fmt.Errorf("%w: tag %q has %d IDs left under its limit; ask for fewer, or raise the limit", allot.ErrExhausted, tag, state.left)
	case count > most:
		err = fmt.Errorf("%w: count is %d, and tag %q is so near its limit that one request gets at most %d; ask for fewer, or raise the limit", allot.ErrInvalid, count, tag, most)
	case oneSegment && state.MaxStep > 0 && count > state.MaxStep:
		err = fmt.Errorf("%w: tag %q has a max step of %d, and gives no more consecutive IDs than that; ask for fewer, or raise it with `allot tag set --max-step`", allot.ErrInvalid, tag, state.MaxStep)
	}
	if err != nil && cached {
		return fmt.Errorf("%w (as of up to %v ago)", err, fresh)
	}
	return err
}
