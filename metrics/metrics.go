// Package metrics exports an allocator's state to Prometheus. docs/operations.md
// lists the series, and deploy/alerts.yml has alerts on them.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/ops/exporter"
)

// NewCollector returns a collector for a. It adds nothing to the cost of an ID. A
// scrape reads the database, and gives up on it after two seconds with no answer.
//
// There are totals over all tags. Only three groups of up to 100 tags get series of
// their own: those that most need attention, those nearest their limits, and those that
// this process has issued the most IDs of.
//
// To register two allocators, tell them apart with [prometheus.WrapRegistererWith].
func NewCollector(a *allocator.Allocator) prometheus.Collector {
	return exporter.New(a, diagnosis.NewMonitor(a))
}
