package numbering

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

func define(t *testing.T, s Settings) Definition {
	t.Helper()
	d, err := Define(s)
	expect.NoError(t, err)
	return d
}

func TestFormatsWriteTheirFields(t *testing.T) {
	for _, c := range []struct {
		Settings
		want  string
		reset Period
	}{
		{Settings{Format: "ORD-{date}-{n:6}"}, "ORD-20270102-000123", Day},
		{Settings{Format: "\ufeff {YY}{MM}{ n : 3 }\r\n"}, "2701123", Month},
		{Settings{Format: "单 {dd}.{mm}.{yyyy}%s{n:11}"}, "单 02.01.2027%s00000000123", Day},
		{Settings{Format: "{n}"}, "123", Never},
		{Settings{Format: "{mm}{dd}-{n}", Reset: " Never\n"}, "0102-123", Never},
		{Settings{Format: "{fy}-{fy_end:2}/{n}", YearStarts: time.April}, "2026-27/123", Year},
		{Settings{Format: "{fy:2}-{fy_end}/{n}", YearStarts: time.February}, "26-2027/123", Year},
		{Settings{Format: "{fy}-{fy_end}/{n}"}, "2027-2027/123", Year},
		{Settings{Format: "{date}/{n}", YearStarts: time.April, Reset: Year}, "20270102/123", Year},
		{Settings{Format: "{region}-{scope}-{n:4}"}, "7-{n}-0123", Never},
		{Settings{Format: "{region:2}{yy}{n:4}"}, "07270123", Year},
		{Settings{Format: "A 4111-1111-1111 {n}{luhn}!"}, "A 4111-1111-1111 1236!", Never},
	} {
		d := define(t, c.Settings)
		if got := d.Text(Values{N: 123, Date: 20270102, Scope: "{n}", Region: 7}); got != c.want || d.Reset != c.reset {
			t.Errorf("%q wrote %q and resets each %s, want %q and %s", c.Format, got, d.Reset, c.want, c.reset)
		}
	}
}

