package snowflake

// This file is the argument that no two generators ever hold the same worker for
// the same millisecond. A generator issues IDs only inside its reservation, so their
// IDs then differ. The file does no I/O, and its times are Unix milliseconds.
//
// While the database loses nothing:
//
//  1. A worker's row of allot_leases holds the end of everything that was ever
//     reserved on that worker. A new holder starts after it (freeFrom).
//  2. Only the row's holder may move that end forward (canExtend), or hand back the
//     part that it has not used (release).
//
// After a failover, any of those rows may be old or missing:
//
//  3. No server leases a worker more than 12 minutes ahead of its own clock
//     (leaseLimit). So after a failover at 12:00, every lost lease ends by 12:12.
//  4. The new server therefore blocks every worker until 12:12 (blockLostLeases).
//     This needs nothing from the lost rows, so it holds however old the replica or
//     dump is, and however many other failovers it has missed.
//
// Step 4 alone would put new IDs 12 minutes into the future. So the top quarter of
// the workers are spares, for which steps 3 and 4 use 30 seconds in place of 12
// minutes. Spares are leased only while the regular workers are blocked.
//
// If rows are lost with no sign of a failover, the first holder that misses its own
// lease (heldLeaseIsLost) makes the same block, and records a failover.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// How far ahead of the database's clock a lease may end. A newer release must never
// raise these: after a failover, an older one would block too little.
const (
	// The longest runway, and two minutes for a holder whose clock is fast or that had
	// to start ahead of the clock.
	maxRegularLead = maxRunway + 2*60_000
	maxSpareLead   = 30_000
)

// The bounds of [Config.Runway]. A holder that has to start far ahead of the clock
// gets only minRunway at first. Otherwise each process in a crash loop would push
// its worker another ten minutes into the future.
const (
	minRunway = 2000
	maxRunway = 10 * 60_000
)

// leaseLimit returns the latest end of a lease that is granted at the given time.
func leaseLimit(spare bool, grantedAt int64) int64 {
	if spare {
		return grantedAt + maxSpareLead
	}
	return grantedAt + maxRegularLead
}

// regularWorkers returns how many of a range of workers are not spares: 768 of 1,024.
func regularWorkers(count int) int { return count - count/4 }

// A workerRange is the workers that one database leases. Its top quarter are spares.
type workerRange struct{ first, count int }

func (r workerRange) firstSpare() int          { return r.first + regularWorkers(r.count) }
func (r workerRange) end() int                 { return r.first + r.count }
func (r workerRange) contains(worker int) bool { return worker >= r.first && worker < r.end() }
func (r workerRange) isSpare(worker int) bool  { return worker >= r.firstSpare() }

// leasableWorkers returns the region's workers or, with no region, all of the layout's.
// It refuses a region whose workers are outside the layout, or fewer than wanted.
func leasableWorkers(layout Layout, region history.Region, wanted int) (workerRange, error) {
	all := workerRange{first: 0, count: 1 << layout.WorkerBits}
	if !region.IsSet() {
		return all, nil
	}
	r := workerRange{first: int(region.FirstWorker), count: int(region.Workers)}
	if r.end() > all.end() {
		return r, fmt.Errorf("%w: region %d has the Snowflake workers %d-%d, but the layout has only 0-%d; change them with `allot db region`",
			allot.ErrUnsafe, region.Number, r.first, r.end()-1, all.end()-1)
	}
	if wanted > regularWorkers(r.count) {
		return r, fmt.Errorf("%w: cannot lease %d workers, as region %d has the Snowflake workers %d-%d and a quarter of those are spares; lease fewer, or change them with `allot db region`",
			allot.ErrUnsafe, wanted, region.Number, r.first, r.end()-1)
	}
	return r, nil
}

// A sharedRow is the one row of allot_snowflake, which applies to every worker.
type sharedRow struct {
	Layout          string `db:"layout"`   // empty if the row does not exist yet
	AppliedFailover int64  `db:"since_ms"` // the time of the last failover that the blocks allow for

	// Any lost lease ends by these times, so new leases start after them.
	RegularBlockedUntil int64 `db:"fence_ms"`
	SpareBlockedUntil   int64 `db:"spare_fence_ms"`

	Revision int64 `db:"revision"`
}

// block keeps new leases of the spares, or of the regular workers, after until.
func (r *sharedRow) block(spare bool, until int64) {
	if spare {
		r.SpareBlockedUntil = max(r.SpareBlockedUntil, until)
	} else {
		r.RegularBlockedUntil = max(r.RegularBlockedUntil, until)
	}
}

