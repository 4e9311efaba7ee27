package serial

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/allot/allot"
)

const (
	maxFormat = 128 // bytes

	// A date and a number travel together in one int64.
	maxDigits = 11
	perDate   = 1e11
)

// A field is a part of a format that varies.
type field string

const (
	year   field = "{yyyy}"
	short  field = "{yy}"
	month  field = "{mm}"
	day    field = "{dd}"
	number field = "{n}"
)

// A part is a field, or else literal text.
type part struct {
	field field
	text  string
}

// A format writes serials. Every field has a fixed width, so however they are
// joined, one text has one reading.
type format struct {
	parts  []part
	digits int
}

func parseFormat(text string) (format, error) {
	var f format
	bad := func(problem string, args ...any) (format, error) {
		return format{}, fmt.Errorf("%w: serial format %.60q: %s", allot.ErrInvalid, text, fmt.Sprintf(problem, args...))
	}
	rest := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case len(rest) > maxFormat:
		return bad("it is longer than %d bytes; shorten it", maxFormat)
	case !utf8.ValidString(rest) || strings.ContainsFunc(rest, func(r rune) bool { return !unicode.IsPrint(r) }):
		return bad("it has an invisible character, or is not UTF-8; retype it")
	}
	for rest != "" {
		literal, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		if strings.Contains(literal, "}") || opened != closed {
			return bad("a brace has no partner; braces only enclose fields")
		}
		if rest = after; literal != "" {
			f.parts = append(f.parts, part{text: literal})
		}
		name = strings.ToLower(strings.ReplaceAll(name, " ", ""))
		kind, width, _ := strings.Cut(name, ":")
		switch named := field("{" + name + "}"); {
		case !opened:
		case name == "date":
			f.parts = append(f.parts, part{field: year}, part{field: month}, part{field: day})
		case named == year || named == short || named == month || named == day:
			f.parts = append(f.parts, part{field: named})
		case kind != "n":
			return bad("there is no field {%s}; use {date}, {yyyy}, {yy}, {mm}, {dd} and {n:DIGITS}, whose widths are fixed", name)
		case f.has(number):
			return bad("it has two numbers; keep one")
		default:
			if f.digits, _ = strconv.Atoi(width); f.digits < 1 || f.digits > maxDigits {
				return bad("the number needs a width of 1 to %d digits, as in {n:6}", maxDigits)
			}
			f.parts = append(f.parts, part{field: number})
		}
	}
	switch {
	case !f.has(number):
		return bad("it has no number; add one, as in ORD-{date}-{n:6}")
	case !f.has(year) && !f.has(short):
		return bad("with no year in it, serials would repeat; add {date} or {yyyy}, or use an ordered tag for numbers that never start again")
	case f.has(day) && !f.has(month):
		return bad("with a day and no month in it, serials would repeat; add {mm}")
	case len(f.pattern()) > maxFormat:
		return bad("it has too many fields; remove some")
	}
	return f, nil
}

func (f format) has(want field) bool { return slices.Contains(f.parts, part{field: want}) }

// finest returns the shortest period that the text tells apart.
func (f format) finest() Period {
	switch {
	case f.has(day):
		return Day
	case f.has(month):
		return Month
	}
	return Year
}

// pattern returns the format in one spelling, less the number's width.
func (f format) pattern() string {
	var b strings.Builder
	for _, p := range f.parts {
		b.WriteString(string(p.field) + p.text)
	}
	return strings.ReplaceAll(b.String(), string(year+month+day), "{date}")
}

// withDigits turns a pattern back into a format's text.
func withDigits(pattern string, digits int) string {
	return strings.Replace(pattern, string(number), fmt.Sprintf("{n:%d}", digits), 1)
}

// highest returns the largest number of so many digits.
func highest(digits int) int64 {
	n := int64(0)
	for range digits {
		n = n*10 + 9
	}
	return n
}

func (f format) write(on date, n int64) string {
	buf := make([]byte, 0, 64)
	pad := func(value int64, width int) {
		buf = append(buf, "00000000000"[:width]...)
		for i := 1; i <= width; i, value = i+1, value/10 {
			buf[len(buf)-i] += byte(value % 10)
		}
	}
	for _, p := range f.parts {
		switch p.field {
		case year:
			pad(int64(on)/10000, 4)
		case short:
			pad(int64(on)/10000, 2)
		case month:
			pad(int64(on)/100, 2)
		case day:
			pad(int64(on), 2)
		case number:
			pad(n, f.digits)
		default:
			buf = append(buf, p.text...)
		}
	}
	return string(buf)
}
