package faults

import (
	"testing"

	"pgregory.net/rapid"
)

func runsOf(ids ...int64) (runs Runs) {
	for _, id := range ids {
		runs.Add(id)
	}
	return runs
}

func TestTheCheckerAgreesWithCountingOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			h          History
			seen       = map[int64]bool{}
			latest     = map[int]int64{}
			duplicates int64
			fell       bool
		)
		for range rapid.IntRange(0, 8).Draw(t, "requests") {
			process := rapid.IntRange(0, 5).Draw(t, "process")
			var ids []int64
			id := rapid.Int64Range(-1, 200).Draw(t, "start")
			for _, gap := range rapid.SliceOf(rapid.SampledFrom([]int64{1, 1, 1, 1, 1, 1, 2, 9, 0, -3})).Draw(t, "gaps") {
				id += gap
				ids = append(ids, id)
				if seen[id] {
					duplicates++
				}
				fell = fell || id <= latest[process]
				seen[id], latest[process] = true, id
			}
			h.Record(process, runsOf(ids...))
		}
		v := h.Check()
		if count, _ := h.Issued(); v.Duplicates != duplicates || count != int64(len(seen))+duplicates || fell != (len(v.OutOfOrder) > 0) {
			t.Fatalf("%d IDs and %+v, want %d distinct, %d duplicates, fell = %v", count, v, len(seen), duplicates, fell)
		}
	})
}

func TestConcurrentCallersMayInterleaveButNotFallBehindEarlierOnes(t *testing.T) {
	var h History
	h.Record(1, runsOf(2, 3, 9), runsOf(1, 4))
	if v := h.Check(); v.Duplicates != 0 || len(v.OutOfOrder) != 0 {
		t.Fatalf("interleaved callers: %+v", v)
	}
	h.Record(1, runsOf(10), runsOf(8))
	if v := h.Check(); v.Duplicates != 0 || len(v.OutOfOrder) != 1 {
		t.Fatalf("8 after 9: %+v", v)
	}
}
