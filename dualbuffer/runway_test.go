package dualbuffer_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
)

// steady takes rate IDs a second for d, and returns the least that was held, in
// time at that rate. It fails if a segment is over 16 times what has been issued.
func steady(t *testing.T, pool *dualbuffer.Pool, rate int, d time.Duration) time.Duration {
	t.Helper()
	ticks := min(rate, 10)
	ids := make([]int64, rate/ticks)
	least := time.Duration(1 << 62)
	before := pool.TagStats("t")
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second / time.Duration(ticks)) {
		if err := pool.Sequence("t").Fill(t.Context(), ids); err != nil {
			t.Fatal(err)
		}
		s := pool.TagStats("t")
		if size := s.Reserved - before.Reserved; size > (s.Reservations-before.Reservations)*max(1000, 16*s.Issued) {
			t.Fatalf("reserved %d after issuing %d", size, s.Issued)
		}
		least, before = min(least, time.Duration(float64(s.Current+s.Preloaded)/float64(rate)*1e9)), s
	}
	return least
}

func TestAWarmTagAlwaysHoldsItsRunway(t *testing.T) {
	for _, rate := range []int{1, 1000, 100_000} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool, _ := setUp(t, allottest.Tag{}, 5*time.Millisecond)
				steady(t, pool, rate, 5*time.Minute)
				warm := pool.TagStats("t")
				if warm.Reservations > 12 {
					t.Errorf("%d reservations in five minutes", warm.Reservations)
				}
				if least := steady(t, pool, rate, 15*time.Minute); least < 10*time.Minute {
					t.Errorf("the runway fell to %v", least)
				}
				expect.Equal(t, "waits", pool.TagStats("t").Waits, warm.Waits)
			})
		})
	}
}

func TestAHundredfoldBurstCausesNoWaitAndSegmentsShrinkAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := setUp(t, allottest.Tag{}, 5*time.Millisecond)
		steady(t, pool, 10, 30*time.Minute)
		steady(t, pool, 1000, 3*time.Minute)
		if least := steady(t, pool, 1000, time.Minute); least < 10*time.Minute {
			t.Errorf("three minutes into the burst the runway is %v", least)
		}
		expect.Equal(t, "waits", pool.TagStats("t").Waits, 1)

		s := pool.TagStats("t")
		steady(t, pool, 100, time.Duration(s.Current+s.Preloaded)/100*time.Second+time.Hour)
		if s = pool.TagStats("t"); s.Current+s.Preloaded > 100*25*60 {
			t.Errorf("%d IDs are held for 100 a second", s.Current+s.Preloaded)
		}
	})
}

func TestAShortJobReservesOneStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := setUp(t, allottest.Tag{}, time.Millisecond)
		takeIDs(t, pool, 899)
		time.Sleep(time.Hour)
		expect.Equal(t, "IDs reserved", pool.TagStats("t").Reserved, 1000)
	})
}
