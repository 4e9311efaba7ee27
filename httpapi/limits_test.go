package httpapi

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

func TestNoBatchUsesUpATagWithASmallLimit(t *testing.T) {
	s := newServer(t, Config{})
	s.create(allocator.Tag{Name: "small", Limit: 5000}, allocator.Tag{Name: "tiny", Limit: 5})
	s.do("POST /v1/ids/small?count=10000").is(409, "5000 IDs left")
	s.do("POST /v1/ids/small?count=5000&mode=ordered").is(400, "at most 100")
	s.do("POST /v1/ids/small?count=100").is(200, `["1",`)
	s.do(`PATCH /v1/tags/small {"limit":0}`).is(200)
	s.do("POST /v1/ids/small?count=10000").is(200, `["101",`)

	s.do("POST /v1/ids/tiny").is(200) // the other four are now in memory
	s.do("POST /v1/ids/tiny?count=5").is(409, "4 IDs left")
	s.do("POST /v1/ids/tiny?count=4&format=text").equals("2\n3\n4\n5\n")
}

func TestRepeatedLeasesShrinkLongBeforeTheyUseUpATag(t *testing.T) {
	s := newServer(t, Config{})
	s.create(allocator.Tag{Name: "int32", Limit: math.MaxInt32, MaxRate: 1e6})
	var last wire.Segment
	for range 100 {
		last = decode[wire.Segment](s.do("POST /v1/segments/int32?want=9223372036854775807").is(200))
	}
	if last.Last > math.MaxInt32/service.Share+100*service.SmallBatch || last.Last-last.First+1 != service.SmallBatch || last.MaxStep != service.SmallBatch {
		t.Errorf("the hundredth lease is %+v", last)
	}
}

func TestALeaseIsAtMostTheMaxSegmentWhateverTheStep(t *testing.T) {
	s := newServer(t, Config{MaxSegment: 2500})
	s.create(allocator.Tag{Name: "wide", Step: 1_000_000})
	s.do("POST /v1/segments/order?want=1000000").equals(`{"tag":"order","first":"1","last":"2000","step":1000,"max_step":2000}` + "\n")
	s.do("POST /v1/segments/wide").equals(`{"tag":"wide","first":"1","last":"2500","step":2500,"max_step":2500}` + "\n")
	s.do("POST /v1/segments/order?want=-1").is(400)
}

func TestAnHourOfLeasesStaysWithinTheAllowanceAndThenStartsAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tag := allocator.TagInfo{Step: rapid.Int64Range(1, math.MaxInt32).Draw(t, "step"), Limit: rapid.Int64Min(0).Draw(t, "limit")}
		most := rapid.Int64Range(1, highestMaxSegment).Draw(t, "max segment")
		var (
			a     allowance
			large int64
			start = time.Unix(1e9, 0)
		)
		for _, want := range rapid.SliceOf(rapid.Int64Min(0)).Draw(t, "wants") {
			size, _ := a.take(start, tag, want, most)
			if size < 1 || size > most || (size > tag.Step && size%tag.Step != 0) {
				t.Fatalf("a wish for %d got %d", want, size)
			}
			if size > service.SmallBatch {
				large += size
			}
		}
		if large > max(service.Unreserved(tag)/service.Share, 2*tag.Step) {
			t.Fatalf("%d IDs went in large leases", large)
		}
		if size, _ := a.take(start.Add(time.Hour), tag, 0, most); size != min(tag.Step, most) {
			t.Fatalf("the next hour starts with %d", size)
		}
	})
}
