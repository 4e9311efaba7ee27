package bench

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// A work does n operations.
type work func(n int)

func (w work) time(n int) time.Duration {
	start := time.Now()
	w(n)
	return time.Since(start)
}

// mean returns the nanoseconds that each of n operations takes.
func (w work) mean(n int) float64 { return float64(w.time(n)) / float64(n) }

// size returns how many operations fill a round. Finding out warms w up.
func (e effort) size(w work) int {
	w(e.least)
	for n := e.least; ; n *= 4 {
		if took := w.time(n); took > e.each/4 {
			return max(e.least, int(float64(n)*float64(e.each)/float64(took)))
		}
	}
}

// atLeast makes each round long enough to keep that many callers busy.
func (e effort) atLeast(callers int) effort {
	e.least = 4 * callers
	return e
}

// An effort is how many rounds a comparison takes, and how long each lasts.
type effort struct {
	rounds int
	each   time.Duration
	least  int // operations
}

var (
	careful = effort{15, 100 * time.Millisecond, 1}
	brief   = effort{3, 100 * time.Millisecond, 1}
)

// compare returns the nanoseconds that an operation of each takes. They run in
// turns, and the round with the median ratio counts.
func (e effort) compare(subject, baseline work) (ours, base float64) {
	n, m := e.size(subject), e.size(baseline)
	rounds := make([][2]float64, e.rounds)
	for i := range rounds {
		rounds[i] = [2]float64{subject.mean(n), baseline.mean(m)}
	}
	return median(rounds)
}

func median(rounds [][2]float64) (ours, base float64) {
	slices.SortFunc(rounds, func(a, b [2]float64) int { return slices.Compare([]float64{a[0] / a[1]}, []float64{b[0] / b[1]}) })
	return rounds[len(rounds)/2][0], rounds[len(rounds)/2][1]
}

// among shares the operations of w out among goroutines.
func (w work) among(callers int) work {
	return func(n int) {
		var wg sync.WaitGroup
		for i := range callers {
			if share := (n + i) / callers; share > 0 {
				wg.Go(func() { w(share) })
			}
		}
		wg.Wait()
	}
}

// repeat makes a work of one operation, which must not fail.
func repeat(tb testing.TB, op func() error) work {
	return func(n int) {
		for range n {
			if err := op(); err != nil {
				tb.Error(err)
				return
			}
		}
	}
}

func taking(tb testing.TB, gen allot.Generator) work {
	ctx := tb.Context()
	return repeat(tb, func() error { _, err := gen.Next(ctx); return err })
}

// migrated returns a fresh database with Allot's schema.
func migrated(tb testing.TB, kind testdb.Kind) *testdb.DB {
	db := testdb.New(tb, kind)
	expect.NoError(tb, migrations.Up(tb.Context(), db.DB))
	return db
}

// flatOut is the max rate of the benchmarks' tags. A loop that does nothing with its
// IDs takes billions a second, and would outrun the default budget.
const flatOut = 1e10

// open returns an allocator with default settings, and adds the tags.
func open(tb testing.TB, db *testdb.DB, tags ...string) *allocator.Allocator {
	a, err := allocator.Open(tb.Context(), db.Driver, db.DSN, allocator.Config{Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(tb, err)
	tb.Cleanup(func() { _ = a.Close() })
	for _, tag := range tags {
		expect.NoError(tb, a.EnsureTag(tb.Context(), allocator.Tag{Name: tag, MaxRate: flatOut}))
	}
	return a
}

// insertTags adds n tags in one transaction and returns their names.
func insertTags(tb testing.TB, db *testdb.DB, n int) []string {
	tx, err := db.Begin()
	expect.NoError(tb, err)
	tags := make([]string, n)
	for i := range tags {
		tags[i] = fmt.Sprintf("tag-%d", i)
	}
	for chunk := range slices.Chunk(tags, 500) {
		query := "INSERT INTO id_generator (biz_tag, max_id) VALUES "
		for _, tag := range chunk {
			query += "('" + tag + "', 0),"
		}
		_, err := tx.Exec(query[:len(query)-1])
		expect.NoError(tb, err)
	}
	expect.NoError(tb, tx.Commit())
	return tags
}

// away returns the database behind a network that adds 5 ms to each round trip.
func away(tb testing.TB, db *testdb.DB) *testdb.DB {
	network := testdb.Proxy(tb, db.Addr)
	network.Latency(5 * time.Millisecond)
	return db.Via(tb, network.Addr)
}
