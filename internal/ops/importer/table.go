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

// maxTableSpec is the width of allot_imports.source_table, in characters.
const maxTableSpec = 300

// A tableSpec is what the user said about the old system's table: its name, and which
// of its columns have other names than usual.
type tableSpec struct {
	table   string
	renamed map[string]string // from the usual name; to "" if the table lacks the column
}

// newTableSpec parses the renamed columns, each written USUAL=ACTUAL.
func newTableSpec(system System, table string, columns []string) (tableSpec, error) {
	spec, usualNames := tableSpec{table: strings.TrimSpace(table), renamed: map[string]string{}}, system.Columns()
	for _, pair := range columns {
		usual, actual, found := strings.Cut(pair, "=")
		usual, actual = strings.ToLower(strings.TrimSpace(usual)), strings.TrimSpace(actual)
		earlier, repeated := spec.renamed[usual]
		switch place := slices.Index(usualNames, usual); {
		case !found || place < 0 || strings.ContainsFunc(actual, unicode.IsControl):
			return spec, fmt.Errorf("%w: --column %.80q is not USUAL=YOURS, where USUAL is one of %s", allot.ErrInvalid, pair, strings.Join(usualNames, ", "))
		case repeated && earlier != actual:
			return spec, fmt.Errorf("%w: --column gives %s twice, as %q and %q; give it once", allot.ErrInvalid, usual, earlier, actual)
		case actual == "" && place < requiredColumns:
			return spec, fmt.Errorf("%w: --column %s= names no column, and an import cannot do without it", allot.ErrInvalid, usual)
		}
		spec.renamed[usual] = actual
	}
	if utf8.RuneCountInString(spec.String()) > maxTableSpec || strings.ContainsFunc(spec.table, unicode.IsControl) {
		return spec, fmt.Errorf("%w: the names of the table and its columns must be printable, and at most %d characters together", allot.ErrInvalid, maxTableSpec)
	}
	return spec, nil
}

// String returns spec as allot_imports stores it for doctor: the table, and then a
// line for each renamed column.
func (spec tableSpec) String() string {
	text := spec.table
	for _, usual := range slices.Sorted(maps.Keys(spec.renamed)) {
		text += "\n" + usual + "=" + spec.renamed[usual]
	}
	return text
}

// parseTableSpec reads what [tableSpec.String] wrote.
func parseTableSpec(system System, stored string) (tableSpec, error) {
	lines := strings.Split(strings.TrimSpace(stored), "\n")
	return newTableSpec(system, lines[0], lines[1:])
}

// pick finds each of [System.Columns] among the table's columns, in any letter case.
// For one that the user said is missing, it returns a zero column.
func (spec tableSpec) pick(system System, t catalog.Table, all []catalog.Column) ([]catalog.Column, error) {
	picked := make([]catalog.Column, len(system.Columns()))
	for i, usual := range system.Columns() {
		name, renamed := spec.renamed[usual]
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

// trimPadding removes what a column of fixed width has added to a name. In any other
// column, a space at the end is a part of the name.
func trimPadding(name string, c catalog.Column) string {
	switch kind, _, _ := strings.Cut(c.Type, "("); kind {
	case "char", "character", "bpchar", "nchar":
		return strings.TrimRight(name, " ")
	case "binary":
		return strings.TrimRight(name, "\x00")
	}
	return name
}
