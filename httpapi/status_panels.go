package httpapi

// This file gives the dashboard's lists of failovers, series and Snowflake leases.

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

const (
	maxPanelItems  = 100
	maxJumpsListed = 20 // for each failover
)

type panels struct {
	Failovers panel[failoverStatus]      `json:"failovers"`
	Series    panel[seriesStatus]        `json:"series"`
	Leases    panel[snowflake.LeaseInfo] `json:"leases"`
}

// A panel is the start of a list. With an Error, its items are old or missing.
type panel[T any] struct {
	Items []T    `json:"items"`
	Total int    `json:"total"`
	Error string `json:"error,omitempty"`
}

type failoverStatus struct {
	allocator.Failover

	// The tags whose latest jump came from this failover. A row keeps no earlier one.
	Jumps     []jump `json:"jumps"`
	JumpCount int64  `json:"jump_count"`
}

type jump struct {
	Tag string `json:"tag"`
	To  int64  `json:"to,string"`
}

type seriesStatus struct {
	Tag    string   `json:"tag"`
	Kind   string   `json:"kind"`
	Format string   `json:"format"`
	Last   string   `json:"last,omitempty"`
	Rate   *float64 `json:"rate,omitempty"` // nil if this server has not served it

	Problem *finding `json:"problem,omitempty"`
}

// storedPanels is what the panels need from the database. Each list is read by itself,
// so that a missing grant on one table does not hide the others.
type storedPanels struct {
	history allocator.History
	serials []serial.Info
	gapless []gapless.Info
	leases  []snowflake.LeaseInfo

	historyErr, serialsErr, gaplessErr, leasesErr error
}

func (d *dashboard) readPanels(caller *service.Grant) (p storedPanels) {
	var reading sync.WaitGroup
	reading.Go(func() { p.history, p.historyErr = d.history.Get(cacheWait, d.alloc.History) })
	reading.Go(func() { p.serials, p.serialsErr = d.serials.Get(cacheWait, d.readSerials) })
	reading.Go(func() { p.gapless, p.gaplessErr = d.gapless.Get(cacheWait, d.readGapless) })
	if !caller.Limited() {
		p.leases, p.leasesErr = d.leases.Get(cacheWait, d.readLeases)
	}
	reading.Wait()
	return p
}

func (d *dashboard) readSerials(ctx context.Context) ([]serial.Info, error) {
	return serial.List(ctx, d.alloc)
}

func (d *dashboard) readGapless(ctx context.Context) ([]gapless.Info, error) {
	return gapless.ListSeries(ctx, d.alloc)
}

func (d *dashboard) readLeases(ctx context.Context) ([]snowflake.LeaseInfo, error) {
	return snowflake.Leases(ctx, d.alloc)
}

// series returns the series of both kinds that a caller reaches, by name.
func (p storedPanels) series(caller *service.Grant) (all []seriesStatus) {
	for _, s := range p.serials {
		all = append(all, seriesStatus{Tag: s.Tag, Kind: schemeSerial, Format: s.Format, Last: s.Last})
	}
	for _, s := range p.gapless {
		all = append(all, seriesStatus{Tag: s.Name, Kind: "gapless", Format: s.Format})
	}
	slices.SortStableFunc(all, func(a, b seriesStatus) int { return compareNames(a.Tag, b.Tag) })
	return slices.DeleteFunc(all, func(s seriesStatus) bool { return !caller.Reaches(s.Tag) })
}

func newPanel[T any](r *statusReader, what string, items []T, err error) panel[T] {
	p := panel[T]{Items: append([]T{}, items[:min(len(items), maxPanelItems)]...), Total: len(items)}
	if err != nil {
		p.Error = "this server cannot see " + what + " now"
		if r.err == nil { // otherwise the page gives the cause once, at its top
			p.Error += ": " + r.explain(err)
		}
	}
	return p
}

func (r *statusReader) describePanels(stored storedPanels, all tagSet) panels {
	var failovers []failoverStatus
	for _, failover := range slices.Backward(stored.history.Failovers) {
		failovers = append(failovers, failoverStatus{Failover: failover})
	}
	p := panels{
		Failovers: newPanel(r, "the failovers", failovers, stored.historyErr),
		Series:    newPanel(r, "all the series", stored.series(r.caller), cmp.Or(stored.serialsErr, stored.gaplessErr)),
		Leases:    newPanel(r, "the leases", stored.leases, stored.leasesErr),
	}
	if r.caller.Limited() {
		p.Leases.Error = "this token is limited to some tags, so it cannot see the leases"
	}
	for i := range p.Failovers.Items {
		f := &p.Failovers.Items[i]
		f.Jumps, f.JumpCount = r.jumpsAt(f.To, all)
	}
	for i := range p.Series.Items {
		s := &p.Series.Items[i]
		source := stream{s.Kind, s.Tag}
		if j := slices.IndexFunc(r.others, func(t service.Traffic) bool { return streamOf(t) == source }); j >= 0 {
			s.Rate = new(r.sample.rates[source])
			if found, current := diagnosis.OfFailure(failureOf(r.others[j])); current {
				s.Problem = new(r.findingOf(found))
			}
		}
	}
	return p
}

// jumpsAt lists the first tags whose latest jump was at a failover, and counts them all.
func (r *statusReader) jumpsAt(failover time.Time, all tagSet) (jumps []jump, count int64) {
	jumps = []jump{}
	if all.complete {
		for _, tag := range all.tags {
			if tag.LastJump.Equal(failover) {
				jumps = append(jumps, jump{tag.Name, tag.JumpedTo})
			}
		}
		slices.SortFunc(jumps, func(a, b jump) int { return compareNames(a.Tag, b.Tag) })
		return jumps[:min(len(jumps), maxJumpsListed)], int64(len(jumps))
	}
	for _, surveyed := range r.survey.Jumps {
		if surveyed.At.Equal(failover) {
			for _, tag := range surveyed.Tags {
				jumps = append(jumps, jump{tag.Name, tag.To})
			}
			return jumps, surveyed.Count
		}
	}
	return jumps, 0
}
