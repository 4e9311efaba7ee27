package counter

import (
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
)

const (
	second    = 1000
	minute    = 60 * second
	hour      = 60 * minute
	startTime = 1_800_000_000_000
)

// A database is one version of the history and of id_generator.
type database struct {
	heartbeat int64
	failovers []history.Failover
	rows      map[string]Row
}

func (db database) view(now int64) history.View {
	v := history.View{Now: now, Failovers: db.failovers}
	if n := len(db.failovers); n > 0 {
		v.LastFailover = db.failovers[n-1].To
	}
	return v
}

// A flaw is one part of the rule that a simulation disables, to show that it is needed.
type flaw string

const (
	none           flaw = "the rule"
	noThrottle     flaw = "reservations are free"
	freeAdvance    flaw = "advances are free"
	noRefill       flaw = "the jump leaves out the lost interval"
	noPaidAhead    flaw = "the jump leaves out what was paid ahead"
	wholeBurst     flaw = "the jump is the whole burst"
	fullAfterJump  flaw = "the bucket is full after a jump"
	lostTagAtOne   flaw = "a lost tag starts at 1"
	onlyLastDay    flaw = "a lost tag applies only the last day's failovers"
	newSettings    flaw = "the jump goes by settings that were lowered after the loss"
	noMargin       flaw = "a payment cannot commit after a later heartbeat"
	doubleRefund   flaw = "a hand-back is refunded twice"
	fresherHistory flaw = "a fresher copy that missed a failover comes back"
)

// A simulation runs the real rule against a greedy caller. Every process restarts at a
// failover, so that only the rows can defend the IDs.
type simulation struct {
	rand *rand.Rand
	flaw flaw
	now  int64

	ancestry  []database   // the versions that the primary descends from, oldest first
	abandoned [][]database // the ancestries of earlier primaries
	held      map[string]allot.Segment
	issued    map[string][]allot.Segment
}

