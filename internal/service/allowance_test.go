package service

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot/allot/allocator"
)

func TestSegmentsAndBlocksStayWithinTheAllowanceWhichThenRefills(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tag := allocator.TagInfo{
			Step: rapid.Int64Range(1, math.MaxInt32).Draw(t, "step"), Limit: rapid.Int64Min(0).Draw(t, "limit"), MaxRate: rapid.Int64Min(0).Draw(t, "max rate"),
		}
		most := rapid.Int64Range(1, 1<<53).Draw(t, "max segment")
		var (
			a                allowance
			segments, blocks int64 // the IDs in large ones
			start            = time.Unix(1e9, 0)
		)
		for _, want := range rapid.SliceOf(rapid.Int64Min(0)).Draw(t, "wants") {
			size, _ := a.takeSegment(start, tag, want, most)
			if size < 1 || size > most || (size > tag.Step && size%tag.Step != 0) {
				t.Fatalf("a request for %d got %d", want, size)
			}
			if size > SmallBatch {
				segments += size
			}
			switch n := want % 10_000; {
			case !a.takeBlock(start, tag, n):
				if n <= SmallBatch {
					t.Fatalf("a block of %d was refused", n)
				}
			case n > SmallBatch:
				blocks += n
			}
		}
		if segments > max(unreserved(tag)/remainderDivisor, 2*tag.Step) || segments+blocks > shareOfBudget(tag).Burst {
			t.Fatalf("%d IDs went in large segments, and %d in large blocks", segments, blocks)
		}
		refilled := start.Add(time.Hour + time.Duration(tag.Step/shareOfBudget(tag).Rate)*time.Second)
		if size, _ := a.takeSegment(refilled, tag, 0, most); size != min(tag.Step, most) {
			t.Fatalf("after a rest, a segment has %d IDs", size)
		}
	})
}
