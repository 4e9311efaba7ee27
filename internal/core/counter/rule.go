package counter

// This file is the argument for uniqueness. It is pure: each function maps a row
// to the row that replaces it, and write.go commits the new row only if the stored
// one is still the one that was read.
//
// On one server, the process that moves MaxID from 1000 to 2000 owns the IDs 1001 to
// 2000. MaxID falls only in handBack, and only over IDs that their owner never issued.
// So no two segments overlap.
//
// Across servers, the rule is that a server never hands out a number that its
// successor would not skip:
//
//  1. MaxID never passes PaidTo.
//  2. PaidTo rises only by spending tokens from the row's bucket, one for each ID.
//  3. So from any old version of the row, a successor knows the most that the old
//     server can have reserved: PaidTo, plus what the bucket held, plus its refill.
//     Package budget does that sum.
//  4. Before anything else is done to a row, applyJumps skips that much for each
//     failover that the row has not yet applied.
//
// PaidTo runs a little ahead of MaxID, so that most reservations are one UPDATE
// that only compares the two.

import (
	"fmt"
	"math"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// At most 1/aheadShare of the burst is paid for ahead of use.
	aheadShare = 100

	// A segment takes at most 1/spareShare of the bucket, unless callers wait for more.
	spareShare = 8

	// A preload leaves this many seconds of the rate in the bucket, for callers who wait.
	keptSeconds = 10

	// An advance that is just too large for the bucket leaves it in debt: by at most
	// 1/debtShare of what it held, and by at most this many seconds of the rate.
	debtShare   = 20
	debtSeconds = 30

	// A segment takes at most 1/limitShare of the IDs that are left, or else one step.
	limitShare = 100
)

// Budget returns the burst and the rate that the settings allow. With no max rate
// they follow from the limit: 10.7 million and 107 a second for an int32.
func (s Settings) Budget() budget.Budget {
	if s.MaxRate > 0 {
		rate := min(s.MaxRate, math.MaxInt64/1000)
		return budget.Budget{Burst: 600 * rate, Rate: rate}
	}
	return budget.Budget{Burst: min(max(s.Highest()/200, 1e6), 1e10), Rate: min(max(s.Highest()/20_000_000, 100), 1e7)}
}

// bucketOf returns the budget with the bucket's own size, 99% of the burst. The other
// 1% may be paid ahead, so that the two together never exceed the burst.
func bucketOf(b budget.Budget) budget.Budget {
	b.Burst -= b.Burst / aheadShare
	return b
}

// A tagMemory is what a process knows of a tag from its own use of it.
type tagMemory struct {
	lastReserved int64 // the highest ID that it has reserved
	row          Row   // the latest version of the row that it has read or written
	seenAt       int64 // the database's time when it saw that version
}

// update notes a version of the row, unless a concurrent call has seen one from after a later failover.
func (own *tagMemory) update(r Row, now int64) {
	if r.Failover >= own.row.Failover {
		own.row, own.seenAt = r, now
	}
}

// A correction is the reason that applyJumps moved a counter.
type correction int

const (
	noCorrection correction = iota
	jump                    // a failover had yet to be applied
	enterRegion             // the row was below the IDs of the database's region
	repair                  // the row is below an advance, or below what this process has reserved
)

// initialized prepares a row that Allot has never written, by giving it a full bucket.
// The tag may have existed before and been lost in a recent failover, so those
// failovers are left for it to apply.
func (r Row) initialized(v history.View) Row {
	r.Bucket, r.Failover = budget.Full(), v.FailoverBeforeCreation()
	return r
}

// jumped returns the row after the jump for one lost interval.
func (r Row) jumped(l budget.LostInterval) Row {
	// Use the larger budget: someone may have lowered the settings by SQL since the old
	// server last paid.
	b := r.Settings.Budget()
	b = budget.Budget{Burst: max(b.Burst, r.Enforced.Burst), Rate: max(b.Rate, r.Enforced.Rate)}
	var skip int64
	skip, r.Bucket = r.Bucket.Jump(bucketOf(b), l)
	r.MaxID = budget.Add(max(r.PaidTo, r.MaxID), skip)
	r.PaidTo, r.JumpedTo, r.JumpedAt = r.MaxID, r.MaxID, l.To
	if l.Late {
		r.AdvancedPast = r.MaxID // two processes may hold the same segment, so all must drop theirs
	}
	return r
}

