package diagnosis

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Monitor diagnoses the database and the tags of a running allocator. It reads the
// database only when it is asked, and is safe for concurrent use.
type Monitor struct {
	alloc  *allocator.Allocator
	runner *sqltx.Runner

	mu       sync.Mutex // guards the fields below
	latest   scan       // the latest that succeeded
	scanErr  error      // of the latest in the background
	scanning bool       // one is running in the background
	nextScan time.Time  // no other starts before this
	expired  bool       // a tag has changed since the latest one began
}

// NewMonitor returns a monitor for a. It does no I/O, and needs no closing.
func NewMonitor(a *allocator.Allocator) *Monitor { return &Monitor{alloc: a, runner: a.Store().Runner} }

// Dialect names the monitor's database, as [Survey] does, but does no I/O.
func (m *Monitor) Dialect() string { return string(m.runner.Dialect) }

// Explain is [OfError] for an error of the monitor's database.
func (m *Monitor) Explain(err error) Finding { return OfError(m.runner.Dialect, err) }

// Database returns what keeps the database from taking reservations, or nothing.
func (m *Monitor) Database(ctx context.Context) []Finding {
	_, findings, _ := m.checkDatabase(ctx)
	return findings
}

// checkDatabase also returns the rules for the database's tags. After an error they serve
// only for buffers, and the findings explain the error.
func (m *Monitor) checkDatabase(ctx context.Context) (Rules, []Finding, error) {
	rules, report, err := m.examine(ctx)
	if err != nil {
		return rules, []Finding{m.Explain(err)}, err
	}
	d := rules.Dialect
	if findings := slices.Concat(OfServer(d, report.Server), OfHistory(d, report)); len(findings) > 0 {
		return rules, findings, nil
	}
	// Reading has worked. Of the other grants, check those that a process uses all the time.
	var findings []Finding
	for _, g := range d.Grants(false) {
		if !essential(g, "UPDATE") || !slices.Contains(g.Privileges, "UPDATE") {
			continue
		}
		g.Privileges = []string{"UPDATE"}
		lacking, err := CheckGrant(ctx, m.runner, g)
		if err != nil {
			return rules, []Finding{m.Explain(err)}, err
		}
		findings = append(findings, lacking...)
	}
	return rules, findings, nil
}

// examine reads the history in a way that also works on a server that the allocator refuses.
func (m *Monitor) examine(ctx context.Context) (rules Rules, report history.Report, err error) {
	err = m.runner.Do(ctx, sqltx.UrgentRead|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		report, err = history.Examine(ctx, tx, m.runner.Dialect)
		return err
	})
	rules = Rules{Dialect: m.runner.Dialect, View: report.View, Now: time.Now()}
	if report.Pending != nil {
		// Within two seconds the allocator records this failover, or finds that it was a mere restart.
		rules.View.Failovers = report.Failovers[:len(report.Failovers)-1]
	}
	return rules, report, err
}

// Page diagnoses the tags that [allocator.Allocator.TagPage] would return.
func (m *Monitor) Page(ctx context.Context, q allocator.TagQuery) (tags []Tag, next string, err error) {
	rules, _, err := m.examine(ctx)
	if err != nil {
		return nil, "", err
	}
	rows, next, err := counter.Reader{Runner: m.runner}.Page(ctx, counter.Query(q))
	for _, row := range rows {
		tags = append(tags, rules.OfTag(row, m.alloc.TagStats(row.Tag)))
	}
	return tags, next, err
}

// Tags diagnoses some tags, in the order of their names in the call. It leaves out those
// that do not exist. With an error, it still returns those that this process uses.
func (m *Monitor) Tags(ctx context.Context, names ...string) ([]Tag, error) {
	rules, _, err := m.examine(ctx)
	var rows map[string]counter.Row
	if err == nil {
		rows, err = counter.Reader{Runner: m.runner}.Named(ctx, names...)
	}
	var tags []Tag
	for _, name := range names {
		buffer := m.alloc.TagStats(name)
		if row, exists := rows[name]; exists {
			tags = append(tags, rules.OfTag(row, buffer))
		} else if err != nil && (buffer.Reservations > 0 || buffer.Err != nil) {
			tags = append(tags, rules.OfBuffer(buffer))
		}
	}
	return tags, err
}
