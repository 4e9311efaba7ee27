package adopt

import (
	"context"

	"github.com/allot/allot/internal/core/counter"
)

// A tag's budget follows from its limit, and under a fence at 100 million that is
// 100 IDs a second. That suits a column that ends there, but would throttle a busy
// table for the length of its move. So a tag below a fence gets a max rate, unless
// the operator has set one.

// fenceRate returns the max rate for a tag that ends just below a fence: 9,999 a
// second under 100 million. It is no round number, which tells it from an operator's.
func fenceRate(fence int64) int64 { return min((fence-1)/10_000, 99_999) }

// maxRate returns the max rate that suits the tag at m's stage, or 0 for the
// default. It is the default if that is faster, or if with the fence's rate a
// failover that loses a minute would skip more than a quarter of the room.
func (m *move) maxRate() int64 {
	usual := counter.Settings{Limit: m.Fence - 1}.Budget()
	fenced := counter.Settings{MaxRate: fenceRate(m.Fence)}.Budget()
	if !m.allotBelow() || fenced.Rate <= usual.Rate || fenced.Burst+60*fenced.Rate > (m.Fence-m.Native)/4 {
		return 0
	}
	return fenced.Rate
}

// setRate gives the tag that rate. oldLimit is its limit before this step, which
// may be that of an earlier fence.
func (mv Mover) setRate(ctx context.Context, m *move, oldLimit int64) error {
	old := m.row.MaxRate
	if operators := old != 0 && old != fenceRate(m.Fence) && old != fenceRate(oldLimit+1); operators || old == m.maxRate() {
		return nil
	}
	return mv.Store.Set(ctx, m.Tag, func(s *counter.Settings) {
		if s.MaxRate == old {
			s.MaxRate = m.maxRate()
		}
	})
}