// applyJumps moves MaxID past everything that a lost version of the row may have reserved.
func (r Row) applyJumps(v history.View, own tagMemory) (Row, correction) {
	if r.Bucket.At == 0 {
		r = r.initialized(v)
	}
	m := noCorrection
	if floor := v.Region.Floor(); r.MaxID < floor {
		// Move up to the region before any jump. A lost version of the row may have moved
		// there too, so the jump must count from the region's first ID.
		r.MaxID, r.AdvancedPast, m = floor, max(r.AdvancedPast, floor), enterRegion
	}
	if r.MaxID < r.JumpedTo { // migration 6 leaves a jump that was due in JumpedTo
		r.MaxID, m = r.JumpedTo, jump
	}
	for _, f := range v.FailoversAfter(r.Failover) {
		r, m = r.jumped(f.LostInterval), jump
		r.Failover = f.To
	}
	// A jump ends above every segment from before it. The exception is a jump from a
	// row that had lost a large advance or a raised budget, and this process can tell.
	fellShort := r.Failover > own.row.Failover && r.JumpedTo < own.lastReserved
	if r.MaxID >= max(own.lastReserved, r.AdvancedPast) && !fellShort {
		return r, m
	}
	// The counter has gone back. Jump from the stored row, jump from the version that
	// this process remembers, and take the higher result.
	r = r.jumped(budget.LostInterval{From: v.Now, To: v.Now})
	r.MaxID = max(r.MaxID, r.AdvancedPast, own.lastReserved)
	if own.lastReserved > 0 {
		r.MaxID = max(r.MaxID, own.row.jumped(budget.LostInterval{From: own.seenAt, To: v.Now}).MaxID)
	}
	r.PaidTo, r.JumpedTo, r.AdvancedPast = r.MaxID, r.MaxID, r.MaxID
	return r, repair
}

// checkJump refuses a row whose jump, which began at from, has passed its limit.
func (r Row) checkJump(from int64) error {
	if r.MaxID < r.Highest() {
		return nil
	}
	return fmt.Errorf("%w: %w: the counter of tag %q may have lost writes in a failover or restore, and skipping them (%d to %d) would pass its limit, %d. "+
		"Raise the limit with `allot tag set --limit`; or stop every process that uses the tag, find the highest ID in use, and run `allot tag resume --past` with it",
		allot.ErrUnsafe, allot.ErrExhausted, r.Tag, from, r.MaxID, r.Highest())
}

// refilled returns the row with its bucket as of now, and under the budget of its present
// settings. Its jumps must have been applied.
func (r Row) refilled(now int64) Row {
	if r.Enforced.Rate < 1 {
		r.Enforced = r.Settings.Budget()
	}
	r.Bucket = r.Bucket.Refilled(bucketOf(r.Enforced), now)
	r.Enforced = r.Settings.Budget()
	r.PaidTo = max(r.PaidTo, r.MaxID) // a hand-written UPDATE moves MaxID and pays nothing
	return r.withTokens(max(r.Available(), -debtSeconds*r.Enforced.Rate))
}

// Available returns how many IDs a refilled row can pay for.
func (r Row) Available() int64 { return budget.Add(r.Bucket.Left, r.PaidTo-r.MaxID) }

// withTokens returns the row with that many tokens in all. Some are paid ahead, by raising
// PaidTo, and the rest are in the bucket.
func (r Row) withTokens(tokens int64) Row {
	ahead := max(min(r.Enforced.Burst/aheadShare, tokens/spareShare, r.Highest()-r.MaxID), 0)
	r.PaidTo = r.MaxID + ahead
	r.Bucket.Left = min(tokens-ahead, bucketOf(r.Enforced).Burst)
	return r
}

// movedTo returns the row with MaxID set to to. A move up is paid for, and a move down
// is refunded.
func (r Row) movedTo(to int64) Row {
	tokens := budget.Add(r.Available(), r.MaxID-to)
	r.MaxID = to
	return r.withTokens(tokens)
}

// maxSegment returns the size of the largest segment that the tag gives now.
func (r Row) maxSegment() int64 {
	size := (r.Highest() - r.MaxID) / limitShare
	if r.MaxStep > 0 {
		size = min(size, r.MaxStep)
	}
	return max(r.Step, size/r.Step*r.Step)
}

// segmentSize returns the segment that a request gets if the budget can pay for it.
func (r Row) segmentSize(req Request) int64 {
	size := max(req.Want, 1)
	if !req.Exact {
		size = ((min(size, r.maxSegment())-1)/r.Step + 1) * r.Step
	}
	return min(size, r.Highest()-r.MaxID)
}

// segment returns the size IDs that end at the row's MaxID.
func (r Row) segment(size int64) allot.Segment {
	return allot.Segment{First: r.MaxID - size + 1, Last: r.MaxID, Step: r.Step, MaxStep: r.maxSegment()}
}