func TestLuhnGivesTheCheckDigitsOfWellKnownNumbers(t *testing.T) {
	d := define(t, Settings{Format: "{n}{luhn}"})
	for n, want := range map[int64]string{7992739871: "79927398713", 411111111111111: "4111111111111111", 37828224631000: "378282246310005", 19: "190"} {
		if got := d.Text(Values{N: n}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSettingsThatCouldRepeatAreRefused(t *testing.T) {
	for s, words := range map[Settings]string{
		{Format: "ORD-{n:6}", Reset: Year}:              "no year",
		{Format: "{mm}{dd}{n:6}"}:                       "no year",
		{Format: "{yyyy}{dd}{n:6}"}:                     "no month",
		{Format: "{yyyy}{mm}{n:6}", Reset: Day}:         "no day",
		{Format: "{yyyy}{n:6}", YearStarts: time.April}: "add {fy}",
		{Format: "{scope}{n:6}"}:                        "separator",
		{Format: "{n}0{yyyy}{region}"}:                  "separator",
		{Format: "{scope}-{n}-{scope}"}:                 "twice",
		{Format: "{date}{n:2}{n:2}"}:                    "twice",
		{Format: "{luhn}{n}"}:                           "last field",
		{Format: "{yyyy}{m}{d}{n:6}"}:                   "no field {m}",
		{Format: "{date}{n:0}"}:                         "needs a width",
		{Format: "{date}{n:19}"}:                        "needs a width",
		{Format: "{date}"}:                              "no number",
		{Format: "{date}{n:6"}:                          "brace",
		{Format: "date}{n:6}"}:                          "brace",
		{Format: "{date}\n{n:6}"}:                       "invisible",
		{Format: "\xff{date}{n:6}"}:                     "UTF-8",
		{Format: strings.Repeat("{date}", 1<<20)}:       "longer than",
		{Format: "{n}", Reset: "week"}:                  "day, month, year or never",
		{Format: "{n}", YearStarts: 13}:                 "1 to 12",
		{Format: "{n}", Zone: "local"}:                  "differ between machines",
		{Format: "{n}", Zone: "Mars/Olympus"}:           "unknown time zone",
	} {
		if _, err := Define(s); !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.40q: got %v, want an error with %q", s.Format, err, words)
		}
	}
}

func TestPeriodsFollowTheZoneAndTheFiscalYear(t *testing.T) {
	midnight := time.Date(2027, 3, 31, 18, 30, 0, 0, time.UTC) // 1 April in India
	for reset, want := range map[Period][2]string{
		Day: {"2027-03-31", "2027-04-01"}, Month: {"2027-03", "2027-04"}, Year: {"2026", "2027"}, Never: {"all", "all"},
	} {
		d := define(t, Settings{Format: "{date}-{n}", Zone: "asia/kolkata", Reset: reset, YearStarts: time.April})
		before, after := d.DateAt(midnight.Add(-1)), d.DateAt(midnight)
		if got := [2]string{d.PeriodName(before), d.PeriodName(after)}; got != want {
			t.Errorf("%s: got %v, want %v", reset, got, want)
		}
		_, end := d.Bounds(before)
		start, _ := d.Bounds(after)
		if reset != Never && (!end.Equal(midnight) || !start.Equal(midnight)) {
			t.Errorf("one %s ends at %v, and the next starts at %v", reset, end, start)
		}
	}
}

func TestZonesAreNamedInAnyUsualCase(t *testing.T) {
	for _, name := range []string{"america/new_york\n", "AMERICA/NEW_YORK"} {
		if zone := define(t, Settings{Format: "{n}", Zone: name}).Zone; !strings.EqualFold(zone.String(), "America/New_York") {
			t.Errorf("%q is %v", name, zone)
		}
	}
}

// Random formats are given values such as 1, 11 and 111, which are the likeliest to run together.
func TestNoAcceptedFormatWritesOneTextForTwoNumbers(t *testing.T) {
	pieces := strings.Fields("{date} {yyyy} {yy} {mm} {dd} {fy} {fy:2} {fy_end} {fy_end:2} {scope} {scope} {region} {region:2} - - 1")
	random := rand.New(rand.NewPCG(1, 2))
	accepted := 0
	for range 1000 {
		parts := []string{"{n}"}
		for range random.IntN(5) {
			parts = append(parts, pieces[random.IntN(len(pieces))])
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		d, err := Define(Settings{
			Format:     strings.Join(parts, "") + []string{"", "{luhn}"}[random.IntN(2)],
			Reset:      []Period{"", "", Day, Month, Year, Never}[random.IntN(6)],
			YearStarts: []time.Month{time.January, time.April}[random.IntN(2)],
		})
		if err != nil {
			continue
		}
		accepted++
		seen := map[string]Values{}
		for range 400 {
			v := Values{
				N:    []int64{1, 11, 111}[random.IntN(3)],
				Date: []Date{19990101, 20000101, 20110101, 20110111, 20111101, 20120101, 20981101, 20991101, 21110101}[random.IntN(9)],
			}
			if d.HasScope() {
				v.Scope = []string{"1", "11", "1-", "-1", "1-1"}[random.IntN(5)]
			}
			if d.HasRegion() {
				v.Region = []int{1, 11}[random.IntN(2)]
			}
			if d.CheckDate(v.Date) != nil {
				continue
			}
			d.Digits = random.IntN(4)
			text := d.Text(v)
			v.Date = d.PeriodOf(v.Date)
			if other, ok := seen[text]; ok && other != v {
				t.Fatalf("%v writes %q for both %+v and %+v", d.Settings(), text, v, other)
			}
			seen[text] = v
		}
	}
	if accepted < 300 {
		t.Errorf("only %d formats were accepted", accepted)
	}
}

func FuzzTheStoredFormWritesTheSameText(f *testing.F) {
	f.Add("ORD-{date}-{n:6}", uint8(0))
	f.Add("{FY:2}{mm}{n}-{scope}{luhn}", uint8(4))
	f.Fuzz(func(t *testing.T, format string, yearStarts uint8) {
		d, err := Define(Settings{Format: format, YearStarts: time.Month(yearStarts)})
		if err != nil {
			if !errors.Is(err, allot.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		v := Values{N: 7, Date: 20270102, Scope: "north"}
		if stored := define(t, d.Settings()); !d.Continues(stored) || stored.Text(v) != d.Text(v) {
			t.Fatalf("%q is stored as %v", format, stored.Settings())
		}
	})
}
