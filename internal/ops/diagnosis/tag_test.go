package diagnosis_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/diagnosis"
)

const now = 1_800_000_000_000

// verdict spells findings as "severity code", between commas.
func verdict(findings []diagnosis.Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprint(f.Severity, " ", f.Code))
	}
	return strings.Join(all, ", ")
}

func TestTheFindingsOfATag(t *testing.T) {
	type facts struct {
		counter.Row
		buffer dualbuffer.Stats
		view   history.View
	}
	failed := func(f *facts, held int64, age time.Duration, err error) {
		f.buffer = dualbuffer.Stats{Reservations: min(held, 1), Current: held, Err: err, FailedAt: time.UnixMilli(now).Add(-age)}
	}
	failover := func(f *facts) {
		f.view.LastFailover = now - 1000
		f.view.Failovers = []history.Failover{{LostInterval: budget.LostInterval{From: now - 2000, To: now - 1000}}}
	}
	emptyBucket := func(f *facts) {
		f.Bucket, f.Enforced = budget.Bucket{Left: 3, At: now - 1000}, f.Settings.Budget()
		f.Reserved = 5e6
	}
	outage := fmt.Errorf("%w: dial tcp db.internal:5432 as app", allot.ErrUnavailable)

	for name, c := range map[string]struct {
		change func(*facts)
		want   string
	}{
		"new":                       {func(*facts) {}, ""},
		"just below 80%":            {func(f *facts) { f.MaxID = 799_999_999 }, ""},
		"at 80%":                    {func(f *facts) { f.MaxID = 8e8 }, "warning near-limit"},
		"starts at 90%":             {func(f *facts) { f.MaxID, f.StartAfter = 9e8, 9e8 }, ""},
		"80% from its start":        {func(f *facts) { f.MaxID, f.StartAfter = 9.8e8, 9e8 }, "warning near-limit"},
		"80% less what is held":     {func(f *facts) { f.MaxID, f.buffer.Preloaded = 8e8, 1 }, ""},
		"at its limit":              {func(f *facts) { f.MaxID = 1e9 }, "error exhausted"},
		"at its limit, but held":    {func(f *facts) { f.MaxID = 1e9; failed(f, 5, 0, allot.ErrExhausted) }, "warning near-limit"},
		"limit raised since":        {func(f *facts) { failed(f, 0, 0, allot.ErrExhausted) }, ""},
		"three days from its limit": {func(f *facts) { f.Usage = counter.Usage{At: now, Seconds: 86400, Reservations: 9, Reserved: 3.3e8} }, "warning limit-soon"},
		"100 days from its limit":   {func(f *facts) { f.Usage = counter.Usage{At: now, Seconds: 86400, Reservations: 9, Reserved: 1e7} }, ""},
		"no room for a jump":        {func(f *facts) { f.Limit = 5000 }, "warning failover-would-stop"},
		"stopped":                   {func(f *facts) { f.Limit = 5000; failover(f) }, "error stopped"},
		"room for the jump":         {failover, ""},
		"step of 0":                 {func(f *facts) { f.Step = 0 }, "error damaged"},
		"negative counter":          {func(f *facts) { f.MaxID = -1 }, "error damaged"},
		"limit below the region":    {func(f *facts) { f.view.Region = history.Region{Number: 1, Workers: 1} }, "error damaged"},
		"new in region 31":          {func(f *facts) { f.Limit, f.view.Region = 0, history.Region{Number: 31, Workers: 1} }, ""},
		"mended since":              {func(f *facts) { failed(f, 0, 0, counter.ErrDamaged) }, ""},
		"retired at its limit":      {func(f *facts) { f.MaxID, f.RetiredAt = 1e9, 1 }, "ok retired"},
		"low on budget":             {emptyBucket, "warning over-budget"},
		"budget just raised":        {func(f *facts) { emptyBucket(f); f.Enforced.Rate = 1e6 }, ""},
		"emptied by a jump":         {func(f *facts) { emptyBucket(f); f.JumpedAt = now - 1000 }, ""},
		"refused for its budget":    {func(f *facts) { emptyBucket(f); failed(f, 0, 0, errors.Join(outage, allot.ErrOverBudget)) }, "error over-budget"},
		"first used in an outage":   {func(f *facts) { failed(f, 0, 0, outage) }, "error failing"},
		"tried once, long ago":      {func(f *facts) { failed(f, 0, time.Hour, outage) }, ""},
		"served from memory":        {func(f *facts) { failed(f, 5, time.Hour, outage) }, "warning failing"},
		"failing near its limit":    {func(f *facts) { f.MaxID = 9e8; failed(f, 0, 0, outage) }, "error failing, warning near-limit"},
	} {
		f := facts{Row: counter.Row{Tag: "t", Settings: counter.Settings{Step: 10, Limit: 1e9}, Bucket: budget.Full()}, view: history.View{Now: now}}
		c.change(&f)
		tag := diagnosis.Rules{Dialect: sqltext.Postgres, View: f.view, Now: time.UnixMilli(now)}.OfTag(f.Row, f.buffer)
		if got := verdict(tag.Findings); got != c.want || (got != "" && !strings.HasPrefix(got, string(tag.Severity))) {
			t.Errorf("%s: got %q with severity %s, want %q", name, got, tag.Severity, c.want)
		}
		for _, finding := range tag.Findings {
			if finding.Message == "" || finding.Remedy == "" || strings.Contains(finding.Message+finding.Remedy, "db.internal") {
				t.Errorf("%s: no message, no remedy, or the database's address: %+v", name, finding)
			}
		}
	}
}

func TestIDsInMemoryAreLeft(t *testing.T) {
	row := counter.Row{MaxID: 2000, Settings: counter.Settings{Step: 1000, Limit: 2000}}
	tag := diagnosis.Rules{View: history.View{Now: now}}.OfTag(row, dualbuffer.Stats{Current: 100, Preloaded: 1000})
	expect.Equal(t, "left", tag.Left, 1100)
	expect.Equal(t, "used", tag.Used, 0.45)
}

func TestTheWorstTagComesFirst(t *testing.T) {
	tag := func(name string, used float64, severity diagnosis.Severity, code diagnosis.Code) diagnosis.Tag {
		t := diagnosis.Tag{Used: used, Severity: severity, Findings: []diagnosis.Finding{{Code: code}}}
		t.Name = name
		return t
	}
	want := []diagnosis.Tag{
		tag("z", 0, diagnosis.Error, diagnosis.Stopped), tag("y", 1, diagnosis.Error, diagnosis.Exhausted), tag("x", 0, diagnosis.Warning, diagnosis.Failing),
		tag("w", 0.9, diagnosis.Warning, diagnosis.NearLimit), tag("a", 0.8, diagnosis.Warning, diagnosis.NearLimit), tag("b", 0.8, diagnosis.Warning, diagnosis.NearLimit),
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, diagnosis.WorstFirst)
	expect.Equal(t, "order", names(got), names(want))
}

func names(tags []diagnosis.Tag) string {
	var all []string
	for _, t := range tags {
		all = append(all, t.Name)
	}
	return strings.Join(all, " ")
}
