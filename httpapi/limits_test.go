package httpapi

import (
	"math"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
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

func TestRepeatedSegmentsShrinkLongBeforeTheyUseUpATagOrItsBudget(t *testing.T) {
	s := newServer(t, Config{})
	s.create(allocator.Tag{Name: "int32", Limit: math.MaxInt32})
	var last wire.Segment
	for range 100 {
		last = decode[wire.Segment](s.do("POST /v1/segments/int32?want=9223372036854775807").is(200))
	}
	if last.Last > 1_000_000 || last.Last-last.First+1 > 1000 {
		t.Errorf("the hundredth segment is %+v", last)
	}
	// Of the burst of 10.7 million, much is left for other processes.
	if seg := expect.Value(s.alloc.Reserve(t.Context(), "int32", 4_000_000)); seg.Len() < 500_000 {
		t.Errorf("another process gets only %+v", seg)
	}
}

func TestASegmentIsAtMostTheMaxSegmentWhateverTheStep(t *testing.T) {
	s := newServer(t, Config{MaxSegment: 2500})
	s.create(allocator.Tag{Name: "wide", Step: 1_000_000})
	s.do("POST /v1/segments/order?want=1000000").equals(`{"tag":"order","first":"1","last":"2000","step":1000,"max_step":2000}` + "\n")
	s.do("POST /v1/segments/wide").equals(`{"tag":"wide","first":"1","last":"2500","step":2500,"max_step":2500}` + "\n")
	s.do("POST /v1/segments/order?want=-1").is(400)
}
