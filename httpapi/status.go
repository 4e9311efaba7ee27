package httpapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/ops/tune"
	"github.com/allot/allot/snowflake"
)

const (
	maxPage = 200

	// A tag needs attention from this share of its limit on.
	nearLimit = 0.8
)

// An overview is what the dashboard needs from the database.
type overview struct {
	rows   []counter.Row
	now    int64
	leases []snowflake.LeaseInfo
}

func (h *Handler) readOverview(ctx context.Context) (overview, error) {
	var rows []counter.Row
	for page, err := range h.store.Reader().Pages(ctx, "") {
		if err != nil {
			return overview{}, err
		}
		rows = append(rows, page...)
	}
	view := h.store.History.Last()
	leases, err := snowflake.Leases(ctx, h.alloc)
	if errors.Is(err, allot.ErrSchema) {
		err = nil // segments work without the lease table
	}
	return overview{rows: rows, now: view.Now, leases: leases}, err
}

type status struct {
	Now      time.Time   `json:"now"`
	Database string      `json:"database"`
	Outage   string      `json:"outage,omitempty"` // why the database's figures are old
	CanAdmin bool        `json:"can_admin"`
	Sample   float64     `json:"sample_seconds"`
	Rates    []float32   `json:"rates,omitempty"`
	Issued   int64       `json:"issued"`
	Runway   float64     `json:"runway_seconds,omitzero"` // the shortest of any tag in use
	TagCount int         `json:"tag_count"`
	InUse    int         `json:"in_use"`
	Troubled int         `json:"troubled"`
	Matched  int         `json:"matched"`
	Tags     []tagStatus `json:"tags"`
	Events   []event     `json:"events"`

	Layout string                `json:"layout,omitempty"`
	Leases []snowflake.LeaseInfo `json:"leases,omitempty"`
}

type tagStatus struct {
	Tag     string        `json:"tag"`
	MaxID   int64         `json:"max_id,string"`
	Limit   int64         `json:"limit,string"`
	Used    float64       `json:"used"` // the share of its IDs that is reserved
	Trouble string        `json:"trouble,omitempty"`
	Buffer  *bufferStatus `json:"buffer,omitempty"`
	Advice  tune.Advice   `json:"advice"`
	Apply   *stepChange   `json:"apply,omitempty"` // the body of a PATCH that follows the advice
}

type bufferStatus struct {
	Rate        float64   `json:"rate"`
	Rates       []float32 `json:"rates,omitempty"`
	Current     int64     `json:"current"`
	CurrentSize int64     `json:"current_size"`
	Preloaded   int64     `json:"preloaded"`
	Runway      float64   `json:"runway_seconds"`
}

type stepChange struct {
	Step    int64 `json:"step"`
	MaxStep int64 `json:"max_step,omitzero"`
}

// A tagView is a tag's row with its buffer, which is zero if it is not in use here.
type tagView struct {
	row    *counter.Row
	buffer *dualbuffer.Stats
}

func (t tagView) used() float64 { return t.row.UsedShare(0) }

func (t tagView) trouble() string {
	switch {
	case t.buffer.Err != nil:
		return t.buffer.Err.Error()
	case t.row.MaxID >= t.row.Highest():
		return "every ID under the limit is reserved"
	case t.used() >= nearLimit:
		return "the counter is near its limit"
	}
	return ""
}

// rank is what a sort puts first when it is greatest. Ties go by name.
func (t tagView) rank(sort string) float64 {
	switch {
	case sort == "name":
		return 0
	case sort == "limit":
		return t.used()
	case sort == "attention" && t.trouble() != "":
		return math.Inf(1)
	case t.buffer.Reservations == 0:
		return math.Inf(-1)
	case sort == "runway":
		return -t.buffer.Runway.Seconds()
	}
	// By order of magnitude, so that rows do not swap places at every refresh.
	return math.Floor(math.Log2(t.buffer.Rate + 1))
}

func (h *Handler) describe(t tagView, now int64) tagStatus {
	s := tagStatus{
		Tag: t.row.Tag, MaxID: t.row.MaxID, Limit: t.row.Limit, Used: t.used(), Trouble: t.trouble(), Advice: tune.Advise(*t.row, now),
	}
	if b := t.buffer; b.Reservations > 0 {
		s.Buffer = &bufferStatus{
			Rate: b.Rate, Rates: h.history.of(s.Tag), Current: b.Current, CurrentSize: b.CurrentSize, Preloaded: b.Preloaded, Runway: b.Runway.Seconds(),
		}
	}
	if a := s.Advice; a.Recommended != a.Step {
		s.Apply = &stepChange{Step: a.Recommended, MaxStep: a.RecommendedMaxStep}
	}
	return s
}

