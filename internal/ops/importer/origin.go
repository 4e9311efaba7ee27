package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/ops/catalog"
)

// maxOrigin is the width of allot_imports.source_table, in characters.
const maxOrigin = 300

// An origin is a system's table, as the user named it, and the columns that it has
// under other names than the system's own.
type origin struct {
	table   string
	renamed map[string]string // from the usual name; to "" if the table lacks the column
}

// newOrigin checks a list of columns, each written USUAL=ACTUAL.
func newOrigin(system System, table string, columns []string) (origin, error) {
	o, usualNames := origin{table: strings.TrimSpace(table), renamed: map[string]string{}}, system.Columns()
	for _, pair := range columns {
		usual, actual, found := strings.Cut(pair, "=")
		usual, actual = strings.ToLower(strings.TrimSpace(usual)), strings.TrimSpace(actual)
		earlier, repeated := o.renamed[usual]
		switch place := slices.Index(usualNames, usual); {
		case !found || place < 0 || strings.ContainsFunc(actual, unicode.IsControl):
			return o, fmt.Errorf("%w: --column %.80q is not USUAL=YOURS, where USUAL is one of %s", allot.ErrInvalid, pair, strings.Join(usualNames, ", "))
		case repeated && earlier != actual:
			return o, fmt.Errorf("%w: --column gives %s twice, as %q and %q; give it once", allot.ErrInvalid, usual, earlier, actual)
		case actual == "" && place < requiredColumns:
			return o, fmt.Errorf("%w: --column %s= names no column, and an import cannot do without it", allot.ErrInvalid, usual)
		}
		o.renamed[usual] = actual
	}
	if utf8.RuneCountInString(o.String()) > maxOrigin || strings.ContainsFunc(o.table, unicode.IsControl) {
		return o, fmt.Errorf("%w: the names of the table and its columns must be printable, and at most %d characters together", allot.ErrInvalid, maxOrigin)
	}
	return o, nil
}

// String returns o as allot_imports stores it for doctor: the table, and then a
// line for each renamed column.
func (o origin) String() string {
	text := o.table
	for _, usual := range slices.Sorted(maps.Keys(o.renamed)) {
		text += "\n" + usual + "=" + o.renamed[usual]
	}
	return text
}

// parseOrigin reads what [origin.String] wrote.
func parseOrigin(system System, stored string) (origin, error) {
	lines := strings.Split(strings.TrimSpace(stored), "\n")
	return newOrigin(system, lines[0], lines[1:])
}

// pick returns the table's column for each of the system's, in any letter case.
// One that the table is said to lack is zero.
func (o origin) pick(system System, t catalog.Table, all []catalog.Column) ([]catalog.Column, error) {
	picked := make([]catalog.Column, len(system.Columns()))
	for i, usual := range system.Columns() {
		name, renamed := o.renamed[usual]
		if !renamed {
			name = usual
		}
		if name == "" {
			continue
		}
		matches := catalog.Named(all, name)
		if len(matches) != 1 {
			var names []string
			for _, c := range all {
				names = append(names, c.Name)
			}
			remedy := fmt.Sprintf("name the right one with --column %s=NAME", usual)
			if i >= requiredColumns {
				remedy += fmt.Sprintf(", or give --column %s= if there is none", usual)
			}
			return nil, fmt.Errorf("%w: table %s has no column %q among %q; %s", allot.ErrInvalid, t, name, names, remedy)
		}
		if slices.Contains(picked, matches[0]) {
			return nil, fmt.Errorf("%w: column %q of table %s is given two meanings; check --column", allot.ErrInvalid, name, t)
		}
		picked[i] = matches[0]
	}
	return picked, nil
}

// unpad removes what a column of fixed width has added to a name. In any other
// column, a space at the end is a part of the name.
func unpad(name string, c catalog.Column) string {
	switch kind, _, _ := strings.Cut(c.Type, "("); kind {
	case "char", "character", "bpchar", "nchar":
		return strings.TrimRight(name, " ")
	case "binary":
		return strings.TrimRight(name, "\x00")
	}
	return name
}
