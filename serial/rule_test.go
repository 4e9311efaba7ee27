package serial

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/expect"
)

func at(text string) int64 { return expect.Value(time.Parse(time.RFC3339, text)).UnixMilli() }

func sixDigits(zone string, reset Period) numbering.Definition {
	return expect.Value(numbering.Define(numbering.Settings{Format: "{date}-{n:6}", Zone: zone, Reset: reset}))
}

// takeFrom takes n numbers as a process that has just started would. A zero row is a missing one.
func takeFrom(d numbering.Definition, r row, v history.View, n int64) (_ row, first int64, err error) {
	if r == (row{}) {
		r = newRow(definition{}, d.Digits, v)
	}
	c := rule{d.Calendar}
	r = c.onDate(r, c.DateAt(time.UnixMilli(v.Now)))
	r = c.refill(c.applyFailovers(r, v), v.Now, d.Digits)
	first = r.Number + 1
	r, _, err = c.take(r, v.Now, n, n)
	return r, first, err
}

func viewAt(now int64, losses ...budget.LostInterval) history.View {
	v := history.View{Now: now}
	for _, l := range losses {
		v.Failovers, v.LastFailover = append(v.Failovers, history.Failover{LostInterval: l}), l.To
	}
	return v
}

func TestAPeriodStartsAtItsZonesMidnight(t *testing.T) {
	for _, c := range []struct {
		zone     string
		reset    Period
		from, to string
		date     numbering.Date
		number   int64
	}{
		{"Asia/Shanghai", Day, "2027-01-02T15:59:59Z", "2027-01-02T16:00:00Z", 20270103, 1},
		{"Asia/Shanghai", Day, "2027-01-02T23:59:59Z", "2027-01-03T00:00:00Z", 20270103, 2},
		{"UTC", Month, "2027-01-01T00:00:00Z", "2027-01-31T23:59:59Z", 20270131, 2},
		{"UTC", Month, "2027-01-31T23:59:59Z", "2027-02-01T00:00:00Z", 20270201, 1},
		{"UTC", Month, "2027-01-01T00:00:00Z", "2028-01-01T00:00:00Z", 20280101, 1},
		{"UTC", Year, "2027-01-01T00:00:00Z", "2027-12-31T23:59:59Z", 20271231, 2},
		{"UTC", Year, "2027-12-31T23:59:59Z", "2028-01-01T00:00:00Z", 20280101, 1},
		{"UTC", Never, "2027-12-31T23:59:59Z", "2028-01-01T00:00:00Z", 20280101, 2},
		// Days of 25 and 23 hours, one with no midnight, and one whose date went back.
		{"America/New_York", Day, "2026-11-01T04:00:00Z", "2026-11-02T04:59:59Z", 20261101, 2},
		{"America/New_York", Day, "2027-03-14T05:00:00Z", "2027-03-15T04:00:00Z", 20270315, 1},
		{"America/Sao_Paulo", Day, "2018-11-04T02:59:59Z", "2018-11-04T03:00:00Z", 20181104, 1},
		{"America/St_Johns", Day, "2006-10-29T02:30:30Z", "2006-10-29T02:32:00Z", 20061029, 2},
	} {
		series := sixDigits(c.zone, c.reset)
		r, _, _ := takeFrom(series, row{}, viewAt(at(c.from)), 1)
		if r, _, _ = takeFrom(series, r, viewAt(at(c.to)), 1); r.position != (position{c.date, c.number}) {
			t.Errorf("%+v gave %+v", c, r.position)
		}
	}
}

func TestAJumpIsScaledToTheDigitsAndHappensOnce(t *testing.T) {
	const minute, hour = 60_000, 3_600_000
	series, noon := sixDigits("UTC", Day), at("2027-01-02T12:00:00Z")
	stored := func(on numbering.Date, number int64) row {
		return row{position: position{on, number}, Digits: 6, Bucket: budget.Full()}
	}
	lastMinute := budget.LostInterval{From: noon - minute, To: noon}
	for name, c := range map[string]struct {
		stored row
		loss   budget.LostInterval
		want   int64
	}{
		"a minute was lost":          {stored(20270102, 7), lastMinute, 100_778},
		"the day's start was lost":   {stored(20270101, 7), lastMinute, 100_771},
		"the series was lost":        {row{}, lastMinute, 100_771},
		"a week was lost":            {stored(20261226, 7), budget.LostInterval{From: noon - 7*24*hour, To: noon}, 575_311},
		"near the ceiling":           {stored(20270102, 740_000), lastMinute, 750_001},
		"a row of schema 5":          {row{position: position{20270101, 7}, Digits: 6}, lastMinute, 750_001},
		"the failover was yesterday": {stored(20270101, 7), budget.LostInterval{From: noon - 14*hour, To: noon - 13*hour}, 1},
	} {
		v := viewAt(noon+1000, c.loss)
		r, first, err := takeFrom(series, c.stored, v, 1)
		if _, second, _ := takeFrom(series, r, v, 1); err != nil || first != c.want || second != first+1 {
			t.Errorf("%s: got %d and %d (%v), want %d", name, first, second, err, c.want)
		}
	}
}

