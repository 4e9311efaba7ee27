package httpapi

// This file answers /v1/status, which is all that the dashboard's page reads. Every
// finding in the reply comes from package diagnosis.

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/service"
)

const (
	defaultPageSize = 25
	maxPageSize     = 200

	// statusWait is how long a status waits for the database before it is sent with
	// what is known. The page takes a longer silence for a frozen server.
	statusWait = 3 * time.Second

	// cacheWait is the same for the reads that all requests share.
	cacheWait = 2500 * time.Millisecond
)

type status struct {
	Now      time.Time         `json:"now"`
	Database string            `json:"database"`
	Problem  *finding          `json:"problem,omitempty"` // the database's worst finding
	Outage   string            `json:"outage,omitempty"`  // why the database cannot be read
	Region   *allocator.Region `json:"region,omitempty"`
	CanAdmin bool              `json:"can_admin"`
	Limited  bool              `json:"limited"` // the token reaches only some tags

	SampleSeconds  float64       `json:"sample_seconds"`
	Traffic        serverTraffic `json:"traffic"`
	ShortestRunway *runway       `json:"shortest_runway,omitempty"`
	InUse          int           `json:"in_use"`
	tagCounts
	tagPage

	panels
	Events     []event   `json:"events"`
	LayoutEnds time.Time `json:"layout_ends,omitzero"` // of this server's Snowflake IDs
}

// status works through an outage, which is when people look at the page.
func (h *Handler) status(c call) error {
	q, err := pageQueryOf(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), statusWait)
	defer cancel()
	s := h.dashboard.status(ctx, c.caller, q)
	s.Events = eventsFor(c.caller, h.cfg.Events.list())
	if h.cfg.Snowflake != nil {
		s.LayoutEnds = h.cfg.Snowflake.Layout().End().UTC()
	}
	return sendOK(c, s)
}

// eventsFor returns what a caller may see of the events. As in findingOf, a token that
// is limited to tags gets no error's text.
func eventsFor(caller *service.Grant, events []event) []event {
	if !caller.Limited() {
		return events
	}
	events = slices.DeleteFunc(events, func(e event) bool { return !caller.Reaches(e.Tag) })
	for i := range events {
		events[i].Detail = ""
	}
	return events
}

func pageQueryOf(c call) (pageQuery, error) {
	prefix, _ := c.query.get("q")
	sort, badSort := c.query.choice("sort", "attention", "name", "rate", "runway", "limit")
	offset, badOffset := c.query.number("offset", 0, 0, math.MaxInt32)
	after, badAfter := afterParameter(c)
	limit, badLimit := c.query.number("limit", defaultPageSize, 1, maxPageSize)
	return pageQuery{prefix: prefix, sort: sort, offset: int(offset), after: after, limit: int(limit)}, cmp.Or(badSort, badOffset, badAfter, badLimit)
}

// A statusReader gathers one reply.
type statusReader struct {
	*dashboard
	caller *service.Grant
	survey diagnosis.Survey
	sample *sample
	others []service.Traffic   // of the schemes that have no buffer
	inUse  map[string]tagUsage // the tags that this server has served, and the caller reaches

	// err is why tags could not be read. Once it is set, no more are tried.
	err error
}

func (d *dashboard) status(ctx context.Context, caller *service.Grant, q pageQuery) status {
	r := &statusReader{dashboard: d, caller: caller, sample: d.sample.Load(), others: d.service.Traffic()}
	var (
		stored  storedPanels
		reading sync.WaitGroup
	)
	reading.Go(func() { stored = d.readPanels(caller) })
	r.survey, r.err = d.survey.Get(cacheWait, func(ctx context.Context) (diagnosis.Survey, error) { return d.monitor.Survey(ctx), nil })

	s := status{
		Now: time.Now().UTC(), Database: d.monitor.Dialect(), CanAdmin: caller.Has(Admin), Limited: caller.Limited(),
		SampleSeconds: sampleEvery.Seconds(),
	}
	if problems := r.survey.Database; len(problems) > 0 {
		s.Problem = new(r.findingOf(problems[0]))
		if problems[0].Code == diagnosis.Unreachable {
			r.err = problems[0].Err
		}
	}
	s.Traffic = r.readTraffic()
	all := r.readFirstTags(ctx)
	r.addFailures(ctx, all)
	s.tagCounts, s.tagPage = r.count(all), r.readPage(ctx, all, q)
	s.InUse, s.ShortestRunway = len(r.inUse), r.shortestRunway()
	if r.err != nil {
		s.Outage = r.explain(r.err)
		s.Problem = cmp.Or(s.Problem, new(r.findingOf(r.monitor.Explain(r.err))))
	}
	reading.Wait()
	s.Region, s.panels = stored.history.Region, r.describePanels(stored, all)
	return s
}