// reserve takes the next segment of a refilled row.
func (r Row) reserve(now int64, req Request) (Row, allot.Segment, error) {
	size := r.segmentSize(req)
	switch {
	case r.RetiredAt != 0:
		return r, allot.Segment{}, fmt.Errorf("%w: tag %q is retired; use another, or bring it back with `allot tag retire --undo`", allot.ErrExhausted, r.Tag)
	case size <= 0 && r.MaxID >= r.Region.Ceiling() && r.Region.IsSet():
		return r, allot.Segment{}, fmt.Errorf("%w: tag %q has used all the IDs of region %d; make the database an unused region with a higher number", allot.ErrExhausted, r.Tag, r.Region.Number)
	case size <= 0:
		return r, allot.Segment{}, fmt.Errorf("%w: tag %q has reached its limit, %d; widen the columns that hold its IDs, then raise it with `allot tag set --limit`",
			allot.ErrExhausted, r.Tag, r.Highest())
	}
	// least is how many tokens it takes to serve the request at all. A call that needs
	// more than half of the burst is served in parts.
	tokens, need := r.Available(), min(req.needed(), size)
	least := min(need, r.Enforced.Burst/2)
	if need == 0 {
		least = keptSeconds * r.Enforced.Rate
	}
	if tokens < least {
		return r, allot.Segment{}, r.overBudget(least-tokens, need > 0)
	}
	spare := tokens / spareShare
	if spare > r.Step && !req.Exact {
		spare -= spare % r.Step
	}
	size = min(size, tokens, max(need, spare, 1))
	r = r.movedTo(r.MaxID + size)
	r.Usage = r.Usage.add(now, usageOf(req, size))
	return r, r.segment(size), nil
}

// overBudget returns the error for a request that is short of tokens. One that a
// caller waits for is tried again once the bucket has them.
func (r Row) overBudget(short int64, waited bool) error {
	reason := fmt.Sprintf("tag %q has used up its budget, which refills at %d IDs a second; raise that with `allot tag set --max-rate`", r.Tag, r.Enforced.Rate)
	if !waited {
		return fmt.Errorf("%w: %w: %s", allot.ErrUnavailable, allot.ErrOverBudget, reason)
	}
	delay := min(r.Enforced.Wait(short), time.Hour.Milliseconds())
	return &sqltx.RetryAfterError{Delay: time.Duration(delay) * time.Millisecond, Reason: reason, Kind: allot.ErrOverBudget}
}

// handBack lowers the counter over an unused tail, if nobody has reserved after it.
// It never goes below an advance or a jump.
func (r Row) handBack(now int64, unused allot.Segment, issued int64) Row {
	var returned int64
	if r.MaxID == unused.Last {
		returned = max(0, r.MaxID-max(unused.First-1, r.AdvancedPast, r.JumpedTo))
	}
	r = r.movedTo(r.MaxID - returned)
	r.Usage = r.Usage.add(now, Usage{Reserved: -float64(returned), Issued: float64(issued), Closes: 1})
	return r
}

// maxPaidAdvance returns the largest advance that a refilled row pays for.
func (r Row) maxPaidAdvance() int64 {
	tokens := max(r.Available(), 0)
	return budget.Add(tokens, min(tokens/debtShare, debtSeconds*r.Enforced.Rate))
}

// advance makes sure that no ID up to past is issued from now on. A small move is paid
// for, so that a jump covers it if it is lost. A move that the bucket cannot pay for is
// free: no jump could cover it anyway, and emptying the bucket would only stall the tag.
func (r Row) advance(past int64) Row {
	r.AdvancedPast = max(r.AdvancedPast, past)
	switch tokens := r.Available(); {
	case past <= r.MaxID: // the counter is there already
	case past-r.MaxID <= r.maxPaidAdvance():
		r = r.movedTo(past)
	default:
		r.MaxID = past
		r = r.withTokens(tokens)
	}
	return r
}

// resumed returns the row with every failover applied and no jump, on an operator's
// word that no ID above past is in use.
func (r Row) resumed(v history.View, past int64) Row {
	if r.Bucket.At == 0 {
		r.Bucket = budget.Full()
	}
	r.MaxID = max(r.MaxID, past, r.AdvancedPast)
	r.PaidTo, r.AdvancedPast, r.JumpedTo, r.JumpedAt = r.MaxID, r.MaxID, r.MaxID, v.Now
	r.Failover = max(r.Failover, v.LastFailover)
	return r
}
