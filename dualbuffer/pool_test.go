package dualbuffer_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
)

func TestNewRefusesSettingsOutOfRange(t *testing.T) {
	for _, cfg := range []dualbuffer.Config{{Preload: -0.1}, {Preload: 10}, {Preload: math.NaN()}, {Runway: -time.Second}} {
		if _, err := dualbuffer.New(allottest.NewSource(), cfg); !errors.Is(err, allot.ErrInvalid) {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
}

func TestAFixedStepPreloadsAtExactlyItsShare(t *testing.T) {
	for preload, at := range map[float64]int{0: 900, 0.3: 700} {
		synctest.Test(t, func(t *testing.T) {
			src := &slowSource{Source: allottest.NewSource(allottest.Tag{Name: "t", Step: 1000, MaxStep: 1000})}
			pool := newPool(t, src, dualbuffer.Config{Preload: preload})
			for segment := int64(1); segment <= 5; segment++ {
				takeIDs(t, pool, at-1)
				time.Sleep(time.Minute)
				expect.Equal(t, "loads one ID early", src.calls.Load(), segment)
				takeIDs(t, pool, 1)
				time.Sleep(time.Second)
				expect.Equal(t, "IDs reserved", pool.TagStats("t").Reserved, (segment+1)*1000)
				takeIDs(t, pool, 1000-at)
			}
		})
	}
}

func TestAThousandCallersOnATinyStepAllGetIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := setUp(t, allottest.Tag{Step: 10, MaxStep: 10}, 50*time.Millisecond)
		ids := make([]int64, 1000)
		var wg sync.WaitGroup
		for i := range ids {
			wg.Go(func() {
				// Were the queue unfair, a caller could wait for far more than one round.
				ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
				defer cancel()
				for range 3 {
					id, err := pool.Next(ctx, "t")
					if err != nil && ids[i] == 0 {
						t.Error(err)
					}
					ids[i] = max(ids[i], id)
				}
			})
		}
		wg.Wait()
		slices.Sort(ids)
		expect.Equal(t, "distinct IDs", len(slices.Compact(ids)), 1000)
	})
}

func TestCancellingEndsTheWaitButNotTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, src := setUp(t, allottest.Tag{}, time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		start := time.Now()
		_, err := pool.Next(ctx, "t")
		expect.Equal(t, "deadline and outage", errors.Is(err, context.DeadlineExceeded) && errors.Is(err, allot.ErrUnavailable), true)
		expect.Equal(t, "wait", time.Since(start), 10*time.Millisecond)
		expect.Equal(t, "first ID", takeIDs(t, pool, 1), 1)
		expect.Equal(t, "loads", src.calls.Load(), 1)
	})
}

func TestIDsRiseWhenACallerOutrunsASlowPreload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := setUp(t, allottest.Tag{Step: 10, MaxStep: 30}, time.Second)
		expect.Equal(t, "last of 500 rising IDs", takeIDs(t, pool, 500), 500)
	})
}

func TestAFailedPreloadBacksOffAndResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, src := setUp(t, allottest.Tag{}, time.Millisecond)
		takeIDs(t, pool, 1)
		outage := errors.New("connection refused")
		src.Fail(outage)
		takeIDs(t, pool, 950)
		time.Sleep(time.Minute)
		if calls := src.calls.Load(); calls < 30 || calls > 100 {
			t.Fatalf("%d loads in a minute's outage, want about one a second", calls)
		}
		expect.Equal(t, "last buffered ID", takeIDs(t, pool, 49), 1000)
		_, err := pool.Next(t.Context(), "t")
		expect.Equal(t, "outage and its cause", errors.Is(err, allot.ErrUnavailable) && errors.Is(err, outage), true)

		src.Fail(nil)
		time.Sleep(2 * time.Second)
		stats := pool.TagStats("t")
		expect.Equal(t, "reloaded with no caller", stats.Current > 0 && stats.Err == nil, true)
	})
}

