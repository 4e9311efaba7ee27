// Package metrics exports an allocator's state to Prometheus. docs/server.md
// lists the series, and deploy/alerts.yml has alerts on them.
package metrics

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
)

// readTimeout keeps a scrape short while the database is away.
const readTimeout = 2 * time.Second

// A family is one metric of a T.
type family[T any] struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(T) float64
}

func describe[T any, N int64 | float64](name, help string, value func(T) N, labels ...string) family[T] {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return family[T]{prometheus.NewDesc("allot_"+name, help, labels, nil), kind, func(t T) float64 { return float64(value(t)) }}
}

type families[T any] []family[T]

func (fs families[T]) describe(ch chan<- *prometheus.Desc) {
	for _, f := range fs {
		ch <- f.desc
	}
}

func (fs families[T]) collect(ch chan<- prometheus.Metric, of T, labels ...string) {
	for _, f := range fs {
		// It fails only for a name that is not UTF-8, in a row made by hand, which
		// no allocator can use.
		if m, err := prometheus.NewConstMetric(f.desc, f.kind, f.value(of), labels...); err == nil {
			ch <- m
		}
	}
}

type collector struct {
	alloc    *allocator.Allocator
	totals   families[allocator.Stats]
	buffers  families[dualbuffer.Stats]
	database families[error]
	limits   families[allocator.TagInfo]
}

// NewCollector returns a collector for a. It adds nothing to the cost of an ID.
// Each scrape reads the tags from the database, for two seconds at most.
//
// Only tags that are in use or have a limit get series. To register two
// allocators, tell them apart with [prometheus.WrapRegistererWith].
func NewCollector(a *allocator.Allocator) prometheus.Collector {
	type (
		totals = allocator.Stats
		buffer = dualbuffer.Stats
	)
	return &collector{
		alloc: a,
		totals: families[totals]{
			describe("reservations_total", "Reservations committed, for every scheme.", func(s totals) int64 { return s.Reservations }),
			describe("retries_total", "Attempts repeated after a conflict or a lost connection.", func(s totals) int64 { return s.Retries }),
			describe("jumps_total", "Counters that this process moved up after a failover.", func(s totals) int64 { return s.Jumps }),
			describe("last_failover_timestamp_seconds", "When the database's latest failover was recorded, or 0.", func(s totals) int64 { return max(s.LastFailover.Unix(), 0) }),
			describe("repairs_total", "Counters found below what this process had reserved.", func(s totals) int64 { return s.Repairs }),
		},
		buffers: families[buffer]{
			describe("ids_issued_total", "IDs given to callers from the tag's buffer.", func(s buffer) int64 { return s.Issued }, "tag"),
			describe("ids_reserved_total", "IDs loaded into the tag's buffer.", func(s buffer) int64 { return s.Reserved }, "tag"),
			describe("load_failures_total", "Loads of a segment that failed.", func(s buffer) int64 { return s.Failures }, "tag"),
			describe("waits_total", "Calls that found the buffer dry.", func(s buffer) int64 { return s.Waits }, "tag"),
			describe("ids_held", "IDs in memory.", func(s buffer) int64 { return s.Current + s.Preloaded }, "tag"),
			describe("runway_seconds", "How long the IDs in memory last at the recent rate.", func(s buffer) float64 { return s.Runway.Seconds() }, "tag"),
		},
		database: families[error]{
			describe("database_up", "Whether this scrape could read the tags.", func(err error) int64 {
				if err != nil {
					return 0
				}
				return 1
			}),
		},
		limits: families[allocator.TagInfo]{
			describe("limit_used_ratio", "The highest ID reserved, as a share of the tag's limit.",
				func(t allocator.TagInfo) float64 { return float64(t.MaxID) / float64(t.Limit) }, "tag"),
		},
	}
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	c.totals.describe(ch)
	c.buffers.describe(ch)
	c.database.describe(ch)
	c.limits.describe(ch)
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	tags, err := c.alloc.Tags(ctx)
	c.database.collect(ch, err)
	for _, t := range tags {
		if t.Limit > 0 {
			c.limits.collect(ch, t, t.Name)
		}
	}
	stats := c.alloc.Stats()
	c.totals.collect(ch, stats)
	for _, s := range stats.Tags {
		c.buffers.collect(ch, s, s.Tag)
	}
}
