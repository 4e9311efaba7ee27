package snowflake

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

func TestEveryTickIsFilledAndTheCallerSleepsBetween(t *testing.T) {
	for name, workers := range map[string]int{"one worker": 1, "eight workers": 8} {
		withFakeTime(t, name, func(t *testing.T, db *memoryDatabase) {
			var reads atomic.Int64
			g := db.lease(t, Config{Workers: workers, Clock: func() time.Time { reads.Add(1); return time.Now() }})
			ids, perTick := make([]int64, 5*4096*workers), map[int64]int{}
			begun := time.Now().UnixMilli()
			for i := range ids {
				ids[i] = expect.Value(g.Next(t.Context()))
				made := Default().startOf(ids[i] >> 22)
				if made != time.Now().UnixMilli() {
					t.Fatalf("an ID made at %d says %d", time.Now().UnixMilli(), made)
				}
				perTick[made-begun]++
			}
			wantRising(t, ids)
			for tick := int64(1); tick < 5; tick++ {
				if perTick[tick] != 4096*workers {
					t.Errorf("tick %d issued %d IDs", tick, perTick[tick])
				}
			}
			if n := int(reads.Load()); n > len(ids)/10 {
				t.Errorf("read the clock %d times for %d IDs", n, len(ids))
			}
		})
	}
}

func TestACallerThatWakesLateStillFillsEveryTick(t *testing.T) {
	withFakeTime(t, "a clock that moves by two", func(t *testing.T, db *memoryDatabase) {
		g := db.lease(t, Config{Clock: func() time.Time { return time.Now().Truncate(2 * time.Millisecond) }})
		begun := time.Now()
		expect.NoError(t, g.Fill(t.Context(), make([]int64, 21*4096)))
		if took := time.Since(begun); took != 20*time.Millisecond {
			t.Errorf("21 ticks' worth took %v", took)
		}
	})
}

func TestAPauseAfterABurstLeavesNoOldTimestampAndWastesNoSequence(t *testing.T) {
	withFakeTime(t, "milliseconds", func(t *testing.T, db *memoryDatabase) {
		g := db.lease(t, Config{})
		for range windowSize + 10 {
			next(t, g)
		}
		time.Sleep(5 * time.Millisecond)
		if p := next(t, g); !p.Time.Equal(time.Now()) {
			t.Errorf("got %v at %v", p.Time, time.Now())
		}
	})
	withFakeTime(t, "seconds", func(t *testing.T, db *memoryDatabase) {
		g := db.lease(t, Config{Layout: JSSeconds()})
		first := next(t, g)
		for i := range int64(450) {
			time.Sleep(2 * time.Millisecond)
			if p := next(t, g); p.ID != first.ID+i+1 {
				t.Fatalf("ID %d is %+v, after %+v", i, p, first)
			}
		}
	})
}

func TestConcurrentCallersGetDistinctRisingIDs(t *testing.T) {
	g := expect.Value(Fixed(1, Config{StateFile: filepath.Join(t.TempDir(), "state")}))
	defer g.Close()
	all := make([][]int64, 8)
	var wg sync.WaitGroup
	for i := range all {
		wg.Go(func() {
			for n := range 20_000 {
				all[i] = append(all[i], expect.Value(g.Next(t.Context())))
				if n%1000 == i {
					batch := make([]int64, n/3)
					expect.NoError(t, g.Fill(t.Context(), batch))
					all[i] = append(all[i], batch...)
				}
			}
		})
	}
	wg.Wait()
	for _, ids := range all {
		wantRising(t, ids)
	}
	wantRising(t, slices.Sorted(slices.Values(slices.Concat(all...))))
}