func TestATagAddedDuringAFailingLoadWorksAtTheFirstCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := &slowSource{Source: allottest.NewSource(), delay: time.Second}
		pool := newPool(t, src, dualbuffer.Config{})
		early := make(chan error)
		go func() { _, err := pool.Next(t.Context(), "t"); early <- err }()
		synctest.Wait()
		src.Add(allottest.Tag{Name: "t"})
		expect.Equal(t, "first ID", takeIDs(t, pool, 1), 1)
		expect.Equal(t, "the earlier caller is refused", errors.Is(<-early, allot.ErrUnknownTag), true)
	})
}

func TestSequencesOfOneTagRiseTogether(t *testing.T) {
	pool, _ := setUp(t, allottest.Tag{Step: 7}, 0)
	handles := []*dualbuffer.Sequence{pool.Sequence("t"), pool.Sequence("t")}
	for want := int64(1); want < 1000; want++ {
		id, _ := handles[want%2].Next(t.Context())
		expect.Equal(t, "ID", id, want)
	}
}

func TestTagsThatLookAlikeKeepTheirOwnCounters(t *testing.T) {
	tags := []string{"", "a", "a1z", "a2z", "a3z"}
	src := allottest.NewSource()
	for _, tag := range tags {
		src.Add(allottest.Tag{Name: tag})
	}
	pool := newPool(t, src, dualbuffer.Config{})
	for want := int64(1); want < 10; want++ {
		for _, tag := range tags {
			id, _ := pool.Next(t.Context(), tag)
			expect.Equal(t, tag, id, want)
		}
	}
}

func TestTheLargestIDIsIssuedAndNothingWraps(t *testing.T) {
	src := allottest.NewSource(allottest.Tag{Name: "t", Step: math.MaxInt64 - 100})
	if _, err := src.Reserve(t.Context(), "t", 0); err != nil {
		t.Fatal(err)
	}
	pool := newPool(t, src, dualbuffer.Config{})
	expect.Equal(t, "last ID", takeIDs(t, pool, 100), math.MaxInt64)
	for range 3 {
		expect.Equal(t, "exhausted", errors.Is(pool.Sequence("t").Fill(t.Context(), make([]int64, 9)), allot.ErrExhausted), true)
	}
}

type stuckSource struct{}

func (stuckSource) Reserve(context.Context, string, int64) (allot.Segment, error) {
	return allot.Segment{First: 1, Last: 10}, nil
}

func TestASourceThatRepeatsItselfIsRefused(t *testing.T) {
	pool := newPool(t, stuckSource{}, dualbuffer.Config{})
	takeIDs(t, pool, 10)
	_, err := pool.Next(t.Context(), "t")
	expect.Equal(t, "refused", errors.Is(err, allot.ErrUnsafe), true)
}

func TestSkipAlsoTrimsASegmentInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := setUp(t, allottest.Tag{MaxStep: 1000}, time.Second)
		takeIDs(t, pool, 950)
		pool.Skip("t", 1500)
		expect.Equal(t, "next ID", takeIDs(t, pool, 1), 1501)
	})
}

func TestCloseHandsBackTheTailWithAPreloadInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, src := setUp(t, allottest.Tag{}, time.Second)
		seq := pool.Sequence("t")
		takeIDs(t, pool, 950)
		expect.Equal(t, "Close", pool.Close(), nil)
		_, err := seq.Next(t.Context())
		expect.Equal(t, "closed", errors.Is(err, allot.ErrClosed), true)
		expect.Equal(t, "successor's first ID", takeIDs(t, newPool(t, src, dualbuffer.Config{}), 1), 951)
	})
}

func TestCloseFreesWaitersAndDoesNotWaitForADeadSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := setUp(t, allottest.Tag{}, time.Hour)
		waiter := make(chan error, 1)
		go func() { _, err := pool.Next(t.Context(), "t"); waiter <- err }()
		synctest.Wait()
		start := time.Now()
		expect.Equal(t, "Close", pool.Close(), nil)
		expect.Equal(t, "prompt", time.Since(start) <= 6*time.Second, true)
		expect.Equal(t, "closed", errors.Is(<-waiter, allot.ErrClosed), true)
	})
}

