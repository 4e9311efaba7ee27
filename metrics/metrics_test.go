package metrics_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	_ "modernc.org/sqlite"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/metrics"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// open returns an allocator that has issued three IDs of the tag "order".
func open() (a *allocator.Allocator, cleanup func()) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "allot")
	check(err)
	db, err := sql.Open("sqlite", filepath.Join(dir, "ids.db"))
	check(err)
	check(migrations.Up(ctx, db))
	a, err = allocator.New(ctx, db, allocator.Config{})
	check(err)
	check(a.CreateTag(ctx, allocator.Tag{Name: "order", Limit: 4000}))
	check(a.Fill(ctx, "order", make([]int64, 3)))
	return a, func() {
		a.Close()
		db.Close()
		os.RemoveAll(dir)
	}
}

func ExampleNewCollector() {
	a, cleanup := open()
	defer cleanup()

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(a))

	families, err := registry.Gather()
	check(err)
	for _, f := range families {
		if f.GetName() == "allot_ids_issued_total" {
			fmt.Println(f.Metric[0].Label[0].GetValue(), f.Metric[0].Counter.GetValue())
		}
	}
	// Output: order 3
}

// scrape returns each series as "name label… value", without the prefix allot_.
func scrape(collector prometheus.Collector) (series []string) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	for _, f := range expect.Value(registry.Gather()) {
		for _, m := range f.Metric {
			line := strings.TrimPrefix(f.GetName(), "allot_")
			value := m.Counter.GetValue() + m.Gauge.GetValue()
			if strings.HasSuffix(line, "_seconds") {
				value = min(value, 1) // the rest depends on the clock
			}
			for _, label := range m.Label {
				line += " " + label.GetValue()
			}
			series = append(series, fmt.Sprint(line, " ", value))
		}
	}
	return series
}

// scrapeUp repeats a scrape that a slow machine has made time out.
func scrapeUp(t *testing.T, collector prometheus.Collector) (series []string) {
	expect.Eventually(t, "a scrape that reads the database", func() bool {
		series = scrape(collector)
		return slices.Contains(series, "database_up 1")
	})
	return series
}

func TestTheSeriesOfASmallDatabase(t *testing.T) {
	a, cleanup := open()
	defer cleanup()
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "idle"}))
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "full", Limit: 10}))
	expect.NoError(t, a.AdvanceTag(t.Context(), "full", 10))
	_, err := a.Next(t.Context(), "unknown")
	expect.AnyError(t, err)
	expect.NoError(t, a.Seal(t.Context()))
	collector := metrics.NewCollector(a)
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
	const want = "buffer_ids_held 997; buffer_ids_issued_total 3; buffer_ids_reserved_total 1000; buffer_load_failures_total 0; buffer_waits_total 1; " +
		"database_finding missing-grant 0; database_finding not-migrated 0; database_finding read-only 0; database_finding sealed 1; " +
		"database_finding unreachable 0; database_finding unsafe 0; database_up 1; findings damaged 0; findings exhausted 1; findings failing 0; findings failover-would-stop 0; " +
		"findings limit-soon 0; findings near-limit 0; findings over-budget 0; findings retired 0; findings stopped 0; " +
		"ids_held order 997; ids_issued_total order 3; ids_reserved_total order 1000; jumps_total 0; last_failover_timestamp_seconds 0; " +
		"limit_used_ratio full 1; limit_used_ratio order 0.00075; load_failures_total order 0; repairs_total 0; reservations_total 1; retries_total 0; " +
		"runway_seconds order 1; shortest_runway_seconds 1; survey_timestamp_seconds 1; tag_finding exhausted error full 1; " +
		"tags error 1; tags ok 2; tags retired 0; tags warning 0; tags_in_use 1; waits_total order 1"
	expect.Equal(t, "series", strings.Join(scrapeUp(t, collector), "; "), want)
}

func TestMoreTagsInUseAddNoSeries(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step, id_limit) SELECT 't' || i, 1, 10, 1000000000 FROM generate_series(0, 299) i")
	a := expect.Value(allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Timeout: time.Minute}))
	defer a.Close()
	var tags []string
	for i := range 300 {
		tags = append(tags, fmt.Sprint("t", i))
	}
	collector := metrics.NewCollector(a)
	expect.NoError(t, a.Warm(t.Context(), tags[:150]...))
	before := scrapeUp(t, collector)
	expect.NoError(t, a.Warm(t.Context(), tags...))
	expect.Value(a.Next(t.Context(), "t299"))
	after := scrapeUp(t, collector)
	expect.Equal(t, "series", len(after), len(before))
	for _, want := range []string{"tags_in_use 300", "buffer_ids_held 2999", "ids_issued_total t299 1"} {
		expect.Equal(t, want, slices.Contains(after, want), true)
	}
}