func TestOneIDAMillisecondSpreadsOverShards(t *testing.T) {
	for name, shards := range map[string][]int64{"default": {2, 16, 256, 1024}, "js": {2, 16, 64, 97, 1009}} {
		withFakeTime(t, name, func(t *testing.T, db *memoryDatabase) {
			g := db.lease(t, Config{Layout: expect.Value(ParseLayout(name))})
			ids := make([]int64, 30_000)
			for i := range ids {
				ids[i] = expect.Value(g.Next(t.Context()))
				time.Sleep(time.Millisecond)
			}
			for _, n := range shards {
				counts := make([]float64, n)
				for _, id := range ids {
					counts[id%n]++
				}
				chi, want := 0.0, float64(len(ids))/float64(n)
				for _, count := range counts {
					chi += (count - want) * (count - want) / want
				}
				// An even spread exceeds this bound less than once in a billion runs.
				if chi > float64(n)+10*math.Sqrt(float64(n))+40 {
					t.Errorf("id %% %d has chi-square %.0f", n, chi)
				}
			}
		})
	}
}

func TestSonyflakeIDsRiseAtFullRateWithAnyNumberOfWorkers(t *testing.T) {
	for _, workers := range []int{1, 3} {
		withFakeTime(t, fmt.Sprint(workers), func(t *testing.T, db *memoryDatabase) {
			g := db.lease(t, Config{Layout: Sonyflake(), Workers: workers})
			ids := make([]int64, 10*256*workers)
			start := time.Now()
			if err := g.Fill(t.Context(), ids[:len(ids)/2]); err != nil {
				t.Fatal(err)
			}
			for i := len(ids) / 2; i < len(ids); i++ {
				ids[i] = expect.Value(g.Next(t.Context()))
			}
			wantRising(t, ids)
			for _, id := range ids {
				if !slices.Contains(g.current.workers, int(id&0xffff)) {
					t.Fatalf("%x does not end in one of the workers %v", id, g.current.workers)
				}
			}
			if took := time.Since(start); took > 110*time.Millisecond {
				t.Errorf("ten ticks of IDs took %v", took)
			}

			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			err := g.Fill(ctx, ids)
			expect.Error(t, err, allot.ErrUnavailable, "")
			expect.Error(t, err, context.DeadlineExceeded, "")
		})
	}
}

func TestAClockThatStepsBackNeverLowersAnID(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		cfg      Config
		back     time.Duration
		rejected bool
		time     time.Duration // of the second ID, from the first
		waited   time.Duration
	}{
		"continue":          {back: ms},
		"continue a minute": {back: time.Minute},
		"reject":            {cfg: Config{Rollback: Reject}, back: ms, rejected: true},
		"wait":              {cfg: Config{Rollback: Wait}, back: 300 * ms, waited: 300 * ms},
		"wait too long":     {cfg: Config{Rollback: Wait, MaxWait: 5 * ms}, back: 6 * ms, rejected: true},
		"two clock bits":    {cfg: Config{Layout: Layout{ClockBits: 2}}, back: ms, time: -ms},
		"three clock bits":  {cfg: Config{Layout: Layout{ClockBits: 3}}, back: time.Minute, time: -time.Minute},
	} {
		withFakeTime(t, name, func(t *testing.T, db *memoryDatabase) {
			var clock skewedClock
			c.cfg.Clock = clock.now
			g := db.lease(t, c.cfg)
			first, begun := next(t, g), time.Now()
			ids := []int64{first.ID}
			for i := range 10 { // more steps than three clock bits count
				clock.set(-c.back)
				if c.rejected {
					expect.Error(t, expect.ErrorOf(g.Next(t.Context())), allot.ErrUnavailable, "gone back")
				} else {
					p := next(t, g)
					if ids = append(ids, p.ID); i == 0 && (p.Time.Sub(first.Time) != c.time || time.Since(begun) != c.waited) {
						t.Errorf("got %+v after %+v, in %v", p, first, time.Since(begun))
					}
				}
				clock.set(0)
				ids = append(ids, next(t, g).ID)
			}
			wantRising(t, ids)
		})
	}
}

