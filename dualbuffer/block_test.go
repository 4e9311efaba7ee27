package dualbuffer_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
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

// A sharedSource lets another process reserve after each of the pool's segments,
// so that no two of them are adjacent.
type sharedSource struct{ *allottest.Source }

func (s sharedSource) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	seg, err := s.Source.Reserve(ctx, tag, want)
	_, _ = s.Source.Reserve(ctx, tag, 0)
	return seg, err
}

func expectSegment(t *testing.T, first, last int64) func(allot.Segment, error) {
	return func(seg allot.Segment, err error) {
		t.Helper()
		if err != nil || seg.First != first || seg.Last != last {
			t.Fatalf("got %d to %d, %v; want %d to %d", seg.First, seg.Last, err, first, last)
		}
	}
}

func expectError(t *testing.T, want error) func(allot.Segment, error) {
	return func(seg allot.Segment, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got %+v, %v; want %v", seg, err, want)
		}
	}
}

func TestABlockSpansAdjacentSegmentsAndSkipsARunThatIsTooShort(t *testing.T) {
	tag := allottest.Tag{Name: "t", Step: 10, MaxStep: 10}
	alone := newPool(t, allottest.NewSource(tag), dualbuffer.Config{}).Sequence("t")
	expectSegment(t, 1, 7)(alone.Block(t.Context(), 7))
	expectSegment(t, 8, 32)(alone.Block(t.Context(), 25))

	pool := newPool(t, sharedSource{allottest.NewSource(tag)}, dualbuffer.Config{})
	expectSegment(t, 1, 7)(pool.Sequence("t").Block(t.Context(), 7))
	expectSegment(t, 21, 27)(pool.Sequence("t").Block(t.Context(), 7))
	expect.Equal(t, "the next ID", takeIDs(t, pool, 1), 28)
}

func TestABlockThatCannotBeHadLeavesTheBufferWhole(t *testing.T) {
	src := allottest.NewSource(allottest.Tag{Name: "t", Step: 10, MaxStep: 10}, allottest.Tag{Name: "last", Limit: 5})
	pool := newPool(t, sharedSource{src}, dualbuffer.Config{})
	seq := pool.Sequence("t")
	for _, n := range []int64{0, -1, math.MaxInt64} {
		expectError(t, allot.ErrInvalid)(seq.Block(t.Context(), n))
	}
	expectError(t, allot.ErrUnavailable)(seq.Block(t.Context(), 11))
	expectError(t, allot.ErrExhausted)(pool.Sequence("last").Block(t.Context(), 6))
	expectSegment(t, 1, 5)(pool.Sequence("last").Block(t.Context(), 5))
	src.Fail(allot.ErrUnavailable)
	expectError(t, allot.ErrUnavailable)(seq.Block(t.Context(), 11))
	expectSegment(t, 1, 10)(seq.Block(t.Context(), 10))
}

func TestACrowdOfBlocksOnAFixedStepAllGetTheirTurn(t *testing.T) {
	pool := newPool(t, sharedSource{allottest.NewSource(allottest.Tag{Name: "t", Step: 10, MaxStep: 10})}, dualbuffer.Config{})
	var wg sync.WaitGroup
	for range 200 {
		wg.Go(func() {
			if block, err := pool.Sequence("t").Block(t.Context(), 6); err != nil || block.Len() != 6 {
				t.Errorf("got %+v, %v", block, err)
			}
		})
	}
	wg.Wait()
}

func TestALeaseSettlesForAShareOfMemoryWhenTheSourceHangsOrFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, src := setUp(t, allottest.Tag{Step: 10}, 0)
		seq := pool.Sequence("t")
		// A block that the limit refuses leaves its IDs in memory.
		src.Add(allottest.Tag{Name: "t", Step: 10, Limit: 1600})
		expectError(t, allot.ErrExhausted)(seq.Block(t.Context(), 1601))
		src.Fail(allot.ErrUnavailable)
		seg, err := seq.Lease(t.Context(), 1000, 0)
		expectSegment(t, 1, 100)(seg, err)
		expect.Equal(t, "the max step, which keeps the client from stocking up", seg.MaxStep, 10)

		pool, src = setUp(t, allottest.Tag{Step: 10}, 0)
		expectSegment(t, 1, 1)(pool.Sequence("t").Block(t.Context(), 1))
		synctest.Wait()
		src.delay = time.Minute
		start := time.Now()
		expectSegment(t, 2, 10)(pool.Sequence("t").Lease(t.Context(), 1000, 0))
		expect.Equal(t, "the wait", time.Since(start), 2*time.Second)
	})
}

func TestTheSourceSeesWhatABlockNeedsAndItsFailureIsForgottenOnceItRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, src := setUp(t, allottest.Tag{}, time.Second)
		takeIDs(t, pool, 1)
		src.Fail(allot.ErrUnavailable)
		var wg sync.WaitGroup
		wg.Go(func() { _, _ = pool.Sequence("t").Block(t.Context(), 5000) })
		synctest.Wait()
		expect.Equal(t, "IDs needed", pool.TagStats("t").Needed, 5000)
		wg.Wait()
		expect.Equal(t, "the failure shows", pool.TagStats("t").Err != nil, true)
		src.Fail(nil)
		time.Sleep(time.Minute)
		expect.Equal(t, "the error, with no call since", pool.TagStats("t").Err, nil)
	})
}

func TestNoMixOfCallersSharesAnID(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		counter := allottest.NewSource(allottest.Tag{Name: "t", Step: rapid.Int64Range(1, 50).Draw(rt, "step")})
		var src allot.Source = counter
		if rapid.Bool().Draw(rt, "shared") {
			src = sharedSource{counter}
		}
		pool := newPool(t, src, dualbuffer.Config{})
		seq, ctx := pool.Sequence("t"), t.Context()
		sizes := rapid.SliceOfN(rapid.Int64Range(1, 60), 1, 40).Draw(rt, "sizes")
		one := func(id int64, err error) (allot.Segment, error) { return allot.Segment{First: id, Last: id}, err }
		cursor := seq.Cursor()
		callers := []func(n, last int64) (allot.Segment, error){
			func(int64, int64) (allot.Segment, error) { return one(seq.Next(ctx)) },
			func(int64, int64) (allot.Segment, error) { return one(cursor.Next(ctx)) },
			func(n, _ int64) (allot.Segment, error) { return seq.Block(ctx, n) },
			func(n, last int64) (allot.Segment, error) { return seq.Lease(ctx, n, last) },
			func(n, _ int64) (allot.Segment, error) { // a client that has just come from another server
				elsewhere, _ := counter.Reserve(ctx, "t", 0)
				return seq.Lease(ctx, n, elsewhere.Last)
			},
		}
		got := make([][]allot.Segment, len(callers))
		var wg sync.WaitGroup
		for i, call := range callers {
			wg.Go(func() {
				var last int64
				for _, n := range sizes {
					seg, err := call(n, last)
					if err != nil || seg.First <= last || seg.Len() < 1 || seg.Len() > n {
						rt.Errorf("caller %d got %+v, %v after %d", i, seg, err, last)
					}
					got[i], last = append(got[i], seg), seg.Last
				}
			})
		}
		wg.Wait()
		all := slices.SortedFunc(slices.Values(slices.Concat(got...)), func(a, b allot.Segment) int { return cmp.Compare(a.First, b.First) })
		for i := 1; i < len(all); i++ {
			if all[i].First <= all[i-1].Last {
				rt.Fatalf("%+v overlaps %+v", all[i], all[i-1])
			}
		}
	})
}
