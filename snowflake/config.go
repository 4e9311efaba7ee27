package snowflake

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/allot/allot"
)

// A Rollback is what a generator does while the clock reads earlier than it did
// for the last ID. Under every policy, the IDs that it returns are unique and rise.
type Rollback string

// The rollback policies.
const (
	// Continue goes on from the last timestamp until the clock catches up.
	Continue Rollback = "continue"
	// Reject fails with [allot.ErrUnavailable] until the clock catches up.
	Reject Rollback = "reject"
	// Wait waits for a clock that is at most MaxWait behind, and otherwise acts as Reject.
	Wait Rollback = "wait"
	// ClockSequence follows the clock back, and adds one to a counter in the layout's
	// clock bits. Once that counter is at its highest, it acts as Continue.
	ClockSequence Rollback = "clock-sequence"
)

// Config tunes a [Generator]. The zero value works.
type Config struct {
	// Layout must be the same for all IDs that share a column. Default: [Default].
	Layout Layout

	// Rollback defaults to [Continue], or to [ClockSequence] if the layout has clock bits.
	Rollback Rollback

	// MaxWait is the threshold of the [Wait] policy. Default: 1 second.
	MaxWait time.Duration

	// Floor is an ID, and FloorTime a time, that every new ID sorts above. Give the
	// highest ID that an earlier generator, such as Leaf, may have made. A floor that
	// is over 10 minutes ahead is refused, since it must come from another layout.
	Floor     int64
	FloorTime time.Time

	// Workers is how many workers [Lease] takes. Each adds a full sequence to what
	// the generator can issue in a tick. Default: 1.
	Workers int

	// Runway is how far ahead [Lease] reserves, and so about how long a database outage
	// the generator survives. It is from 2 seconds to 10 minutes. Default: 10 minutes.
	Runway time.Duration

	// Holder is this process's label in [Leases]. It need not be unique. Default: the
	// host name and process ID.
	Holder string

	// StateFile is where [Fixed] keeps its reservation. It must outlive the
	// process. Default: allot/snowflake-WORKER.state under [os.UserConfigDir].
	StateFile string

	// Clock tells the time. Default: [time.Now].
	Clock func() time.Time

	// Logger gets warnings about failed renewals, and timestamps that run ahead of the clock.
	// Default: [slog.Default].
	Logger *slog.Logger
}

// checked returns the config with its defaults, or says what is wrong with it.
func (c Config) checked() (_ Config, err error) {
	if c.Layout, err = c.Layout.checked(); err != nil {
		return c, err
	}
	if c.Clock == nil {
		c.Clock = time.Now
	}
	if c.Layout.ClockBits > 0 {
		c.Rollback = cmp.Or(c.Rollback, ClockSequence)
	}
	c.Rollback = cmp.Or(c.Rollback, Continue)
	c.MaxWait = cmp.Or(c.MaxWait, time.Second)
	c.Workers = cmp.Or(c.Workers, 1)
	c.Runway = cmp.Or(c.Runway, maxRunway*time.Millisecond)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Floor != 0 {
		floor, err := c.Layout.Decode(c.Floor)
		if err != nil {
			return c, fmt.Errorf("the floor: %w", err)
		}
		if floor.Time.After(c.FloorTime) {
			c.FloorTime = floor.Time
		}
	}
	now := c.Clock()
	var problem string
	switch {
	case c.Rollback != Continue && c.Rollback != Reject && c.Rollback != Wait && c.Rollback != ClockSequence:
		problem = fmt.Sprintf("there is no rollback policy %q; give continue, reject, wait or clock-sequence", c.Rollback)
	case c.Rollback == ClockSequence && c.Layout.ClockBits == 0:
		problem = "the clock-sequence policy needs a layout with 2 or 3 clock bits, such as worker=8,clock=2"
	case c.MaxWait < 0:
		problem = fmt.Sprintf("the longest wait is %v; give a positive duration", c.MaxWait)
	case c.Workers < 1 || c.Workers > regularWorkers(1<<c.Layout.WorkerBits):
		problem = fmt.Sprintf("cannot lease %d workers; give a number from 1 to %d", c.Workers, regularWorkers(1<<c.Layout.WorkerBits))
	case c.Runway < minRunway*time.Millisecond || c.Runway > maxRunway*time.Millisecond:
		problem = fmt.Sprintf("the runway is %v; give one from 2 seconds to 10 minutes", c.Runway)
	case c.FloorTime.Sub(now) > maxRunway*time.Millisecond:
		problem = fmt.Sprintf("the floor is at %s, over 10 minutes ahead, so new IDs would sort below it; use the layout that made it (twitter, for Leaf's IDs)", formatTime(c.FloorTime))
	default:
		return c, c.Layout.checkTick(c.Layout.tickAt(now.UnixMilli()))
	}
	return c, fmt.Errorf("%w: %s", allot.ErrInvalid, problem)
}
