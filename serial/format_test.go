package serial

import (
	"errors"
	"strings"
	"testing"

	"github.com/allot/allot"
)

func TestFormatsWriteTheirFields(t *testing.T) {
	for text, want := range map[string]string{
		"ORD-{date}-{n:6}":             "ORD-20270102-000123",
		"\ufeff {YY}{MM}{ n : 3 }\r\n": "2701123",
		"单 {dd}.{mm}.{yyyy}%s{n:11}":   "单 02.01.2027%s00000000123",
	} {
		if got := must(parseFormat(text)).write(20270102, 123); got != want {
			t.Errorf("%q wrote %q, want %q", text, got, want)
		}
	}
}

func TestAFormatThatCouldRepeatIsRefused(t *testing.T) {
	for text, words := range map[string]string{
		"ORD-{n:6}":                     "no year",
		"{mm}{dd}{n:6}":                 "no year",
		"{yyyy}{dd}{n:6}":               "no month",
		"{yyyy}{m}{d}{n:6}":             "no field {m}",
		"{date}{n}":                     "needs a width",
		"{date}{n:12}":                  "needs a width",
		"{date}{n:2}{n:2}":              "two numbers",
		"{date}":                        "no number",
		"{date}{n:6":                    "brace",
		"date}{n:6}":                    "brace",
		"{date}\n{n:6}":                 "invisible",
		"\xff{date}{n:6}":               "UTF-8",
		strings.Repeat("{date}", 1<<20): "longer than",
	} {
		fails(t, errOf(parseFormat(text)), allot.ErrInvalid, words)
	}
}

func FuzzFormat(f *testing.F) {
	f.Add("ORD-{date}-{n:6}", uint16(1), uint16(11), uint64(11), uint64(1))
	f.Add("{yy}{mm}{n:1}{dd}", uint16(400), uint16(40), uint64(3), uint64(3))
	f.Fuzz(func(t *testing.T, text string, day1, day2 uint16, n1, n2 uint64) {
		format, err := parseFormat(text)
		if err != nil {
			if !errors.Is(err, allot.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		c := calendar{must(loadZone("UTC")), format.finest()}
		// Within a century, for the sake of {yy}.
		d1, d2 := c.dateAt(int64(day1/2)*86_400_000), c.dateAt(int64(day2/2)*86_400_000)
		a, b := int64(n1%uint64(highest(format.digits)))+1, int64(n2%uint64(highest(format.digits)))+1
		if same := c.period(d1) == c.period(d2) && a == b; same != (format.write(d1, a) == format.write(d2, b)) {
			t.Fatalf("%d of %d is %q, and %d of %d is %q", a, d1, format.write(d1, a), b, d2, format.write(d2, b))
		}
		stored, err := parseFormat(withDigits(format.pattern(), format.digits))
		if err != nil || stored.pattern() != format.pattern() || stored.write(d1, a) != format.write(d1, a) {
			t.Fatalf("the stored form %q differs: %v", format.pattern(), err)
		}
	})
}
