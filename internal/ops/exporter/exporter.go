// Package exporter turns an allocator's statistics and diagnosis into Prometheus
// metrics. Package metrics offers it to programs; the server uses it directly, to
// share one [diagnosis.Monitor] with its dashboard.
package exporter

import (
	"cmp"
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/ops/diagnosis"
)

// maxBusiest is how many tags get series of their own for having issued the most IDs.
const maxBusiest = 100

type collector struct {
	alloc   *allocator.Allocator
	monitor *diagnosis.Monitor
	all     []*prometheus.Desc

	reservations, retries, jumps, repairs, lastFailover metric
	databaseUp, databaseFinding                         metric
	tags, findings, surveyed                            metric
	tagFinding, limitUsed                               metric
	inUse, runway, shortestRunway                       metric
	perTag, total                                       bufferMetrics
}

// New returns a collector whose number of series does not depend on the number of tags.
func New(a *allocator.Allocator, monitor *diagnosis.Monitor) prometheus.Collector {
	c := &collector{alloc: a, monitor: monitor}
	c.reservations = c.counter("reservations_total", "Reservations committed, for every scheme.")
	c.retries = c.counter("retries_total", "Attempts repeated after a conflict or a lost connection.")
	c.jumps = c.counter("jumps_total", "Counters that this process moved up after a failover.")
	c.repairs = c.counter("repairs_total", "Counters found below what this process had reserved.")
	c.lastFailover = c.gauge("last_failover_timestamp_seconds", "When the database's latest failover was recorded, or 0.")

	c.databaseUp = c.gauge("database_up", "Whether this scrape could read the database.")
	c.databaseFinding = c.gauge("database_finding", "Whether this keeps the database from taking reservations.", "code")

	c.tags = c.gauge("tags", "Tags in the database, by their state.", "state")
	c.findings = c.gauge("findings", "Tags that have each finding.", "code")
	c.surveyed = c.gauge("survey_timestamp_seconds", "When the latest complete scan of the tags began.")
	c.tagFinding = c.gauge("tag_finding", "1 for each finding of the 100 tags that most need attention.", "tag", "code", "severity")
	c.limitUsed = c.gauge("limit_used_ratio", "The share of the IDs between the tag's start and its limit that is used.", "tag")

	c.inUse = c.gauge("tags_in_use", "Tags that this process has a buffer for.")
	c.runway = c.gauge("runway_seconds", "How long the tag's IDs in memory last at the recent rate.", "tag")
	c.shortestRunway = c.gauge("shortest_runway_seconds", "The shortest runway of any tag in use.")
	c.perTag = c.bufferMetrics("", "the tag's buffer", "tag")
	c.total = c.bufferMetrics("buffer_", "all buffers")
	return c
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		ch <- desc
	}
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	survey := c.monitor.Survey(context.Background())
	stats := c.alloc.Stats()
	c.reservations.send(ch, float64(stats.Reservations))
	c.retries.send(ch, float64(stats.Retries))
	c.jumps.send(ch, float64(stats.Jumps))
	c.repairs.send(ch, float64(stats.Repairs))
	c.lastFailover.send(ch, float64(max(stats.LastFailover.Unix(), 0)))
	c.collectDatabase(ch, survey)
	c.collectTags(ch, survey)
	c.collectBuffers(ch, stats.Tags, survey.Attention)
}