func pickOf[T any](w *simulation, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

func (w *simulation) db() database { return w.ancestry[len(w.ancestry)-1] }

func (w *simulation) commit(db database) { w.ancestry = append(slices.Clip(w.ancestry), db) }

func (w *simulation) failOver() {
	w.now++
	if w.flaw == fresherHistory && len(w.abandoned) > 0 && w.rand.IntN(2) == 0 {
		w.ancestry = pickOf(w, w.abandoned...)
	} else {
		w.abandoned = append(w.abandoned, w.ancestry)
		w.ancestry = w.ancestry[:pickOf(w, 1+w.rand.IntN(len(w.ancestry)), max(len(w.ancestry)-w.rand.IntN(4), 1))]
	}
	db := w.db()
	loss := budget.LostInterval{From: db.heartbeat, To: w.now}
	switch w.flaw {
	case noRefill:
		loss.From = loss.To
	case noMargin:
		loss.From += 2 * budget.MaxWriteDelay
	default:
	}
	db.heartbeat, db.failovers = w.now, append(slices.Clip(db.failovers), history.Failover{LostInterval: loss})
	w.commit(db)
	clear(w.held)
}

// row returns a tag's row with its jumps applied as of a time, after creating it if need be.
func (w *simulation) row(tag string, at int64) Row {
	db := w.db()
	v := db.view(at)
	r, exists := db.rows[tag]
	if !exists {
		if w.flaw == onlyLastDay {
			v.Failovers = slices.DeleteFunc(slices.Clone(v.Failovers), func(f history.Failover) bool { return f.To < at-24*hour })
		}
		r, _ = created(NewTag{Name: tag, Settings: Settings{Step: 10, MaxRate: 50}, NeverUsed: w.flaw == lostTagAtOne}, v)
		return r
	}
	due := len(v.FailoversAfter(r.Failover)) > 0
	switch {
	case due && w.flaw == noPaidAhead:
		r.PaidTo = r.MaxID
	case due && w.flaw == wholeBurst:
		r.Bucket.Left = math.MaxInt64
	case due && w.flaw == newSettings:
		r.Enforced = budget.Budget{}
	}
	r, _ = r.AfterJumps(v)
	if due && w.flaw == fullAfterJump {
		r = r.withTokens(r.Enforced.Burst)
	}
	return r
}

func (w *simulation) put(r Row) {
	db := w.db()
	db.rows = maps.Clone(db.rows)
	db.rows[r.Tag] = r
	w.commit(db)
}

// use issues some of a segment, and reports whether that repeats an ID.
func (w *simulation) use(tag string, seg allot.Segment) (repeats bool) {
	used := pickOf(w, seg.Len(), seg.Len(), w.rand.Int64N(seg.Len()+1))
	w.held[tag] = allot.Segment{First: seg.First + used, Last: seg.Last}
	if seg.Last = seg.First + used - 1; used == 0 {
		return false
	}
	repeats = slices.ContainsFunc(w.issued[tag], func(s allot.Segment) bool { return s.First <= seg.Last && seg.First <= s.Last })
	w.issued[tag] = append(w.issued[tag], seg)
	return repeats
}

// step does one random thing, and reports whether an ID was issued twice.
func (w *simulation) step() (repeats bool) {
	w.now += pickOf[int64](w, 0, 0, 7, second, 3*second, minute, 20*minute)
	tag := pickOf(w, "a", "a", "b")
	stored, exists := w.db().rows[tag]
	switch what := w.rand.IntN(100); {
	case what < 10:
		w.failOver()
	case what < 12:
		// Hours pass. A tag that is missing a day after it was lost is not covered.
		if n := len(w.db().failovers); n == 0 || w.now-w.db().failovers[n-1].To < 2*hour {
			w.now += 13 * hour
			db := w.db()
			db.heartbeat = w.now
			w.commit(db)
		}
	case what < 26:
		db := w.db()
		db.heartbeat = w.now
		w.commit(db)
	case what < 30 && exists: // a setting is lowered by hand, with no jump first
		stored.MaxRate = max(stored.MaxRate-w.rand.Int64N(20), 1)
		if stored.Enforced.Rate > stored.MaxRate {
			w.put(stored)
		}
	case what < 38 && exists && w.held[tag].Len() > 0 && w.held[tag].Last > 0:
		r := w.row(tag, w.now)
		back := r.handBack(w.now, w.held[tag], 0)
		if w.flaw == doubleRefund {
			back = back.withTokens(back.Available() + r.MaxID - back.MaxID)
		}
		delete(w.held, tag)
		w.put(back)
	case what < 44:
		r := w.row(tag, w.now)
		tokens := r.Available()
		if r = r.advance(r.MaxID + w.rand.Int64N(r.maxPaidAdvance()+1)); w.flaw == freeAdvance {
			r = r.withTokens(tokens)
		}
		w.put(r)
	case what < 58 && exists && stored.PaidTo > stored.MaxID && stored.Failover == w.db().view(w.now).LastFailover:
		// What the one-statement reservation does.
		size := stored.PaidTo - stored.MaxID
		stored.MaxID += size
		w.put(stored)
		return w.use(tag, stored.segment(size))
	default:
		// The clock may have been read a while before the write.
		at := max(w.now-pickOf[int64](w, 0, 0, budget.MaxWriteDelay), w.db().view(w.now).LastFailover, stored.Bucket.At)
		r := w.row(tag, at)
		if w.flaw == noThrottle {
			r = r.withTokens(r.Enforced.Burst)
		}
		tokens := max(r.Available(), 1)
		r, seg, err := r.reserve(at, Request{Want: pickOf(w, tokens, tokens, 1+w.rand.Int64N(tokens), 1), Exact: true})
		if err == nil {
			w.put(r)
			return w.use(tag, seg)
		}
	}
	return false
}

// repeats reports whether one history, chosen by a seed, issues an ID twice.
func repeats(f flaw, seed uint64) bool {
	w := &simulation{
		rand: rand.New(rand.NewPCG(seed, 0)), flaw: f, now: startTime, ancestry: []database{{heartbeat: startTime, rows: map[string]Row{}}},
		held: map[string]allot.Segment{}, issued: map[string][]allot.Segment{},
	}
	for range 100 {
		if w.step() {
			return true
		}
	}
	return false
}

func TestNoHistoryRepeatsAnID(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10_000) {
		if repeats(none, seed) {
			t.Fatalf("seed %d repeats an ID", seed)
		}
	}
}

func TestEveryPartOfTheRuleIsNeeded(t *testing.T) {
	t.Parallel()
	for _, f := range []flaw{
		noThrottle, freeAdvance, noRefill, noPaidAhead, wholeBurst, fullAfterJump,
		lostTagAtOne, onlyLastDay, newSettings, noMargin, doubleRefund, fresherHistory,
	} {
		seed := uint64(0)
		for ; seed < 10_000 && !repeats(f, seed); seed++ {
		}
		if seed == 10_000 {
			t.Errorf("no history repeats an ID when %s", f)
		}
	}
}

