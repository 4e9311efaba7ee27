package allottest

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
)

// TestSource checks that src behaves as an [allot.Source] must. add creates a
// tag that starts at 1 in whatever is behind src; each name is used once.
func TestSource(t *testing.T, src allot.Source, add func(Tag) error) {
	for name, check := range map[string]func(suite){
		"segments start at 1 and rise":             suite.rises,
		"a size is rounded up to steps and capped": suite.sizes,
		"every ID up to the limit is given":        suite.limit,
		"an unknown tag is not created":            suite.unknown,
		"a cancelled call returns an error":        suite.cancelled,
		"concurrent segments never overlap":        suite.concurrent,
		"two buffers over it never share an ID":    suite.buffered,
	} {
		t.Run(name, func(t *testing.T) { check(suite{t, src, add}) })
	}
}

type suite struct {
	*testing.T
	src allot.Source
	add func(Tag) error
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) expect(tag string, want, first, last int64) {
	s.Helper()
	seg, err := s.src.Reserve(s.Context(), tag, want)
	if err != nil || seg.First != first || seg.Last != last {
		s.Fatalf("Reserve(%q, %d) = %d to %d, %v; want %d to %d", tag, want, seg.First, seg.Last, err, first, last)
	}
}

func (s suite) refuses(ctx context.Context, tag string, want error) {
	s.Helper()
	if seg, err := s.src.Reserve(ctx, tag, 1); !errors.Is(err, want) {
		s.Fatalf("Reserve(%q) = %+v, %v; want %v", tag, seg, err, want)
	}
}

func (s suite) rises() {
	const awkward = "订单 'a'/b?%"
	s.must(errors.Join(s.add(Tag{Name: "rises", Step: 10}), s.add(Tag{Name: awkward, Step: 7})))
	s.expect("rises", 0, 1, 10)
	s.expect(awkward, 0, 1, 7)
	s.expect("rises", -5, 11, 20)
}

func (s suite) sizes() {
	s.must(s.add(Tag{Name: "sizes", Step: 10, MaxStep: 55}))
	s.expect("sizes", 1, 1, 10)
	s.expect("sizes", 21, 11, 40)
	s.expect("sizes", math.MaxInt64, 41, 90)
	seg, err := s.src.Reserve(s.Context(), "sizes", 0)
	if err != nil || seg.Step != 10 || seg.MaxStep != 50 {
		s.Fatalf("got %+v, %v; want Step 10 and MaxStep 50", seg, err)
	}
}

func (s suite) limit() {
	s.must(s.add(Tag{Name: "limit", Step: 10, Limit: 13}))
	s.expect("limit", 0, 1, 10)
	s.expect("limit", 0, 11, 13)
	s.refuses(s.Context(), "limit", allot.ErrExhausted)
}

func (s suite) unknown() {
	s.refuses(s.Context(), "late", allot.ErrUnknownTag)
	s.refuses(s.Context(), "late", allot.ErrUnknownTag)
	s.must(s.add(Tag{Name: "late", Step: 10}))
	s.refuses(s.Context(), "LATE", allot.ErrUnknownTag)
	s.expect("late", 0, 1, 10)
}

func (s suite) cancelled() {
	s.must(s.add(Tag{Name: "cancelled"}))
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	s.refuses(ctx, "cancelled", context.Canceled)
}

// disjoint has eight goroutines call reserve n times each, and checks that each
// sees rising segments and that no two segments overlap.
func (s suite) disjoint(n int, reserve func(caller int) (allot.Segment, error)) {
	var wg sync.WaitGroup
	got := make([][]allot.Segment, 8)
	for caller := range got {
		wg.Go(func() {
			var last int64
			for range n {
				seg, err := reserve(caller)
				if err != nil || seg.First <= last {
					s.Errorf("got %+v, %v after %d", seg, err, last)
					return
				}
				got[caller], last = append(got[caller], seg), seg.Last
			}
		})
	}
	wg.Wait()
	all := slices.Concat(got...)
	slices.SortFunc(all, func(a, b allot.Segment) int { return cmp.Compare(a.First, b.First) })
	for i := 1; i < len(all); i++ {
		if all[i].First <= all[i-1].Last {
			s.Fatalf("%+v overlaps %+v", all[i], all[i-1])
		}
	}
}

func (s suite) concurrent() {
	s.must(s.add(Tag{Name: "concurrent", Step: 5}))
	s.disjoint(10, func(caller int) (allot.Segment, error) {
		return s.src.Reserve(s.Context(), "concurrent", int64(caller*3))
	})
}

func (s suite) buffered() {
	s.must(s.add(Tag{Name: "buffered", Step: 5}))
	var pools [2]*dualbuffer.Pool
	for i := range pools {
		pool, err := dualbuffer.New(s.src, dualbuffer.Config{})
		s.must(err)
		defer func() { s.must(pool.Close()) }()
		pools[i] = pool
	}
	s.disjoint(2000, func(caller int) (allot.Segment, error) {
		id, err := pools[caller%2].Next(s.Context(), "buffered")
		return allot.Segment{First: id, Last: id}, err
	})
}
