package metrics_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	_ "modernc.org/sqlite"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/metrics"
	"github.com/allot/allot/migrations"
)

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

func TestOnlyTagsInUseOrWithALimitGetSeries(t *testing.T) {
	a, cleanup := open()
	defer cleanup()
	check(a.CreateTag(t.Context(), allocator.Tag{Name: "idle"}))
	if _, err := a.Next(t.Context(), "unknown"); err == nil {
		t.Fatal("an unknown tag gave an ID")
	}
	collector := metrics.NewCollector(a)
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	check(err)
	var got []string
	for _, f := range families {
		for _, m := range f.Metric {
			line := strings.TrimPrefix(f.GetName(), "allot_")
			for _, label := range m.Label {
				line += " " + label.GetValue()
			}
			value := m.Counter.GetValue() + m.Gauge.GetValue()
			if line == "runway_seconds order" {
				value = min(value, 1) // the rest depends on the clock
			}
			got = append(got, fmt.Sprint(line, " ", value))
		}
	}
	const want = "database_up 1; ids_held order 997; ids_issued_total order 3; ids_reserved_total order 1000; jumps_total 0; last_failover_timestamp_seconds 0; limit_used_ratio order 0.25; " +
		"load_failures_total order 0; repairs_total 0; reservations_total 1; retries_total 0; runway_seconds order 1; waits_total order 1"
	if strings.Join(got, "; ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
	}
}