// rowAfterFailover returns a new tag's row after it has issued some IDs, idled, and lost some time.
func rowAfterFailover(t *testing.T, s Settings, issued, idle, lost int64) Row {
	t.Helper()
	s.Step = 1000
	r, err := created(NewTag{Name: "t", Settings: s}, history.View{Now: startTime})
	if err == nil && issued > 0 {
		r, _, err = r.reserve(startTime, Request{Want: issued, Exact: true})
	}
	loss := budget.LostInterval{From: startTime + idle, To: startTime + idle + lost}
	if err == nil {
		r, err = r.AfterJumps(database{failovers: []history.Failover{{LostInterval: loss}}}.view(loss.To))
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAJumpIsTheBurstAndTheLostIntervalAndNeverIdleTime(t *testing.T) {
	const week = 7 * 24 * hour
	for name, c := range map[string]struct {
		settings           Settings
		issued, idle, lost int64
		want               int64
	}{
		"no limit, a minute":     {Settings{}, 0, hour, minute, 10_700_000_000},
		"js, a day":              {Settings{Limit: 1<<53 - 1}, 0, hour, 24 * hour, 874_100_000_000},
		"int32, a minute":        {Settings{Limit: math.MaxInt32}, 0, hour, minute, 10_744_908},
		"int32, a day":           {Settings{Limit: math.MaxInt32}, 0, hour, 24 * hour, 19_983_288},
		"100 a second, a minute": {Settings{MaxRate: 100}, 0, hour, minute, 67_000},
		"100 a second, a day":    {Settings{MaxRate: 100}, 0, hour, 24 * hour, 8_701_000},
		"a week's idling":        {Settings{MaxRate: 1000}, 100_000, week, minute, 770_000},
		"an int32 at 50,000":     {Settings{Limit: math.MaxInt32, MaxRate: 50_000}, 0, 24 * hour, minute, 33_500_000},
	} {
		if got := rowAfterFailover(t, c.settings, c.issued, c.idle, c.lost).MaxID; got != c.want {
			t.Errorf("%s: the counter lands on %d, want %d", name, got, c.want)
		}
	}
}

func TestADayOldDumpLandsPastHalfADayOfTraffic(t *testing.T) {
	if r := rowAfterFailover(t, Settings{Limit: math.MaxInt32}, 0, hour, 12*hour); r.MaxID < 150*12*3600 {
		t.Errorf("the counter lands on %d", r.MaxID)
	}
}

func TestNoAdvanceStallsATagForLong(t *testing.T) {
	v := history.View{Now: startTime}
	r, _ := created(NewTag{Name: "t", Settings: Settings{Step: 1, Limit: 99_999_999}}, v)
	r.Limit = 0
	if r = r.refilled(startTime).advance(1e8); r.Available() <= 0 {
		t.Errorf("lifting the limit and advancing left %d tokens", r.Available())
	}
	r = r.refilled(startTime + hour)
	r = r.advance(r.MaxID + r.maxPaidAdvance())
	r.MaxRate = 100
	if r = r.refilled(startTime + hour); r.Available() != -debtSeconds*100 {
		t.Errorf("lowering the rate of a bucket in debt left %d tokens", r.Available())
	}
}

func TestALowBucketGoesToCallersWhoWait(t *testing.T) {
	r := rowAfterFailover(t, Settings{MaxRate: 1000}, 0, hour, minute)
	now := r.JumpedAt + 40 // 40 tokens
	r = r.refilled(now)
	if _, _, err := r.reserve(now, Request{Preload: true}); !errors.Is(err, allot.ErrOverBudget) {
		t.Errorf("a preload got %v", err)
	}
	if _, seg, err := r.reserve(now, Request{Need: 30}); err != nil || seg.Len() != 30 {
		t.Errorf("a caller who waits for 30 IDs got %+v, %v", seg, err)
	}
}

func TestAnyRowGivesARisingSegmentUnderItsLimitOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.OneOf(rapid.Int64Range(0, 5000), rapid.Int64Min(0), rapid.Int64Min(math.MaxInt64-5000))
		old := Row{Tag: "t", MaxID: count.Draw(t, "max_id"), Settings: Settings{
			Step: rapid.Int64Range(1, math.MaxInt32).Draw(t, "step"), MaxStep: count.Draw(t, "max_step"), Limit: count.Draw(t, "limit"), MaxRate: count.Draw(t, "max_rate"),
		}}
		var db database
		if rapid.Bool().Draw(t, "failover") {
			db.failovers = []history.Failover{{LostInterval: budget.LostInterval{From: 1, To: startTime}}}
		}
		r, err := old.AfterJumps(db.view(startTime + minute))
		if err != nil {
			return
		}
		r, seg, err := r.reserve(startTime+minute, Request{Want: count.Draw(t, "want"), Exact: rapid.Bool().Draw(t, "exact")})
		if err == nil && (seg.First <= old.MaxID || seg.Last < seg.First || seg.Last != r.MaxID || r.PaidTo < r.MaxID || r.PaidTo > r.Highest()) {
			t.Fatalf("%+v gave %+v and %+v", old, seg, r)
		}
	})
}

func TestUsageIsTheSameHoweverSeldomItIsBroughtUpToDate(t *testing.T) {
	var lazy, eager Usage
	for now := int64(startTime); now < startTime+72*hour; now += 10 * minute {
		event := Usage{Reservations: 1, Reserved: 600}
		lazy, eager = lazy.add(now, event), eager.AsOf(now).add(now, event)
	}
	lazy = lazy.AsOf(eager.At)
	if rate := lazy.Reserved / lazy.Seconds; math.Abs(lazy.Reserved/eager.Reserved-1) > 1e-9 || math.Abs(rate-1) > 0.01 {
		t.Errorf("got %+v and %+v, want 1 ID a second in both", lazy, eager)
	}
}
