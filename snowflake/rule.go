package snowflake

// This file is the argument that no two leases overlap. It is pure, and its times
// are Unix milliseconds.
//
// On one server, a worker's row holds the end of all that was ever reserved on
// it. A new holder starts after that, and only the row's holder extends it or
// gives back its unused end.
//
// A promoted replica or a loaded dump may lack any of those rows. But no server
// grants past its ceiling, a fixed lead over its own time. So after a failover the
// new server puts a fence at the ceiling as of then, and starts every worker after
// it. That holds whatever the copy has missed, other failovers included.
//
// For regular workers the lead is twelve minutes, which would put IDs that far in
// the future. So until its time reaches their fence, the server leases the top
// quarter of the workers, the spares, whose lead is only half a minute. Their
// holders move back at the first renewal after that.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// Every process on a database relies on these bounds, so they must never grow.
const (
	maxRunway = 10 * 60_000
	slack     = 2 * 60_000 // for fast clocks, and for holders that start ahead
	spareLead = 30_000
)

// minStretch is all that a holder gets at first if it has to start ahead, so
// that a run of killed processes does not push a worker far into the future.
const minStretch = 2000

// regular returns how many of a layout's workers are not spares.
func regular(workers int) int { return workers - workers/4 }

// A fleet is the row of allot_snowflake.
type fleet struct {
	Layout     string `db:"layout"`
	Since      int64  `db:"since_ms"`       // the To of the last failover that was fenced off
	Fence      int64  `db:"fence_ms"`       // lost leases of regular workers end by then
	SpareFence int64  `db:"spare_fence_ms"` // and those of spares
	Revision   int64  `db:"revision"`
}

// A lease is a row of allot_leases.
type lease struct {
	Worker int    `db:"worker"`
	Token  string `db:"token"` // random for each generator; empty once given back
	Holder string `db:"holder"`
	From   int64  `db:"from_ms"`
	Until  int64  `db:"until_ms"`
}

// A ledger is the two tables as one transaction read them.
type ledger struct {
	fleet
	view           history.View
	first, workers int // the range of workers that the database leases
	leases         map[int]lease
}

// ceiling bounds what is granted on a worker by a time.
func ceiling(spare bool, at int64) int64 {
	if spare {
		return at + spareLead
	}
	return at + maxRunway + slack
}

// fenced returns the fleet after the loss of anything written before a time.
func (f fleet) fenced(at int64) fleet {
	f.Fence, f.SpareFence = max(f.Fence, ceiling(false, at)), max(f.SpareFence, ceiling(true, at))
	return f
}

func (l *ledger) spare(worker int) bool { return worker >= l.first+regular(l.workers) }

func (l *ledger) owns(worker int) bool { return worker >= l.first && worker < l.first+l.workers }

// sparesServe reports whether spares are in use, and reach far enough for a holder
// that needs a timestamp now or within moments.
func (l *ledger) sparesServe(need int64) bool {
	return l.view.Now <= l.Fence && need <= ceiling(true, l.view.Now)+minStretch
}

func (l *ledger) fence(worker int) int64 {
	if l.spare(worker) {
		return l.SpareFence
	}
	return l.Fence
}

// free returns the first time at which nobody can have reserved a worker.
func (l *ledger) free(worker int) int64 { return max(l.leases[worker].Until, l.fence(worker)) + 1 }

// limitTo sets the ledger's range to the region's workers, or to all of a layout's.
// It refuses a range that is outside the layout, or too small for n workers.
func (l *ledger) limitTo(layout Layout, n int) error {
	l.first, l.workers = 0, 1<<layout.WorkerBits
	region := l.view.Region
	if !region.IsSet() {
		return nil
	}
	last := region.FirstWorker + region.Workers - 1
	if last >= int64(l.workers) || n > regular(int(region.Workers)) {
		return fmt.Errorf("%w: region %d has the Snowflake workers %d-%d, which must lie within the layout's 0-%d and, less a quarter that are spares, hold the %d asked for; change them with `allot db region`",
			allot.ErrUnsafe, region.Number, region.FirstWorker, last, l.workers-1, n)
	}
	l.first, l.workers = int(region.FirstWorker), int(region.Workers)
	return nil
}

// secure fences off whatever the tables may have lost. It reports whether the holder
// knows of a lease that they do not, with no failover to explain that.
func (l *ledger) secure(held stretch) (rewound bool) {
	if last := l.view.LastFailover; last > l.Since {
		l.fleet = l.fenced(last)
		l.Since = last
	}
	for _, w := range held.workers {
		if l.owns(w) && held.until >= l.free(w) && held.spare == l.spare(w) {
			l.fleet, rewound = l.fenced(l.view.Now), true
			if l.spare(w) {
				l.SpareFence = max(l.SpareFence, held.until)
			} else {
				l.Fence = max(l.Fence, held.until)
			}
		}
	}
	return rewound
}

// grant returns the held stretch made longer, or else the n workers that are
// free soonest.
func (l *ledger) grant(token string, n int, runway int64, req request) (stretch, error) {
	s := req.held
	ours := len(s.workers) > 0
	for _, w := range s.workers {
		// The token alone could be from a later grant whose reply was lost, with
		// another holder's stretch in between.
		row := l.leases[w]
		ours = ours && l.owns(w) && row.Token == token && row.From == s.from && l.fence(w) <= s.until &&
			(!l.spare(w) || l.sparesServe(req.need))
	}
	need := req.need + runway
	if !ours {
		s = l.soonest(n, req.need)
		need = max(s.from, req.need) + minStretch
	}
	now := l.view.Now
	s.spare = l.spare(s.workers[0])
	s.until = max(s.until, min(max(need, max(req.now, now)+runway), ceiling(s.spare, now)))
	switch short := max(s.from, req.need) - s.until; {
	case req.now > ceiling(false, now):
		return s, fmt.Errorf("%w: this machine's clock is %v ahead of the database's; set whichever is wrong",
			allot.ErrUnavailable, (time.Duration(req.now-now) * time.Millisecond).Round(time.Second))
	case short > 0 && short <= minStretch: // as just after a failover
		return s, &sqltx.RetryAfterError{Delay: time.Duration(short) * time.Millisecond, Reason: "no Snowflake timestamp is free yet"}
	case short > 0:
		return s, fmt.Errorf("%w: every Snowflake worker is reserved as far ahead as it can be; close generators that are not needed, or use a layout with more worker bits", allot.ErrUnavailable)
	}
	return s, nil
}

// soonest returns n workers and their common start, as early as need if it can be.
func (l *ledger) soonest(n int, need int64) stretch {
	var candidates []int
	if l.sparesServe(need) {
		for w := l.first + regular(l.workers); w < l.first+l.workers; w++ {
			if l.free(w) <= max(need, l.SpareFence+1) || (l.leases[w].Token == "" && l.free(w) <= ceiling(true, l.view.Now)) {
				candidates = append(candidates, w)
			}
		}
	}
	if len(candidates) < n {
		candidates = candidates[:0]
		for i := range regular(l.workers) {
			candidates = append(candidates, l.first+i)
		}
	}
	starts := make(map[int]int64, len(candidates))
	for _, w := range candidates {
		starts[w] = max(l.free(w), need)
	}
	slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(starts[a], starts[b]) })
	s := stretch{workers: slices.Sorted(slices.Values(candidates[:n]))}
	for _, w := range s.workers {
		s.from = max(s.from, l.free(w))
	}
	return s
}

// released returns the row less the timestamps after used.
func (r lease) released(used int64) lease {
	r.Token, r.Until = "", min(r.Until, max(r.From-1, used))
	return r
}