func TestAGeneratorAheadOfTheClockKeepsIssuingAndItsLeadDoesNotGrow(t *testing.T) {
	withFakeTime(t, "continue", func(t *testing.T, db *memoryDatabase) {
		var clock skewedClock
		g := db.lease(t, Config{Clock: clock.now})
		ids := append([]int64{next(t, g).ID}, make([]int64, 20*4096)...)
		clock.set(-time.Minute)
		begun := time.Now()
		expect.NoError(t, g.Fill(t.Context(), ids[1:]))
		wantRising(t, ids)
		if last := expect.Value(Default().Decode(ids[len(ids)-1])); last.Time.After(time.Now().Add(time.Millisecond)) || time.Since(begun) > 21*time.Millisecond {
			t.Errorf("reached %v after %v", last.Time, time.Since(begun))
		}
	})
}

func TestTimeOutsideTheLayoutIsAnError(t *testing.T) {
	withFakeTime(t, "default", func(t *testing.T, db *memoryDatabase) {
		var clock skewedClock
		g := db.lease(t, Config{Clock: clock.now})
		clock.set(time.Until(Default().Epoch) - 1)
		expect.Error(t, expect.ErrorOf(g.Next(t.Context())), allot.ErrInvalid, "before the layout's epoch")
		clock.set(time.Until(Default().End()))
		expect.Error(t, expect.ErrorOf(g.Next(t.Context())), allot.ErrExhausted, "2093-09-06")
		clock.set(time.Hour)
		expect.Error(t, expect.ErrorOf(g.Next(t.Context())), allot.ErrUnavailable, "ahead of the database's")
		clock.set(0)
		if p := next(t, g); !p.Time.Equal(time.Now()) {
			t.Errorf("a wrong clock left its mark: %v", p.Time)
		}
	})
	for name, c := range map[string]struct {
		layout Layout
		worker int
		top    int64
	}{"63 bits": {Default(), 1023, math.MaxInt64}, "js": {JS(), 31, 1<<53 - 1}, "js-seconds": {JSSeconds(), 1023, 1<<53 - 1}} {
		withFakeTime(t, name, func(t *testing.T, _ *memoryDatabase) {
			time.Sleep(time.Until(c.layout.End()) - 2*c.layout.Tick)
			g := expect.Value(Fixed(c.worker, Config{Layout: c.layout, StateFile: filepath.Join(t.TempDir(), "state")}))
			defer g.Close()
			var ids []int64
			id, err := g.Next(t.Context())
			for ; err == nil; id, err = g.Next(t.Context()) {
				ids = append(ids, id)
			}
			expect.Error(t, err, allot.ErrExhausted, "ran out")
			if wantRising(t, ids); ids[len(ids)-1] != c.top {
				t.Errorf("the last ID is %d", ids[len(ids)-1])
			}
		})
	}
}

func TestIDsSortAboveTheFloor(t *testing.T) {
	for name, layout := range map[string]Layout{"twitter": Twitter(), "seconds": JSSeconds(), "clock bits": Layout{ClockBits: 2}.withDefaults()} {
		withFakeTime(t, name, func(t *testing.T, db *memoryDatabase) {
			for _, ahead := range []time.Duration{-time.Hour, 0, 9 * time.Minute} {
				at := time.Now().Add(ahead)
				floor := layout.compose(int64(layout.ClockBits), layout.tickAt(at.UnixMilli())+1, 0, 0) - 1
				if p := next(t, db.lease(t, Config{Layout: layout, Floor: floor})); p.ID <= floor {
					t.Errorf("got %d under the floor %d", p.ID, floor)
				}
				if p := next(t, db.lease(t, Config{Layout: layout, FloorTime: at})); !p.Time.After(at) {
					t.Errorf("got %v under the floor %v", p.Time, at)
				}
			}
		})
	}
}

func TestALeaseRidesOutAnOutageAndNeverOverlapsItsSuccessor(t *testing.T) {
	withFakeTime(t, "one worker in all", func(t *testing.T, db *memoryDatabase) {
		cfg := Config{Layout: Layout{TimeBits: 41, SequenceBits: 12}}
		old, used := db.lease(t, cfg), tickOwners{}
		time.Sleep(time.Hour)
		setCutOff(old, true)
		successor := db.lease(t, cfg)
		for range 9*60 + 29 {
			time.Sleep(time.Second)
			if p := used.next(t, old); !p.Time.Equal(time.Now()) {
				t.Fatalf("got %v at %v", p.Time, time.Now())
			}
			used.next(t, successor)
		}
		time.Sleep(32 * time.Second)
		used.next(t, successor)
		expect.Error(t, expect.ErrorOf(old.Next(t.Context())), allot.ErrUnavailable, "")

		setCutOff(old, false)
		for range 100 {
			used.next(t, old)
			used.next(t, successor)
			time.Sleep(10 * time.Second)
		}
	})
}