// status answers with one page of the dashboard. It works through an outage,
// which is when it is looked at.
func (h *Handler) status(c call) error {
	search, _ := c.query.get("q")
	sort, badSort := c.query.choice("sort", "attention", "name", "rate", "runway", "limit")
	offset, badOffset := c.query.number("offset", 0, 0, math.MaxInt32)
	limit, badLimit := c.query.number("limit", 25, 1, maxPage)
	if err := cmp.Or(badSort, badOffset, badLimit); err != nil {
		return err
	}
	s := status{
		Database: string(h.store.Dialect), CanAdmin: c.caller.Has(Admin), Sample: sampleEvery.Seconds(),
		Now: time.Now().UTC(), Tags: []tagStatus{}, Events: []event{},
	}
	db, err := h.overview.Get(2*time.Second, h.readOverview)
	if err != nil {
		s.Outage = err.Error()
	}
	if !c.caller.Limited() {
		s.Rates, s.Leases = h.history.overall(), db.leases
	}
	if h.cfg.Snowflake != nil {
		s.Layout = "this server's layout ends on " + h.cfg.Snowflake.Layout().End().UTC().Format(time.DateOnly)
	}

	var matched []tagView
	logged := h.cfg.Events.list()
	events := slices.Clone(logged)
	for _, t := range join(db.rows, h.alloc.Stats().Tags) {
		if !c.caller.Reaches(t.row.Tag) {
			continue
		}
		s.count(t)
		if strings.Contains(strings.ToLower(t.row.Tag), strings.ToLower(search)) {
			matched = append(matched, t)
		}
		events = append(events, jumpOf(t.row, logged)...)
	}
	slices.SortFunc(matched, func(a, b tagView) int {
		return cmp.Or(cmp.Compare(b.rank(sort), a.rank(sort)), cmp.Compare(a.row.Tag, b.row.Tag))
	})
	s.Matched = len(matched)
	matched = matched[min(int(offset), len(matched)):]
	for _, t := range matched[:min(int(limit), len(matched))] {
		s.Tags = append(s.Tags, h.describe(t, db.now))
	}

	events = slices.DeleteFunc(events, func(e event) bool { return !c.caller.Reaches(e.Tag) })
	slices.SortStableFunc(events, func(a, b event) int { return b.Time.Compare(a.Time) })
	s.Events = append(s.Events, events[:min(len(events), maxEvents)]...)
	return sendOK(c, s)
}

func (s *status) count(t tagView) {
	s.TagCount++
	if t.trouble() != "" {
		s.Troubled++
	}
	if t.buffer.Reservations > 0 {
		if runway := t.buffer.Runway.Seconds(); s.InUse == 0 || runway < s.Runway {
			s.Runway = runway
		}
		s.InUse++
		s.Issued += t.buffer.Issued
	}
}

// join pairs rows with buffers. A buffer whose row has not been read yet gets an empty one.
func join(rows []counter.Row, buffers []dualbuffer.Stats) []tagView {
	unpaired := make(map[string]*dualbuffer.Stats, len(buffers))
	for i := range buffers {
		unpaired[buffers[i].Tag] = &buffers[i]
	}
	idle := new(dualbuffer.Stats)
	views := make([]tagView, len(rows))
	for i := range rows {
		views[i] = tagView{&rows[i], cmp.Or(unpaired[rows[i].Tag], idle)}
		delete(unpaired, rows[i].Tag)
	}
	for tag, buffer := range unpaired {
		views = append(views, tagView{&counter.Row{Tag: tag}, buffer})
	}
	return views
}

// jumpOf returns a row's latest jump, unless this process made it and logged it.
func jumpOf(row *counter.Row, logged []event) []event {
	if row.JumpedAt == 0 {
		return nil
	}
	to := "to: " + strconv.FormatInt(row.JumpedTo, 10)
	if slices.ContainsFunc(logged, func(e event) bool { return e.Tag == row.Tag && strings.Contains(e.Detail, to) }) {
		return nil
	}
	return []event{{
		Time: time.UnixMilli(row.JumpedAt).UTC(), Level: "warn", Tag: row.Tag,
		Message: "the counter was moved up after a failover or a restore", Detail: to,
	}}
}
