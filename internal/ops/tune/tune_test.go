package tune_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/tune"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestOneBusyProcessAndTwentyShortOnesGetOppositeAdvice(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		ctx := t.Context()
		expect.NoError(t, migrations.Up(ctx, db.DB))
		start := func() *allocator.Allocator {
			a, err := allocator.Open(ctx, db.Driver, db.DSN, allocator.Config{Timeout: time.Minute})
			expect.NoError(t, err)
			t.Cleanup(func() { _ = a.Close() })
			return a
		}
		busy := start()
		s := busy.Store()
		for _, tag := range []string{"busy", "closed", "killed"} {
			expect.NoError(t, busy.CreateTag(ctx, allocator.Tag{Name: tag, Step: 1000, MaxStep: 1000}))
		}
		for range 19_500 {
			_, err := busy.Next(ctx, "busy")
			expect.NoError(t, err)
		}
		// Each job ends after the next has begun, and the last is still running.
		var previous *allocator.Allocator
		for range 20 {
			job := start()
			expect.NoError(t, job.Fill(ctx, "closed", make([]int64, 5)))
			if previous != nil {
				expect.NoError(t, previous.Close())
			}
			previous = job
			// To the row, a process that never closes is one that was killed.
			expect.NoError(t, start().Fill(ctx, "killed", make([]int64, 5)))
		}

		rows, _, err := s.Reader().Page(ctx, counter.Query{})
		expect.NoError(t, err)
		expect.Equal(t, "rows", len(rows), 3)
		view := expect.Value(s.History.Poll(ctx))
		for _, row := range rows {
			a := tune.Advise(row, view.Now)
			want := map[string]int64{"busy": 2000, "closed": 20, "killed": 100}[row.Tag]
			if row.MaxID != 20_000 || a.Recommended != want || (a.LostShare > 0.9) != (row.Tag != "busy") {
				t.Errorf("at max_id %d: got %+v; want a step of %d", row.MaxID, a, want)
			}
			if a.Forecast != nil || !strings.Contains(a.Reason, "too little history") {
				t.Errorf("a forecast from a few seconds: %+v", a)
			}
		}

		expect.NoError(t, busy.SetTag(ctx, "killed", allocator.TagChange{Step: new(int64(300))}))
		if changed, err := tune.Apply(ctx, s, rows, view.Now); changed != 2 || err != nil {
			t.Fatalf("changed %d tags (%v); want all but the one that was set meanwhile", changed, err)
		}
		for tag, step := range map[string]int64{"busy": 2000, "closed": 20, "killed": 300} {
			row, view, err := s.Get(ctx, tag)
			expect.NoError(t, err)
			if again := tune.Advise(row, view.Now); row.Step != step || tag != "killed" && again.Recommended != step {
				t.Errorf("after applying: %+v; want it settled at %d", again, step)
			}
		}
		expect.NoError(t, busy.Fill(ctx, "busy", make([]int64, 600)))
		if got := db.Int(t, "SELECT max_id FROM id_generator WHERE biz_tag = 'busy'"); got != 22_000 {
			t.Errorf("the running process went on to %d; want one segment of the new step", got)
		}
	}, testdb.MariaDB, testdb.Postgres, testdb.SQLite)
}

const now = 1_800_000_000_000

// steady is a day of one process that issues rate IDs a second in equal segments.
func steady(rate, segment float64, s counter.Settings) counter.Row {
	ids := rate * 86400
	return counter.Row{Tag: "t", Settings: s, Usage: counter.Usage{At: now, Seconds: 86400, Reservations: ids / segment, Reserved: ids, Issued: ids, Starts: 1}}
}

func TestAForecastFollowsFromTheRate(t *testing.T) {
	pinned := tune.Advise(steady(100, 1000, counter.Settings{Step: 1000, MaxStep: 1000, Limit: 864_000_000}), now)
	want := tune.Forecast{Rate: 100, Burn: 100, Segment: 10, Outage: 1, LimitAt: time.UnixMilli(now).UTC().AddDate(0, 0, 100)}
	if *pinned.Forecast != want || pinned.Recommended != 50_000 || pinned.Lost != 0 {
		t.Errorf("with a pinned step: %+v, %+v", pinned, pinned.Forecast)
	}
	grown := tune.Advise(steady(100, 66_000, counter.Settings{Step: 1000}), now)
	if f := grown.Forecast; f.Outage != 660 || !f.LimitAt.IsZero() || grown.Recommended != 50_000 {
		t.Errorf("with segments that grow: %+v, %+v", grown, f)
	}
	if quiet := tune.Advise(steady(0.1, 1000, counter.Settings{Step: 1000}), now); quiet.Recommended != 1000 || quiet.Forecast.Outage != 1000 {
		t.Errorf("a quiet tag: %+v, %+v", quiet, quiet.Forecast)
	}
}

func TestNoAdviceIsGivenWithoutEvidence(t *testing.T) {
	step := counter.Settings{Step: 1000}
	ordered, remote := steady(100, 3, step), steady(100, 1000, step)
	ordered.Starts, remote.Starts, remote.Issued = 0, 0, 0
	for reason, row := range map[string]counter.Row{
		"too little history": {Settings: step}, "plays no part": ordered, "do not report": remote, "damaged": steady(100, 1000, counter.Settings{}),
	} {
		if a := tune.Advise(row, now); a.Recommended != row.Step || a.Lost != 0 || !strings.Contains(a.Reason, reason) {
			t.Errorf("got %+v; want %q", a, reason)
		}
	}
	if a := tune.Advise(steady(100, 1000, step), now+30*86_400_000); a.Forecast != nil {
		t.Errorf("a tag that has been idle for a month: %+v", a.Forecast)
	}
}

func TestAdviceIsAlwaysValidAndSettlesAtOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := func(name string, most int64) float64 { return float64(rapid.Int64Range(0, most).Draw(t, name)) }
		row := counter.Row{MaxID: rapid.Int64Min(0).Draw(t, "max_id"), Usage: counter.Usage{
			At: now, Seconds: count("seconds", 86400), Reservations: count("reservations", 1e6),
			Reserved: count("reserved", 1e15), Issued: count("issued", 1e15), Starts: count("starts", 1e4), Closes: count("closes", 1e4),
		}}
		row.Step = rapid.Int64Range(1, math.MaxInt32).Draw(t, "step")
		row.MaxStep = row.Step * rapid.Int64Range(0, 100).Draw(t, "cap")
		a := tune.Advise(row, now)
		row.Step, row.MaxStep = a.Recommended, a.RecommendedMaxStep
		if _, err := json.Marshal(a); err != nil || row.Step < 1 || row.Step > math.MaxInt32 || row.MaxStep != 0 && row.MaxStep < row.Step {
			t.Fatalf("%+v gives %+v (%v)", a, row.Settings, err)
		}
		if again := tune.Advise(row, now); again.Recommended != row.Step {
			t.Fatalf("%+v, and then %+v", a, again)
		}
	})
}
