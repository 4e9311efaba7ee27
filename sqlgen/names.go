package sqlgen

import (
	"fmt"
	"regexp"
	"strings"
)

// A Table is a table or sequence that is not Allot's, named as the catalogue
// spells it. An empty Schema is the connection's own.
type Table struct {
	Schema string `db:"table_schema"`
	Name   string `db:"table_name"`
}

var (
	plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	plainText = regexp.MustCompile(`^[\w .:@%-]*$`)
)

// String spells t so that a user can type it back.
func (t Table) String() string {
	show := func(name string) string {
		if plainName.MatchString(name) {
			return name
		}
		return Postgres.quote(name)
	}
	if t.Schema == "" {
		return show(t.Name)
	}
	return show(t.Schema) + "." + show(t.Name)
}

// quote makes any name one identifier, in every SQL mode.
func (d Dialect) quote(name string) string {
	mark := d.pick("`", `"`, `"`)
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func (d Dialect) qualify(t Table) string {
	if t.Schema == "" {
		return d.quote(t.Name)
	}
	return d.quote(t.Schema) + "." + d.quote(t.Name)
}

// literal writes text for a script that a person runs, where nothing can be
// bound. Hex means the same whatever the server makes of a backslash.
func (d Dialect) literal(text string) string {
	if plainText.MatchString(text) {
		return "'" + text + "'"
	}
	return fmt.Sprintf(d.pick("_utf8mb4 X'%x'", "convert_from(decode('%x', 'hex'), 'UTF8')", "CAST(X'%x' AS TEXT)"), text)
}

// tuples returns "(?, ?), (?, ?)" for two rows of two columns.
func tuples(rows, columns int) string {
	return strings.TrimSuffix(strings.Repeat("("+placeholders(columns)+"), ", rows), ", ")
}
