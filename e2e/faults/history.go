package faults

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/allot/allot"
)

// Runs is a list of IDs in the order received, with consecutive IDs stored as
// one range: 1, 2, 3, 7 is 1-3 and 7-7.
type Runs []allot.Segment

// Add appends id to the list.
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
	mu         sync.Mutex // guards the fields below
	runs       []issued
	latest     map[int]int64 // the highest ID of each process
	highest    int64
	ids        int64
	outOfOrder []string
}

type issued struct {
	allot.Segment
	process int
}

// Record adds the IDs that concurrent callers in one process received. They must
// have begun after all of that process's earlier callers had returned. Each caller's
// IDs are then expected to rise, and to lie above zero and above all those earlier IDs.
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
				h.outOfOrder = append(h.outOfOrder, fmt.Sprintf("process %d got %d after %d", process, run.First, previous))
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

// Violations says how a History breaks the promise of unique, rising IDs, if it does.
type Violations struct {
	Duplicates int64    // the number of IDs issued minus the number of distinct ones
	Example    string   // the lowest duplicate and who got it
	OutOfOrder []string // each ID that was not positive or did not rise
}

// Check examines the whole history. It samples nothing.
func (h *History) Check() Violations {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := Violations{OutOfOrder: slices.Clone(h.outOfOrder)}
	slices.SortFunc(h.runs, func(a, b issued) int { return cmp.Compare(a.First, b.First) })
	var highest issued // of the runs so far, the one that ends highest
	for i, run := range h.runs {
		if i > 0 && run.First <= highest.Last {
			if v.Duplicates == 0 {
				v.Example = fmt.Sprintf("%d went to processes %d and %d", run.First, highest.process, run.process)
			}
			v.Duplicates += min(run.Last, highest.Last) - run.First + 1
		}
		if i == 0 || run.Last > highest.Last {
			highest = run
		}
	}
	return v
}
