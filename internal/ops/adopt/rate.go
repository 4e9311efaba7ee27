package adopt

import (
	"context"

	"github.com/allot/allot/internal/core/counter"
)

// A tag's default budget follows from its limit. Below a fence at 100 million, that
// would be 100 IDs a second. This suits a column that really ends there, but would
// throttle a busy table for the length of its move. So a tag below a fence gets a
// max rate, unless the operator has set one.

// fenceRate returns the max rate for a tag that ends just below a fence: 9,999 IDs a
// second for a fence at 100 million. It is deliberately not a round number, so that a
// later step can tell it from a rate that the operator chose.
func fenceRate(fence int64) int64 { return min((fence-1)/10_000, 99_999) }

// maxRate returns the max rate that the tag should have at m's stage, or 0 for the
// default budget.
func (m *move) maxRate() int64 {
	usual := counter.Settings{Limit: m.Fence - 1}.Budget()
	fenced := counter.Settings{MaxRate: fenceRate(m.Fence)}.Budget()
	// A higher rate means larger jumps, and several must fit below the fence.
	oneMinuteJump, room := fenced.Burst+60*fenced.Rate, m.Fence-m.Native
	if !m.allotBelow() || fenced.Rate <= usual.Rate || oneMinuteJump > room/4 {
		return 0
	}
	return fenced.Rate
}

// setRate gives the tag the rate of [move.maxRate], unless the operator has set
// another. oldLimit is the tag's limit before this step. It identifies a rate that was
// set for an earlier fence.
func (mv Mover) setRate(ctx context.Context, m *move, oldLimit int64) error {
	old := m.row.MaxRate
	setByOperator := old != 0 && old != fenceRate(m.Fence) && old != fenceRate(oldLimit+1)
	if setByOperator || old == m.maxRate() {
		return nil
	}
	return mv.Store.Set(ctx, m.Tag, func(s *counter.Settings) {
		if s.MaxRate == old {
			s.MaxRate = m.maxRate()
		}
	})
}