// In Amman, 29 October 2021 began at 21:00 UTC. An hour later the clocks went back to
// midnight, so the day's first hour came twice.
func TestAFailoverInAnHourThatComesTwiceJumps(t *testing.T) {
	series, failover := sixDigits("Asia/Amman", Day), at("2021-10-28T21:30:00Z")
	_, first, err := takeFrom(series, row{}, viewAt(failover+1000, budget.LostInterval{From: failover - 60_000, To: failover}), 1)
	expect.NoError(t, err)
	expect.Equal(t, "the first number", first, 100_771)
}

func TestEachKindOfSeriesJumpsByItsOwnBudget(t *testing.T) {
	noon := at("2027-04-01T12:00:00Z")
	for _, c := range []struct {
		format          string
		minute, dayLong string // what follows number 7 after such a loss
	}{
		{"{fy}/{n:6}", "2027/100078", "2027/143211"}, // the day's loss reaches into the year before
		{"{fy}/{n}", "2027/170008", "2027/43310001"},
		{"{n}", "170008", "86510008"},
		{"{n:6}", "010078", "096418"},
		{"{date}-{n:9}{luhn}", "20270401-1008101881", "20270401-6001125415"},
	} {
		d := expect.Value(numbering.Define(numbering.Settings{Format: c.format, YearStarts: time.April}))
		for lost, want := range map[int64]string{60_000: c.minute, 86_400_000: c.dayLong} {
			r, _, _ := takeFrom(d, row{}, viewAt(noon-lost-3_600_000), 7)
			r, first, err := takeFrom(d, r, viewAt(noon+1000, budget.LostInterval{From: noon - lost, To: noon}), 1)
			if got := d.Text(numbering.Values{N: first, Date: r.Date}); got != want || err != nil {
				t.Errorf("%s after losing %d ms: got %s (%v), want %s", c.format, lost, got, err, want)
			}
		}
	}
}

func TestASeriesWaitsRatherThanPassWhatAFailoverWouldSkip(t *testing.T) {
	series, v := sixDigits("UTC", Day), viewAt(at("2027-01-02T00:00:00Z"))
	_, _, err := takeFrom(series, row{}, v, 100_001)
	expect.Error(t, err, allot.ErrInvalid, "at most 100000 numbers at once")
	r, _, _ := takeFrom(series, row{}, v, 100_000)
	_, _, err = takeFrom(series, r, v, 1)
	expect.Error(t, err, allot.ErrOverBudget, "{n:7}")
	v.Now += 100
	if _, first, err := takeFrom(series, r, v, 1); err != nil || first != 100_001 {
		t.Errorf("a tenth of a second later, got %d, %v", first, err)
	}

	// The ceiling is at 750,000 at noon, and at 760,000 after another 28.8 minutes.
	r, v = row{position: position{20270102, 750_000}, Digits: 6, Bucket: budget.Full()}, viewAt(at("2027-01-02T12:00:00Z"))
	_, _, err = takeFrom(series, r, v, 10_000)
	expect.Error(t, err, allot.ErrOverBudget, "has more in 28m48s")
}

// A greedy caller takes serials while the database fails over again and again, each time to
// any version that the primary descends from.
func TestNoChainOfFailoversRepeatsASerial(t *testing.T) {
	type version struct {
		row       row
		heartbeat int64
		losses    []budget.LostInterval
	}
	rapid.Check(t, func(t *rapid.T) {
		settings := rapid.SampledFrom([]numbering.Settings{
			{Format: "{date}-{n}"},
			{Format: "{yyyy}{mm}-{n}{luhn}"},
			{Format: "{yy}-{n}"},
			{Format: "{fy}-{fy_end:2}/{n}", YearStarts: time.April},
			{Format: "{date}-{n}", Reset: Year, YearStarts: time.April},
			{Format: "{date}-{n}", Reset: Never},
			{Format: "T{n}"},
		}).Draw(t, "kind")
		settings.Zone, settings.Format = "America/New_York", numbering.WithDigits(settings.Format, rapid.SampledFrom([]int{0, 4, 6}).Draw(t, "digits"))
		series := expect.Value(numbering.Define(settings))
		// Three hours before a new year, so that most histories cross into it.
		now := time.Date(2027, series.YearStarts, 1, -3, 0, 0, 0, series.Zone).UnixMilli()
		lineage, issued := []version{{heartbeat: now}}, map[numbering.Date]int64{}
		for range 60 {
			now += rapid.SampledFrom([]int64{1, 1000, 60_000, 1_200_000}).Draw(t, "ms")
			db := lineage[len(lineage)-1]
			switch rapid.IntRange(0, 5).Draw(t, "what") {
			case 0:
				lineage = lineage[:rapid.IntRange(1, len(lineage)).Draw(t, "copy")]
				db = lineage[len(lineage)-1]
				db.heartbeat, db.losses = now, append(slices.Clip(db.losses), budget.LostInterval{From: db.heartbeat, To: now})
			case 1:
				db.heartbeat = now
			default:
				for n := int64(1 << 17); n > 0; n /= 2 { // as many as it can get
					next, first, err := takeFrom(series, db.row, viewAt(now, db.losses...), n)
					if err != nil && !isRefusal(err) || err == nil && first <= issued[series.PeriodOf(next.Date)] {
						t.Fatalf("%d of %d came after %d: %v", first, next.Date, issued[series.PeriodOf(next.Date)], err)
					}
					if err == nil {
						db.row, issued[series.PeriodOf(next.Date)] = next, next.Number
					}
				}
			}
			lineage = append(slices.Clip(lineage), db)
		}
	})
}