func TestFiveThousandStartsEachGetAWorker(t *testing.T) {
	for name, c := range map[string]struct {
		layout   Layout
		killEach int
		lead     time.Duration
	}{
		"a tenth killed":     {Layout{}, 10, 0},
		"half killed, in js": {JS(), 2, maxRegularLead * time.Millisecond},
	} {
		withFakeTime(t, name, func(t *testing.T, db *memoryDatabase) {
			used := tickOwners{}
			for i := range 5000 {
				g := db.lease(t, Config{Layout: c.layout})
				if p := used.next(t, g); time.Until(p.Time) > c.lead {
					t.Fatalf("start %d is %v ahead", i, time.Until(p.Time))
				}
				if i%c.killEach == 0 {
					kill(g)
				}
				_ = g.Close()
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
}

func TestAFailoverThatLosesEveryLeasePutsOnlyANewHolderAheadForHalfAMinute(t *testing.T) {
	withFakeTime(t, "default", func(t *testing.T, db *memoryDatabase) {
		empty, used := db.backup(), tickOwners{}
		cutOff, living := db.lease(t, Config{}), db.lease(t, Config{})
		setCutOff(cutOff, true)
		db.failOverTo(empty)
		sparesFree := time.Now().Add((maxSpareLead + 1) * time.Millisecond)
		time.Sleep(time.Millisecond)
		fresh := db.lease(t, Config{})
		for second := range 15 * 60 {
			generators := []*Generator{living, fresh}
			if second < 10*60 { // while its lease lasts
				generators = append(generators, cutOff)
			}
			for _, g := range generators {
				want := time.Now()
				if g == fresh && want.Before(sparesFree) {
					want = sparesFree
				}
				if p := used.next(t, g); !p.Time.Equal(want) {
					t.Fatalf("got %v at %v", p.Time, time.Now())
				}
			}
			time.Sleep(time.Second)
		}
		if a, b := next(t, living).Worker, next(t, fresh).Worker; max(a, b) >= 768 {
			t.Errorf("workers %d and %d have not left the spares", a, b)
		}
	})
}

func TestWaitsEndWithTheContextAndWithClose(t *testing.T) {
	withFakeTime(t, "a stopped clock", func(t *testing.T, db *memoryDatabase) {
		stopped := time.Now()
		g := db.lease(t, Config{Clock: func() time.Time { return stopped }})
		expect.NoError(t, g.Fill(t.Context(), make([]int64, 4096)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect.Error(t, expect.ErrorOf(g.Next(ctx)), context.DeadlineExceeded, "")
		expect.Error(t, expect.ErrorOf(g.Next(ctx)), allot.ErrUnavailable, "")
		time.AfterFunc(time.Second, func() { _ = g.Close() })
		expect.Error(t, expect.ErrorOf(g.Next(t.Context())), allot.ErrClosed, "")
	})
}

func BenchmarkNext(b *testing.B) {
	for name, workers := range map[string]int{"workers=1": 1, "workers=8": 8} {
		b.Run(name, func(b *testing.B) {
			cfg := expect.Value(Config{Workers: workers}.checked())
			g := expect.Value(start(b.Context(), cfg, newLeaseStore(newMemoryDatabase(time.Now, time.Sleep), cfg), time.Minute))
			defer g.Close()
			ctx, n := b.Context(), 0
			for b.Loop() {
				expect.Value(g.Next(ctx))
				n++
			}
			b.ReportMetric(float64(n)/b.Elapsed().Seconds()/4_096_000, "x-one-worker-cap")
		})
	}
}
