package bench

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
)

// A stretch is what a buffer did over some virtual time at one rate.
type stretch struct {
	least        time.Duration // the shortest outage that it would have covered
	reservations int64
	waits        int64
	held         int64 // at the end
	waste        float64
}

func run(t *testing.T, pool *dualbuffer.Pool, rate int, d time.Duration) stretch {
	ticks := min(rate, 10)
	ids := make([]int64, rate/ticks)
	before := pool.TagStats("order")
	s := stretch{least: math.MaxInt64}
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second / time.Duration(ticks)) {
		expect.NoError(t, pool.Sequence("order").Fill(t.Context(), ids))
		now := pool.TagStats("order")
		s.held = now.Current + now.Preloaded
		s.least = min(s.least, time.Duration(float64(s.held)/float64(rate)*1e9))
		s.reservations, s.waits = now.Reservations-before.Reservations, now.Waits-before.Waits
		s.waste = float64(now.Reserved) / float64(now.Issued)
	}
	return s
}

// TestRunway is a measurement too. It is a test because only tests get virtual time.
func TestRunway(t *testing.T) {
	if flag.Lookup("test.bench").Value.String() == "" {
		t.Skip("part of scripts/bench")
	}
	for _, rate := range []int{1, 1000, 100_000} {
		synctest.Test(t, func(t *testing.T) {
			pool := distantPool(t)
			first := run(t, pool, rate, 5*time.Minute)
			day := run(t, pool, rate, 24*time.Hour-5*time.Minute)
			at := fmt.Sprintf("at %s a second", thousands(rate))
			outages.atMost("Reservations in the first 5 minutes "+at, float64(first.reservations), 12, "%.0f")
			outages.atLeast("Shortest outage covered from then on "+at, day.least.Minutes(), 10, "%.1f min")
			outages.atMost("IDs reserved per ID issued over a day "+at, day.waste, 1.1, "%.3f")
		})
	}
	synctest.Test(t, func(t *testing.T) {
		pool := distantPool(t)
		run(t, pool, 1000, time.Hour)
		onset := run(t, pool, 100_000, 2*time.Minute)
		burst := run(t, pool, 100_000, 8*time.Minute)
		after := run(t, pool, 1000, 48*time.Hour)
		outages.atMost("Waits through a 10-minute burst from 1,000 to 100,000 a second and its end", float64(onset.waits+burst.waits+after.waits), 0, "%.0f")
		outages.atLeast("Shortest outage covered from 2 minutes into the burst", min(burst.least, after.least).Minutes(), 10, "%.1f min")
		outages.atMost("Traffic held two days after it", float64(after.held)/1000/60, 25, "%.1f min")
	})
}
