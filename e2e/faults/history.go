// Package faults holds the fault suite. Its tests start real clusters on
// loopback, break them while real client processes draw IDs, and check every ID
// that any client received.
//
// A plain UPDATE-and-SELECT allocator runs in the same processes as a control.
// Wherever a scenario loses committed writes, the checker must find the
// control's duplicates, and none of Allot's.
//
// go test runs a short pass of every scenario. scripts/faults runs the long pass,
// which repeats them, on every kind of database and under more traffic.
//
// To read the tests, start with fleet_test.go, which drives the clients of one
// database, and schemes_test.go, which lists the ways that they get IDs.
package faults

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/allot/allot"
)

// Runs is a series of IDs in the order received, with consecutive ones folded.
type Runs []allot.Segment

// Add appends id to the series.
func (r *Runs) Add(id int64) {
	if n := len(*r) - 1; n >= 0 && (*r)[n].Last == id-1 && id != math.MinInt64 {
		(*r)[n].Last = id
		return
	}
	*r = append(*r, allot.Segment{First: id, Last: id})
}

// A History is every ID that was issued for one tag. Its zero value is empty,
// and it is safe for concurrent use.
type History struct {
	mu      sync.Mutex // guards the fields below
	runs    []issued
	latest  map[int]int64 // the highest ID of each process
	highest int64
	ids     int64
	falls   []string
}

type issued struct {
	allot.Segment
	process int
}

// Record adds what concurrent callers in one process received. They began after
// all that process's earlier callers had returned, so each one's IDs must rise
// from above all of those, and at first from above zero.
func (h *History) Record(process int, callers ...Runs) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest == nil {
		h.latest = map[int]int64{}
	}
	before := h.latest[process]
	for _, runs := range callers {
		previous := before
		for _, run := range runs {
			if run.First <= previous {
				h.falls = append(h.falls, fmt.Sprintf("process %d got %d after %d", process, run.First, previous))
			}
			previous = run.Last
			h.runs = append(h.runs, issued{run, process})
			h.ids += run.Len()
			h.latest[process] = max(h.latest[process], run.Last)
			h.highest = max(h.highest, run.Last)
		}
	}
}

// Issued returns how many IDs have been recorded, and the highest.
func (h *History) Issued() (count, highest int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ids, h.highest
}

// A Verdict says how a History breaks the promise, if it does.
type Verdict struct {
	Duplicates int64    // IDs issued, less distinct IDs
	Example    string   // the lowest duplicate and who got it
	Falls      []string // each ID that was not positive or did not rise
}

// Check examines the whole history. It samples nothing.
func (h *History) Check() Verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := Verdict{Falls: slices.Clone(h.falls)}
	slices.SortFunc(h.runs, func(a, b issued) int { return cmp.Compare(a.First, b.First) })
	var reach issued // of the runs so far, the one that ends highest
	for i, run := range h.runs {
		if i > 0 && run.First <= reach.Last {
			if v.Duplicates == 0 {
				v.Example = fmt.Sprintf("%d went to processes %d and %d", run.First, reach.process, run.process)
			}
			v.Duplicates += min(run.Last, reach.Last) - run.First + 1
		}
		if i == 0 || run.Last > reach.Last {
			reach = run
		}
	}
	return v
}
