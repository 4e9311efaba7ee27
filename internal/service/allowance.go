package service

// Leases and blocks go into clients' memory, and are lost when a client restarts.
// An allowance keeps one that restarts in a loop from using up a tag, or the
// budget that other processes draw on.

import (
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/budget"
)

// burstDivisor is the part of a tag's burst, one in so many, that the allowance
// holds. It is small because the server's buffer stocks up on four times what
// it has issued.
const burstDivisor = 16

// shareOfBudget returns the part of a tag's budget that its allowance has.
func shareOfBudget(t allocator.TagInfo) budget.Budget {
	burst, rate := t.Budget()
	return budget.Budget{Burst: max(burst/burstDivisor, 2*t.Step), Rate: max(rate/2, 1)}
}

// An allowance counts the leases and blocks of one tag. The zero value is full.
type allowance struct {
	mu         sync.Mutex
	bucket     budget.Bucket // for leases and blocks
	hour       time.Time     // when the current hour of leases began
	inSegments int64         // since then
}

func (a *allowance) refill(now time.Time, t allocator.TagInfo) {
	if a.bucket.At == 0 {
		a.bucket = budget.Full()
	}
	a.bucket = a.bucket.Refilled(shareOfBudget(t), now.UnixMilli())
	if now.Sub(a.hour) >= time.Hour {
		a.hour, a.inSegments = now, 0
	}
}

// takeBlock reports whether a block of n IDs is allowed. A small one always is.
func (a *allowance) takeBlock(now time.Time, t allocator.TagInfo, n int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refill(now, t); n > max(a.bucket.Left, SmallBatch) {
		return false
	}
	a.bucket.Left = max(a.bucket.Left-n, 0)
	return true
}

// takeSegment returns the size of the next lease and the largest that could follow it.
func (a *allowance) takeSegment(now time.Time, t allocator.TagInfo, want, maxSegment int64) (size, next int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refill(now, t)
	step, most := max(t.Step, 1), a.largestSegment(t, maxSegment)
	size = min(((min(max(want, 1), most)-1)/step+1)*step, most)
	a.bucket.Left = max(a.bucket.Left-size, 0)
	a.inSegments += size
	return size, a.largestSegment(t, maxSegment)
}

// largestSegment is in whole steps while the allowance lasts. After that a lease
// is no larger than a small batch, so clients slow down and do not fail.
func (a *allowance) largestSegment(t allocator.TagInfo, maxSegment int64) int64 {
	step := max(t.Step, 1)
	allowed := min(a.bucket.Left, max(unreserved(t)/remainderDivisor, 2*step)-a.inSegments)
	if allowed < step {
		return min(step, SmallBatch, maxSegment)
	}
	if maxSegment < step {
		return maxSegment
	}
	return min(allowed, maxSegment) / step * step
}

// refundBlock gives back what a block was allowed and did not get.
func (a *allowance) refundBlock(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bucket.Left += n
}

// refundSegment gives back what a lease was allowed and did not get.
func (a *allowance) refundSegment(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bucket.Left += n
	a.inSegments = max(a.inSegments-n, 0)
}