// blockLostLeases blocks every worker for as long as any lease that was granted by
// lostAt can last.
func (r *sharedRow) blockLostLeases(lostAt int64) {
	for _, spare := range []bool{false, true} {
		r.block(spare, leaseLimit(spare, lostAt))
	}
}

// A leaseRow is one worker's row of allot_leases.
type leaseRow struct {
	Worker int    `db:"worker"`
	Token  string `db:"token"` // identifies the generator that holds it; empty after Close
	Holder string `db:"holder"`
	From   int64  `db:"from_ms"`
	Until  int64  `db:"until_ms"`
}

// leaseTables is the database as one transaction read it.
type leaseTables struct {
	shared sharedRow
	leases map[int]leaseRow // by worker
	view   history.View
}

// A leaseHolder is one generator, as the rule sees it.
type leaseHolder struct {
	Config
	token string // random, and different for each generator
}

// A grant is the rule's answer to a request, with the rows that must be committed
// before the answer is used.
type grant struct {
	reservation reservation
	shared      sharedRow
	leases      []leaseRow

	// rewound means that the tables have lost the holder's lease, with no recorded
	// failover to explain that. There is no reservation. The holder commits shared,
	// records a failover, and asks again.
	rewound bool
}

// A leasePlanner works out one grant. It changes only its own copy of the shared row.
type leasePlanner struct {
	leaseTables
	workers workerRange
	holder  leaseHolder
	req     request
}

// grant extends the holder's reservation if it can, and otherwise gives it new workers.
func (t leaseTables) grant(holder leaseHolder, req request) (grant, error) {
	if err := t.view.Writable(); err != nil {
		return grant{}, err
	}
	layout := holder.Layout.String()
	if t.shared.Layout != "" && t.shared.Layout != layout {
		return grant{}, fmt.Errorf("%w: this database's Snowflake layout is %s, and IDs of %s could equal its IDs; use that layout, or another database", allot.ErrUnsafe, t.shared.Layout, layout)
	}
	workers, err := leasableWorkers(holder.Layout, t.view.Region, holder.Workers)
	if err != nil {
		return grant{}, err
	}
	p := leasePlanner{leaseTables: t, workers: workers, holder: holder, req: req}
	p.shared.Layout = layout

	if failover := t.view.LastFailover; failover > p.shared.AppliedFailover {
		p.shared.blockLostLeases(failover)
		p.shared.AppliedFailover = failover
	}
	if p.heldLeaseIsLost() {
		p.shared.blockLostLeases(t.view.Now)
		p.shared.block(req.held.spare, req.held.until)
		return grant{shared: p.shared, rewound: true}, nil
	}

	g := grant{shared: p.shared}
	if g.reservation, err = p.reserve(); err != nil {
		return grant{}, err
	}
	for _, worker := range g.reservation.workers {
		g.leases = append(g.leases, leaseRow{Worker: worker, Token: holder.token, Holder: holder.Holder, From: g.reservation.from, Until: g.reservation.until})
	}
	return g, nil
}

func (p *leasePlanner) blockedUntil(worker int) int64 {
	if p.workers.isSpare(worker) {
		return p.shared.SpareBlockedUntil
	}
	return p.shared.RegularBlockedUntil
}

// freeFrom returns the first time for which nobody can have reserved the worker.
func (p *leasePlanner) freeFrom(worker int) int64 {
	return max(p.leases[worker].Until, p.blockedUntil(worker)) + 1
}

// heldLeaseIsLost reports whether the tables have lost part of the holder's reservation,
// beyond what the recorded failovers explain.
func (p *leasePlanner) heldLeaseIsLost() bool {
	held := p.req.held
	return slices.ContainsFunc(held.workers, func(worker int) bool {
		movedByRegion := !p.workers.contains(worker) || p.workers.isSpare(worker) != held.spare
		if movedByRegion || held.until <= p.blockedUntil(worker) {
			return false
		}
		row := p.leases[worker]
		shownAsFree := row.Until < held.until
		leasedAgain := row.Token != p.holder.token && row.From <= held.until
		return shownAsFree || leasedAgain
	})
}

