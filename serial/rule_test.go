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
)

func at(text string) int64 { return must(time.Parse(time.RFC3339, text)).UnixMilli() }

// step takes n numbers of six digits as a process with no memory would.
func step(c calendar, r row, v history.View, n int64) (_ row, first int64, err error) {
	if r.Digits == 0 {
		r = newRow(definition{}, 6, v)
	}
	r = c.refilled(c.secure(c.onDate(r, c.dateAt(v.Now)), v), v.Now, 6)
	first = r.Number + 1
	r, _, err = c.take(r, v.Now, n, n)
	return r, first, err
}

func viewAt(now int64, losses ...budget.Loss) history.View {
	v := history.View{Now: now}
	for _, l := range losses {
		v.Failovers, v.LastFailover = append(v.Failovers, history.Failover{Loss: l}), l.To
	}
	return v
}

func TestAPeriodStartsAtItsZonesMidnight(t *testing.T) {
	for _, c := range []struct {
		zone     string
		reset    Period
		from, to string
		date     date
		number   int64
	}{
		{"Asia/Shanghai", Day, "2027-01-02T15:59:59Z", "2027-01-02T16:00:00Z", 20270103, 1},
		{"Asia/Shanghai", Day, "2027-01-02T23:59:59Z", "2027-01-03T00:00:00Z", 20270103, 2},
		{"UTC", Month, "2027-01-01T00:00:00Z", "2027-01-31T23:59:59Z", 20270131, 2},
		{"UTC", Month, "2027-01-31T23:59:59Z", "2027-02-01T00:00:00Z", 20270201, 1},
		{"UTC", Month, "2027-01-01T00:00:00Z", "2028-01-01T00:00:00Z", 20280101, 1},
		{"UTC", Year, "2027-01-01T00:00:00Z", "2027-12-31T23:59:59Z", 20271231, 2},
		{"UTC", Year, "2027-12-31T23:59:59Z", "2028-01-01T00:00:00Z", 20280101, 1},
		// Days of 25 and 23 hours, one with no midnight, and one whose date went back.
		{"America/New_York", Day, "2026-11-01T04:00:00Z", "2026-11-02T04:59:59Z", 20261101, 2},
		{"America/New_York", Day, "2027-03-14T05:00:00Z", "2027-03-15T04:00:00Z", 20270315, 1},
		{"America/Sao_Paulo", Day, "2018-11-04T02:59:59Z", "2018-11-04T03:00:00Z", 20181104, 1},
		{"America/St_Johns", Day, "2006-10-29T02:30:30Z", "2006-10-29T02:32:00Z", 20061029, 2},
	} {
		cal := calendar{must(loadZone(c.zone)), c.reset}
		r, _, _ := step(cal, row{}, viewAt(at(c.from)), 1)
		if r, _, _ = step(cal, r, viewAt(at(c.to)), 1); r.position != (position{c.date, c.number}) {
			t.Errorf("%+v gave %+v", c, r.position)
		}
	}
}

func TestZonesAreNamedInAnyUsualCaseAndNeverLocal(t *testing.T) {
	for _, name := range []string{"america/new_york\n", "AMERICA/NEW_YORK"} {
		if _, offset := time.Date(2027, 1, 1, 0, 0, 0, 0, must(loadZone(name))).Zone(); offset != -5*3600 {
			t.Errorf("%q has offset %d", name, offset)
		}
	}
	fails(t, errOf(loadZone("local")), allot.ErrInvalid, "differ between machines")
	fails(t, errOf(loadZone("+08:00")), allot.ErrInvalid, "IANA")
}

func TestAJumpIsScaledToTheDigitsAndHappensOnce(t *testing.T) {
	const minute, hour = 60_000, 3_600_000
	cal, noon := calendar{time.UTC, Day}, at("2027-01-02T12:00:00Z")
	stored := func(on date, number int64) row {
		return row{position: position{on, number}, Digits: 6, Bucket: budget.Full()}
	}
	lastMinute := budget.Loss{From: noon - minute, To: noon}
	for name, c := range map[string]struct {
		stored row
		loss   budget.Loss
		want   int64
	}{
		"a minute was lost":          {stored(20270102, 7), lastMinute, 100_778},
		"the day's start was lost":   {stored(20270101, 7), lastMinute, 100_771},
		"the series was lost":        {row{}, lastMinute, 100_771},
		"a week was lost":            {stored(20261226, 7), budget.Loss{From: noon - 7*24*hour, To: noon}, 575_311},
		"near the line":              {stored(20270102, 740_000), lastMinute, 750_001},
		"a row of schema 5":          {row{position: position{20270101, 7}, Digits: 6}, lastMinute, 750_001},
		"the failover was yesterday": {stored(20270101, 7), budget.Loss{From: noon - 14*hour, To: noon - 13*hour}, 1},
	} {
		v := viewAt(noon+1000, c.loss)
		r, first, err := step(cal, c.stored, v, 1)
		if _, second, _ := step(cal, r, v, 1); err != nil || first != c.want || second != first+1 {
			t.Errorf("%s: got %d and %d (%v), want %d", name, first, second, err, c.want)
		}
	}
}

func TestASeriesWaitsRatherThanPassWhatAFailoverWouldSkip(t *testing.T) {
	cal, v := calendar{time.UTC, Day}, viewAt(at("2027-01-02T00:00:00Z"))
	_, _, err := step(cal, row{}, v, 100_001)
	fails(t, err, allot.ErrInvalid, "at most 100000 numbers at once")
	r, _, _ := step(cal, row{}, v, 100_000)
	_, _, err = step(cal, r, v, 1)
	fails(t, err, allot.ErrOverBudget, "{n:7}")
	v.Now += 100
	if _, first, err := step(cal, r, v, 1); err != nil || first != 100_001 {
		t.Errorf("a tenth of a second later, got %d, %v", first, err)
	}
}

// A greedy caller draws while the database fails over again and again, each time to
// any version that the primary descends from.
func TestNoChainOfFailoversRepeatsASerial(t *testing.T) {
	type version struct {
		row       row
		heartbeat int64
		losses    []budget.Loss
	}
	rapid.Check(t, func(t *rapid.T) {
		cal := calendar{must(loadZone("America/New_York")), rapid.SampledFrom([]Period{Day, Month, Year}).Draw(t, "reset")}
		now := at("2026-12-31T00:00:00Z")
		line, issued := []version{{heartbeat: now}}, map[date]int64{}
		for range 60 {
			now += rapid.SampledFrom([]int64{1, 1000, 60_000, 1_200_000}).Draw(t, "ms")
			db := line[len(line)-1]
			switch rapid.IntRange(0, 5).Draw(t, "what") {
			case 0:
				line = line[:rapid.IntRange(1, len(line)).Draw(t, "copy")]
				db = line[len(line)-1]
				db.heartbeat, db.losses = now, append(slices.Clip(db.losses), budget.Loss{From: db.heartbeat, To: now})
			case 1:
				db.heartbeat = now
			default:
				for n := int64(1 << 17); n > 0; n /= 2 { // as many as it can get
					next, first, err := step(cal, db.row, viewAt(now, db.losses...), n)
					if err != nil && !refusal(err) || err == nil && first <= issued[cal.period(next.Date)] {
						t.Fatalf("%d of %d came after %d: %v", first, next.Date, issued[cal.period(next.Date)], err)
					}
					if err == nil {
						db.row, issued[cal.period(next.Date)] = next, next.Number
					}
				}
			}
			line = append(slices.Clip(line), db)
		}
	})
}
