// Package budget is the arithmetic that makes a failover safe. It is pure, and its
// times are the database's, in Unix milliseconds.
//
// A counter pays for every move from a token bucket. So from any old version of
// its row one can tell the most that it has moved since: what the bucket held,
// plus the refill. A server that has lost commits skips exactly that much.
//
// For example, a bucket holds 60,000 tokens and gains 100 a second. If the copy is
// 60 seconds old, the lost server can have reserved at most 66,000 more IDs.
//
// Skipping more would not be safer. The next failover may go to an older copy,
// which skips only what its own version allows for. That is why the bucket is
// empty after a jump, and why every rounding here is downwards.
package budget

import (
	"math"
	"math/bits"
)

const (
	// MaxWriteDelay bounds the time from reading the clock to writing a payment that was
	// worked out from it. The statement fails after that.
	MaxWriteDelay = 5000

	// margin starts a lost interval before the copy's last heartbeat. A payment
	// that is dated before the heartbeat can commit after it: by MaxWriteDelay, and by a
	// wait for the row's lock.
	margin = 2 * MaxWriteDelay

	// A time that is this far in the future was written under a wrong clock.
	wrongClock = 3_600_000
)

// A Budget is the size of a bucket, and what is added to it each second.
type Budget struct {
	Burst int64 `db:"budget_burst"`
	Rate  int64 `db:"budget_rate"`
}

// A Bucket held Left tokens at time At. Left is negative while it is in debt.
type Bucket struct {
	Left int64 `db:"budget_left"`
	At   int64 `db:"budget_ms"`
}

// Full returns a bucket that has always been full, whatever its size.
func Full() Bucket { return Bucket{Left: math.MaxInt64, At: 1} }

// A LostInterval is a time during which the database may have lost commits.
type LostInterval struct {
	From int64 `db:"from_ms"` // the last heartbeat that the database holds
	To   int64 `db:"to_ms"`   // when the loss was recorded

	// Late is whether the loss went unnoticed for a while, so that the database may have
	// issued numbers in between. A restore that an operator declares afterwards is late.
	Late bool `db:"late"`
}

// Refilled returns the bucket at a later time.
func (b Bucket) Refilled(of Budget, now int64) Bucket {
	gained := scale(of.Rate, now-b.At, 1000)
	switch {
	case b.At > now+wrongClock:
		return Bucket{Left: min(b.Left, of.Burst), At: now}
	case Add(b.Left, gained) >= of.Burst:
		return Bucket{Left: of.Burst, At: max(b.At, now)}
	case gained == 0:
		return b
	}
	// Time that has not yet earned a whole token is kept for the next refill.
	return Bucket{Left: b.Left + gained, At: min(b.At+scale(gained, 1000, of.Rate)+1, now)}
}

// Jump returns the most that the old server can have taken from the bucket by
// the end of a lost interval, and the bucket once that much has been skipped.
func (b Bucket) Jump(of Budget, l LostInterval) (skip int64, after Bucket) {
	b.Left = min(b.Left, of.Burst)
	if start := l.From - margin; start > b.At {
		b = b.Refilled(of, start)
	} else if (l.Late && b.At > l.From) || b.At > l.To+wrongClock {
		b.At = l.From // the bucket was written after the loss, and knows nothing of it
	}
	most := Add(b.Left, scale(of.Rate, l.To-b.At, 1000))
	return max(most, 0), Bucket{Left: min(most, 0), At: max(b.At, l.To)}
}

// Wait returns how many milliseconds the budget takes to earn n tokens.
func (of Budget) Wait(n int64) int64 { return Add(scale(n, 1000, of.Rate), 1) }

// Add adds two counts, and stops at the largest int64.
func Add(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

// scale returns a*b/c, rounded down, within 0 and the largest int64.
func scale(a, b, c int64) int64 {
	if a <= 0 || b <= 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, math.MaxInt64))
}