// Pools that are closed while callers are taking IDs must not hand back an ID that
// one of them got.
func TestNoIDRepeatsUnderRandomCallsSkipsAndCloses(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		src := allottest.NewSource(allottest.Tag{Name: "t", Step: rapid.Int64Range(1, 200).Draw(rt, "step")})
		var all []int64
		for range 3 {
			pool := newPool(t, src, dualbuffer.Config{})
			var wg sync.WaitGroup
			got := make([][]int64, 4)
			for caller := range got {
				sizes := rapid.SliceOfN(rapid.IntRange(-2, 150), 1, 30).Draw(rt, "calls")
				wg.Go(func() { got[caller] = play(t, pool, sizes) })
			}
			wg.Wait()
			_ = pool.Close()
			for _, ids := range got {
				if !slices.IsSorted(ids) {
					rt.Fatalf("a caller's IDs fell: %v", ids)
				}
				all = append(all, ids...)
			}
		}
		slices.Sort(all)
		if n := len(all); n > 0 && (all[0] < 1 || len(slices.Compact(all)) != n) {
			rt.Fatal("an ID was issued twice, or is not positive")
		}
	})
}

// play makes one call for each size: 150 closes, -2 skips, -1 is Next, and the rest Fill.
func play(t *testing.T, pool *dualbuffer.Pool, sizes []int) (got []int64) {
	for _, size := range sizes {
		var ids []int64
		var err error
		switch size {
		case 150:
			err = pool.Close()
		case -2:
			pool.Skip("t", pool.TagStats("t").Issued+20)
		case -1:
			ids = []int64{0}
			ids[0], err = pool.Next(t.Context(), "t")
		default:
			ids = make([]int64, size)
			err = pool.Sequence("t").Fill(t.Context(), ids)
		}
		if err == nil {
			got = append(got, ids...)
		} else if !errors.Is(err, allot.ErrClosed) {
			t.Error(err)
		}
	}
	return got
}

func TestNextDoesNotAllocate(t *testing.T) {
	pool, _ := setUp(t, allottest.Tag{Step: 1e9}, 0)
	takeIDs(t, pool, 100_000)
	ctx := t.Context()
	expect.Equal(t, "allocations", testing.AllocsPerRun(10_000, func() { _, _ = pool.Next(ctx, "t") }), 0)
}

func heap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestAMillionUnknownTagsLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, refusingSource{}, dualbuffer.Config{})
		before := heap()
		for i := range 1_000_000 {
			if _, err := pool.Next(t.Context(), strconv.Itoa(i)); !errors.Is(err, allot.ErrUnknownTag) {
				t.Fatal(err)
			}
		}
		synctest.Wait()
		if grown := heap() - before; grown > 1<<20 {
			t.Fatalf("the heap grew by %d bytes", grown)
		}
	})
}

type refusingSource struct{}

func (refusingSource) Reserve(context.Context, string, int64) (allot.Segment, error) {
	return allot.Segment{}, allot.ErrUnknownTag
}

func TestAnIdleTagCostsUnderAKilobyteAndNoGoroutine(t *testing.T) {
	const tags = 100_000
	synctest.Test(t, func(t *testing.T) {
		src := allottest.NewSource()
		for i := range tags {
			src.Add(allottest.Tag{Name: strconv.Itoa(i)})
		}
		pool := newPool(t, src, dualbuffer.Config{})
		before, goroutines := heap(), runtime.NumGoroutine()
		for i := range 2 * tags {
			if _, err := pool.Next(t.Context(), strconv.Itoa(i%tags)); err != nil {
				t.Fatal(err)
			}
		}
		synctest.Wait()
		if each := (heap() - before) / tags; each > 700 { // leaves the allocator room for its own part
			t.Errorf("a tag costs %d bytes", each)
		}
		expect.Equal(t, "no new goroutines", runtime.NumGoroutine() <= goroutines, true)
	})
}
