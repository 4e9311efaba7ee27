package diagnosis_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/testdb"
)

func noBuffer(string) dualbuffer.Stats { return dualbuffer.Stats{} }

// randomRow returns the values of a row that is often close to having a finding.
func randomRow(random *rand.Rand, name string) string {
	oneOf := func(values ...int64) int64 { return values[random.IntN(len(values))] }
	rarely := func(value, usual int64) int64 {
		if random.IntN(12) == 0 {
			return value
		}
		return usual
	}
	s := counter.Settings{Step: rarely(0, 10), Limit: oneOf(0, 5000, 2e6, 3e7, math.MaxInt32, 1<<53-1), MaxRate: rarely(oneOf(-1, 100, 1e6, 1e15), 0)}
	share := func() int64 { return int64(float64(s.Highest()) * 0.999 * random.Float64()) }
	maxID := rarely(oneOf(-1, s.Highest()), oneOf(0, 0, share()))
	bucket := budget.Bucket{Left: s.Budget().Burst, At: oneOf(0, now-3000, now-3000, now-1e9)}
	reserved := rarely(share()/oneOf(10, 1000), 0)
	if random.IntN(8) == 0 { // a busy tag, whose bucket holds a few seconds of its rate
		bucket.Left, reserved = oneOf(-1, 0, 6, 8)*s.Budget().Rate, 600*s.Budget().Rate
	}
	return fmt.Sprintf("('%s', %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, 9, %d)", name, maxID, s.Step, s.Limit, s.MaxRate,
		rarely(share(), 0), rarely(share(), 0), rarely(share(), 0), rarely(1, 0), bucket.Left, bucket.At, rarely(share(), s.Budget().Burst), s.Budget().Rate,
		oneOf(0, now), now-oneOf(0, 1e8), oneOf(3600, 86400), reserved)
}

// The database screens rows with SQL of its own, which must hide no finding.
func TestAScanFindsWhatDiagnosingEveryRowFinds(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		store, random := open(t, db, db).Store(), rand.New(rand.NewPCG(1, 2))
		var values []string
		for i := range 500 {
			values = append(values, randomRow(random, fmt.Sprint("tag-", i)))
		}
		db.MustExec(t, `INSERT INTO id_generator (biz_tag, max_id, step, id_limit, max_rate, paid_id, jumped_to, advanced_past, retired_ms, budget_left, budget_ms,
			budget_burst, budget_rate, failover_ms, usage_ms, usage_seconds, usage_reservations, usage_reserved) VALUES `+strings.Join(values, ", "))
		rows, _, err := store.Reader().Page(t.Context(), counter.Query{})
		expect.NoError(t, err)

		restored := history.View{Now: now, Failovers: []history.Failover{{LostInterval: budget.LostInterval{From: now - 1e7, To: now - 1e5}}}}
		inRegion := history.View{Now: now, Record: history.Record{Region: history.Region{Number: 3, Workers: 1}}}
		seen := map[diagnosis.Code]int64{}
		for _, view := range []history.View{{Now: now}, restored, inRegion} {
			rules := diagnosis.Rules{Dialect: store.Dialect, View: view}
			var all []diagnosis.Tag
			want := map[diagnosis.Code]int64{}
			for _, row := range rows {
				all = append(all, rules.OfTag(row, dualbuffer.Stats{}))
				for _, f := range all[len(all)-1].Findings {
					want[f.Code]++
				}
			}
			slices.SortFunc(all, diagnosis.WorstFirst)
			got := expect.Value(rules.ScanInStrides(t.Context(), store.Runner, 5, 50, noBuffer))
			expect.Equal(t, "tags", got.Tags, 500)
			expect.Equal(t, "findings", fmt.Sprint(got.ByCode), fmt.Sprint(want))
			expect.Equal(t, "the worst", names(got.Attention), names(all[:5]))
			maps.Copy(seen, want)
		}
		for _, code := range diagnosis.TagCodes() {
			possible := code != diagnosis.Failing && (code != diagnosis.FailoverWouldStop || db.Kind != testdb.SQLite)
			if possible && seen[code] == 0 {
				t.Errorf("no row has the finding %s, so the screen is not tested for it", code)
			}
		}
	})
}

func TestAScanKeepsTheFullestTagsAcrossStrides(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	store := open(t, db, db).Store()
	for i, percent := range []int{10, 0, 30, 20, 5, 31, 0, 25} {
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, id_limit) VALUES (?, ?, 1000000000)", fmt.Sprint("t", i), percent*10_000_000)
	}
	rules := diagnosis.Rules{Dialect: store.Dialect, View: store.History.Last()}
	got := expect.Value(rules.ScanInStrides(t.Context(), store.Runner, 3, 2, noBuffer))
	expect.Equal(t, "the fullest", names(got.Fullest), "t5 t2 t7")
	expect.Equal(t, "tags", got.Tags, 8)
}
