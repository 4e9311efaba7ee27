package serial

import (
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
)

func at(text string) int64 { return must(time.Parse(time.RFC3339, text)).UnixMilli() }

// step takes n numbers of six digits as a process with no memory would.
func step(c calendar, r row, now, since, n int64) (_ row, first int64, err error) {
	r, doubt := c.current(r, counter.Arrival{View: counter.View{Now: now}, Since: since}, position{}, 6)
	if doubt {
		r.Number = c.jump(r, now)
	}
	first = r.Number + 1
	r, _, err = r.take(n, n, 6)
	return r, first, err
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
		r, _, _ := step(cal, row{}, at(c.from), 0, 1)
		if r, _, _ = step(cal, r, at(c.to), 0, 1); r.position != (position{c.date, c.number}) {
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
	cal, noon := calendar{time.UTC, Day}, at("2027-01-02T12:00:00Z")
	for name, c := range map[string]struct {
		stored     position
		since, now int64
		want       int64
	}{
		"numbers were lost":            {position{20270102, 7}, noon, noon, 700_001},
		"the day's start was lost":     {position{20270101, 7}, noon, noon, 700_001},
		"the series was lost":          {position{}, noon, noon, 700_001},
		"above the line":               {position{20270102, 800_000}, noon, noon, 820_001},
		"the old clock was ahead":      {position{20270101, 7}, at("2027-01-01T23:59:30Z"), at("2027-01-02T00:00:00Z"), 500_001},
		"the failover was a day ago":   {position{20270101, 7}, at("2027-01-01T12:00:00Z"), noon, 1},
		"the row is ahead of the time": {position{20270103, 7}, noon, noon, 500_001},
	} {
		r, first, _ := step(cal, row{position: c.stored}, c.now, c.since, 1)
		if _, second, _ := step(cal, r, c.now, c.since, 1); first != c.want || second != first+1 {
			t.Errorf("%s: got %d and %d, want %d", name, first, second, c.want)
		}
	}
}

func TestAFailoverToAnyOlderRowRepeatsNothingWhileHalfTheNumbersAreFree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cal := calendar{must(loadZone("America/New_York")), rapid.SampledFrom([]Period{Day, Month, Year}).Draw(t, "reset")}
		now, since := at("2026-12-30T00:00:00Z"), int64(0)
		r, history, issued := row{}, []row{{}}, map[date]int64{}
		steps := rapid.SliceOfN(rapid.Int64Range(-30_000, 20*3600_000), 2, 20).Draw(t, "steps")
		failAt := rapid.IntRange(1, len(steps)-1).Draw(t, "failAt")
		for i, d := range steps {
			if now += d; i == failAt {
				r, since = rapid.SampledFrom(history).Draw(t, "replica"), now
			} else if d < 0 {
				now -= d // only the new server's clock is behind
			}
			next, first, err := step(cal, r, now, since, rapid.Int64Range(1, 25_000).Draw(t, "n"))
			if err != nil {
				continue
			}
			if r = next; first <= issued[cal.period(r.Date)] {
				t.Fatalf("%d of %d came after %d", first, r.Date, issued[cal.period(r.Date)])
			}
			history, issued[cal.period(r.Date)] = append(history, r), r.Number
		}
	})
}
