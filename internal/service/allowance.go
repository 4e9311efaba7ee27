package service

// Segments (for package remote) and blocks (from INCRBY) go into a client's memory,
// and are lost when the client restarts. A client that restarts in a loop could use
// up a tag, or the budget that other processes need. So each tag has an allowance: a
// token bucket, smaller than its budget, that pays for segments and blocks.

import (
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/budget"
)

// The allowance holds a sixteenth of a tag's burst. The share is this small because
// the server's buffer goes on to reserve four times what it has issued.
const burstDivisor = 16

// shareOfBudget returns the size of a tag's allowance and its refill rate: 671,000 IDs
// and 53 a second for an int32 tag.
func shareOfBudget(t allocator.TagInfo) budget.Budget {
	burst, rate := t.Budget()
	return budget.Budget{Burst: max(burst/burstDivisor, 2*t.Step), Rate: max(rate/2, 1)}
}

// An allowance counts the IDs that one tag has given out in segments and blocks. The zero value is full.
type allowance struct {
	mu         sync.Mutex
	bucket     budget.Bucket
	hour       time.Time // when the current hour began
	inSegments int64     // IDs given out in segments since then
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
	a.refill(now, t)
	if n > max(a.bucket.Left, SmallBatch) {
		return false
	}
	a.bucket.Left = max(a.bucket.Left-n, 0)
	return true
}

// takeSegment returns the size of the segment for a client that wants so many IDs, and
// the largest size that could follow it.
func (a *allowance) takeSegment(now time.Time, t allocator.TagInfo, want, maxSegment int64) (size, next int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refill(now, t)
	step, most := max(t.Step, 1), a.largestSegment(t, maxSegment)
	want = min(max(want, 1), most)
	steps := (want-1)/step + 1 // rounded up
	size = min(steps*step, most)
	a.bucket.Left = max(a.bucket.Left-size, 0)
	a.inSegments += size
	return size, a.largestSegment(t, maxSegment)
}

// largestSegment returns a whole number of steps while the allowance lasts. After that
// it returns at most 100 IDs, so clients slow down but do not fail.
func (a *allowance) largestSegment(t allocator.TagInfo, maxSegment int64) int64 {
	step := max(t.Step, 1)
	perHour := max(unreserved(t)/remainderDivisor, 2*step)
	allowed := min(a.bucket.Left, perHour-a.inSegments)
	if allowed < step {
		return min(step, SmallBatch, maxSegment)
	}
	if maxSegment < step {
		return maxSegment
	}
	return min(allowed, maxSegment) / step * step
}

// refundBlock returns n IDs to the allowance, for a block that was paid for and not delivered.
func (a *allowance) refundBlock(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bucket.Left += n
}

// refundSegment does the same for a segment.
func (a *allowance) refundSegment(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bucket.Left += n
	a.inSegments = max(a.inSegments-n, 0)
}