// canUseSpares reports whether the regular workers are blocked, and a spare's short
// lease would reach the time that the holder needs, now or within minRunway.
func (p *leasePlanner) canUseSpares() bool {
	now := p.view.Now
	return now <= p.shared.RegularBlockedUntil && p.req.need <= leaseLimit(true, now)+minRunway
}

// canExtend reports whether the holder may keep its workers, and only move the end of
// its reservation forward.
func (p *leasePlanner) canExtend() bool {
	held := p.req.held
	for _, worker := range held.workers {
		row := p.leases[worker]
		switch {
		case row.Token != p.holder.token:
			return false
		case row.From != held.from:
			// The row is from a later grant to this holder, whose reply was lost. Another
			// holder's lease may lie between the two.
			return false
		case p.blockedUntil(worker) > held.until:
			// A lost lease of another holder may follow this one.
			return false
		case !p.workers.contains(worker), p.workers.isSpare(worker) && !p.canUseSpares():
			return false
		}
	}
	return len(held.workers) > 0
}

// reserve returns the holder's next reservation.
func (p *leasePlanner) reserve() (reservation, error) {
	now, runway := p.view.Now, p.holder.Runway.Milliseconds()
	if p.req.now > leaseLimit(false, now) {
		return reservation{}, fmt.Errorf("%w: this machine's clock is %v ahead of the database's; set whichever is wrong",
			allot.ErrUnavailable, (time.Duration(p.req.now-now) * time.Millisecond).Round(time.Second))
	}

	r, wantUntil := p.req.held, p.req.need+runway
	if !p.canExtend() {
		r = p.firstFreeWorkers()
		wantUntil = max(r.from, p.req.need) + minRunway
	}
	wantUntil = max(wantUntil, p.req.now+runway, now+runway)
	r.spare = p.workers.isSpare(r.workers[0])
	r.until = max(r.until, min(wantUntil, leaseLimit(r.spare, now)))

	// The limit may end the reservation before its first usable tick.
	switch shortBy := max(r.from, p.req.need) - r.until; {
	case shortBy <= 0:
		return r, nil
	case shortBy <= minRunway: // the limit moves with the clock, so this is soon over
		return reservation{}, &sqltx.RetryAfterError{Delay: time.Duration(shortBy) * time.Millisecond, Reason: "no Snowflake timestamp is free yet"}
	default:
		return reservation{}, fmt.Errorf("%w: every Snowflake worker is reserved as far ahead as it can be; close generators that are not needed, or use a layout with more worker bits", allot.ErrUnavailable)
	}
}

// firstFreeWorkers returns a reservation, with no end yet, of the workers that the
// holder can use soonest. Among those that are free already, the lowest come first.
func (p *leasePlanner) firstFreeWorkers() reservation {
	type candidate struct {
		worker int
		start  int64
	}
	var candidates []candidate
	add := func(worker int) {
		candidates = append(candidates, candidate{worker, max(p.freeFrom(worker), p.req.need)})
	}
	if p.canUseSpares() {
		for worker := p.workers.firstSpare(); worker < p.workers.end(); worker++ {
			if p.spareIsAvailable(worker) {
				add(worker)
			}
		}
	}
	if len(candidates) < p.holder.Workers {
		candidates = make([]candidate, 0, p.workers.count)
		for worker := p.workers.first; worker < p.workers.firstSpare(); worker++ {
			add(worker)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.start, b.start) })

	var r reservation
	for _, c := range candidates[:p.holder.Workers] {
		r.workers = append(r.workers, c.worker)
		r.from = max(r.from, p.freeFrom(c.worker))
	}
	slices.Sort(r.workers)
	return r
}

// spareIsAvailable reports whether a spare is worth taking. One that a running holder
// keeps renewing is not, as the two would keep taking it from each other.
func (p *leasePlanner) spareIsAvailable(worker int) bool {
	free := p.freeFrom(worker)
	if free <= max(p.req.need, p.shared.SpareBlockedUntil+1) {
		return true
	}
	handedBack := p.leases[worker].Token == ""
	return handedBack && free <= leaseLimit(true, p.view.Now)
}

// release returns the rows that the token's holder still has, each without the times
// after lastUsed. A row keeps covering the holders before this one, which end at From-1.
func (t leaseTables) release(token string, lastUsed int64) []leaseRow {
	var rows []leaseRow
	for _, row := range t.leases {
		if row.Token == token {
			row.Token, row.Until = "", min(row.Until, max(row.From-1, lastUsed))
			rows = append(rows, row)
		}
	}
	return rows
}
