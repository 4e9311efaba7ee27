package numbering

import (
	"errors"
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
	maxDigits = 18  // every number of 18 digits fits an int64
)

// A field is a part of a format that varies, in the spelling that is stored.
type field string

const (
	number     field = "{n}"
	year       field = "{yyyy}"
	year2      field = "{yy}"
	month      field = "{mm}"
	day        field = "{dd}"
	fiscal     field = "{fy}"
	fiscal2    field = "{fy:2}"
	fiscalEnd  field = "{fy_end}"
	fiscalEnd2 field = "{fy_end:2}"
	scope      field = "{scope}"
	region     field = "{region}"
	region2    field = "{region:2}"
	luhn       field = "{luhn}"
)

// A part is a field, or else literal text.
type part struct {
	field field
	text  string
}

// A Format is the text of a series' numbers, such as "INV/{fy}/{n:5}".
type Format struct {
	// Digits is the width that the number is padded to, or 0 for no padding. It can
	// be changed without making two texts equal.
	Digits int

	parts []part
}

func parseFormat(text string) (Format, error) {
	var f Format
	err := f.read(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	if err == nil {
		err = f.check()
	}
	if err != nil {
		return Format{}, fmt.Errorf("%w: format %.60q: %w", allot.ErrInvalid, text, err)
	}
	return f, nil
}

func (f *Format) read(text string) error {
	switch {
	case len(text) > maxFormat:
		return fmt.Errorf("it is longer than %d bytes; shorten it", maxFormat)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("it has an invisible character, or is not UTF-8; retype it")
	}
	for text != "" {
		literal, after, opened := strings.Cut(text, "{")
		name, after, closed := strings.Cut(after, "}")
		if strings.Contains(literal, "}") || opened != closed {
			return errors.New("a brace has no partner; braces only enclose fields")
		}
		if literal != "" {
			f.parts = append(f.parts, part{text: literal})
		}
		if opened {
			if err := f.addField(strings.ToLower(strings.ReplaceAll(name, " ", ""))); err != nil {
				return err
			}
		}
		text = after
	}
	return nil
}

func (f *Format) addField(name string) error {
	if f.has(luhn) {
		return errors.New("{luhn} checks only the digits before it; make it the last field")
	}
	if width, padded := strings.CutPrefix(name, "n:"); padded {
		if f.Digits, _ = strconv.Atoi(width); f.Digits < 1 || f.Digits > maxDigits {
			return fmt.Errorf("the number needs a width of 1 to %d digits, as in {n:6}, or none, as in {n}", maxDigits)
		}
		name = "n"
	}
	switch named := field("{" + name + "}"); named {
	case "{date}":
		f.parts = append(f.parts, part{field: year}, part{field: month}, part{field: day})
	case number, scope:
		if f.has(named) {
			return fmt.Errorf("it has %s twice; keep one", named)
		}
		fallthrough
	case year, year2, month, day, fiscal, fiscal2, fiscalEnd, fiscalEnd2, region, region2, luhn:
		f.parts = append(f.parts, part{field: named})
	default:
		return fmt.Errorf("there is no field %s; use {n}, {n:DIGITS}, {date}, {yyyy}, {yy}, {mm}, {dd}, {fy}, {fy:2}, {fy_end}, {fy_end:2}, {scope}, {region}, {region:2} and {luhn}", named)
	}
	return nil
}

// check refuses a format in which one text could be read in two ways.
//
// Three fields vary in length: {scope}, {region}, and the number, since even a padded
// one can be widened. Each two of them must have something other than a digit between
// them. The two fields of digits then end where the digits do, whether the text is read
// from its start or from its end, and the scope is whatever remains.
func (f Format) check() error {
	switch {
	case !f.has(number):
		return errors.New("it has no number; add one, as in ORD-{date}-{n:6}")
	case len(f.Pattern()) > maxFormat:
		return errors.New("it has too many fields; remove some")
	}
	var unseparated field // the last field of varying length, until a separator follows it
	for _, p := range f.parts {
		switch {
		case p.field == number || p.field == scope || p.field == region:
			if unseparated != "" {
				return fmt.Errorf("%s and %s can both vary in length, so texts could repeat (1 then 11 reads as 11 then 1); put a separator such as - between them", unseparated, p.field)
			}
			unseparated = p.field
		case strings.Trim(p.text, "0123456789") != "":
			unseparated = ""
		}
	}
	return nil
}

// has reports whether the format has any of the fields.
func (f Format) has(fields ...field) bool {
	return slices.ContainsFunc(f.parts, func(p part) bool { return slices.Contains(fields, p.field) })
}

// HasScope reports whether the text shows the scope.
func (f Format) HasScope() bool { return f.has(scope) }

// HasRegion reports whether the text shows the database's region.
func (f Format) HasRegion() bool { return f.has(region, region2) }

// Highest returns the largest number that the format holds.
func (f Format) Highest() int64 {
	digits := f.Digits
	if digits == 0 {
		digits = maxDigits
	}
	var n int64
	for range digits {
		n = n*10 + 9
	}
	return n
}

// Pattern returns the format in the one spelling that is stored, without the
// number's width. For "ORD-{YYYY}{mm}{dd}-{n:6}" that is "ORD-{date}-{n}".
func (f Format) Pattern() string {
	var b strings.Builder
	for _, p := range f.parts {
		b.WriteString(string(p.field) + p.text)
	}
	return strings.ReplaceAll(b.String(), string(year+month+day), "{date}")
}

// WithDigits turns a pattern and a width back into the text of a format.
func WithDigits(pattern string, digits int) string {
	if digits == 0 {
		return pattern
	}
	return strings.Replace(pattern, string(number), fmt.Sprintf("{n:%d}", digits), 1)
}