func (c *collector) collectDatabase(ch chan<- prometheus.Metric, survey diagnosis.Survey) {
	c.databaseUp.send(ch, oneIf(!survey.Outdated))
	for _, code := range diagnosis.DatabaseCodes() {
		found := slices.ContainsFunc(survey.Database, func(f diagnosis.Finding) bool { return f.Code == code })
		c.databaseFinding.send(ch, oneIf(found), string(code))
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (c *collector) collectTags(ch chan<- prometheus.Metric, survey diagnosis.Survey) {
	for _, t := range survey.Attention {
		for _, f := range t.Findings {
			c.tagFinding.send(ch, 1, t.Name, string(f.Code), string(f.Severity))
		}
	}
	sent := map[string]bool{}
	for _, t := range slices.Concat(survey.Attention, survey.Fullest) {
		if t.Limit > 0 && !sent[t.Name] {
			c.limitUsed.send(ch, t.Used, t.Name)
		}
		sent[t.Name] = true
	}
	if survey.At.IsZero() {
		return // zeros would claim that no tag needs attention
	}
	c.surveyed.send(ch, float64(survey.At.Unix()))
	c.tags.send(ch, float64(max(survey.Tags-survey.Warnings-survey.Errors-survey.Retired, 0)), "ok")
	c.tags.send(ch, float64(survey.Warnings), "warning")
	c.tags.send(ch, float64(survey.Errors), "error")
	c.tags.send(ch, float64(survey.Retired), "retired")
	for _, code := range diagnosis.TagCodes() {
		c.findings.send(ch, float64(survey.ByCode[code]), string(code))
	}
}

func (c *collector) collectBuffers(ch chan<- prometheus.Metric, buffers []dualbuffer.Stats, attention []diagnosis.Tag) {
	// A tag whose first load failed is left out, because the pool soon forgets it, and the totals must never fall.
	buffers = slices.DeleteFunc(buffers, func(b dualbuffer.Stats) bool { return b.Reservations == 0 })
	slices.SortFunc(buffers, func(a, b dualbuffer.Stats) int {
		return cmp.Or(cmp.Compare(b.Issued, a.Issued), cmp.Compare(a.Tag, b.Tag))
	})
	needsAttention := map[string]bool{}
	for _, t := range attention {
		needsAttention[t.Name] = true
	}
	var sum dualbuffer.Stats
	for i, b := range buffers {
		sum.Issued += b.Issued
		sum.Reserved += b.Reserved
		sum.Failures += b.Failures
		sum.Waits += b.Waits
		sum.Current += b.Held()
		if i < maxBusiest || needsAttention[b.Tag] {
			c.perTag.send(ch, b, b.Tag)
			c.runway.send(ch, b.Runway.Seconds(), b.Tag)
		}
	}
	c.total.send(ch, sum)
	c.inUse.send(ch, float64(len(buffers)))
	if len(buffers) > 0 {
		shortest := slices.MinFunc(buffers, func(a, b dualbuffer.Stats) int { return cmp.Compare(a.Runway, b.Runway) })
		c.shortestRunway.send(ch, shortest.Runway.Seconds())
	}
}

// A metric is a family of series.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func (c *collector) counter(name, help string, labels ...string) metric {
	return metric{c.describe(name, help, labels), prometheus.CounterValue}
}

func (c *collector) gauge(name, help string, labels ...string) metric {
	return metric{c.describe(name, help, labels), prometheus.GaugeValue}
}

func (c *collector) describe(name, help string, labels []string) *prometheus.Desc {
	desc := prometheus.NewDesc("allot_"+name, help, labels, nil)
	c.all = append(c.all, desc)
	return desc
}

func (m metric) send(ch chan<- prometheus.Metric, value float64, labels ...string) {
	// This fails only for a tag that is not UTF-8, in a row made by hand, which no allocator can use.
	if series, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...); err == nil {
		ch <- series
	}
}

// bufferMetrics are the figures that exist both for one buffer and as a sum over all.
type bufferMetrics struct{ issued, reserved, failures, waits, held metric }

func (c *collector) bufferMetrics(prefix, of string, labels ...string) bufferMetrics {
	return bufferMetrics{
		issued:   c.counter(prefix+"ids_issued_total", "IDs given to callers from "+of+".", labels...),
		reserved: c.counter(prefix+"ids_reserved_total", "IDs loaded into "+of+".", labels...),
		failures: c.counter(prefix+"load_failures_total", "Loads of a segment into "+of+" that failed.", labels...),
		waits:    c.counter(prefix+"waits_total", "Calls that had to wait for a load into "+of+".", labels...),
		held:     c.gauge(prefix+"ids_held", "IDs in "+of+".", labels...),
	}
}

func (m bufferMetrics) send(ch chan<- prometheus.Metric, s dualbuffer.Stats, labels ...string) {
	m.issued.send(ch, float64(s.Issued), labels...)
	m.reserved.send(ch, float64(s.Reserved), labels...)
	m.failures.send(ch, float64(s.Failures), labels...)
	m.waits.send(ch, float64(s.Waits), labels...)
	m.held.send(ch, float64(s.Held()), labels...)
}
