package sqltext

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	plainText = regexp.MustCompile(`^[\w .:@%-]*$`)
)

// Quote makes any name one identifier, in every SQL mode.
func (d Dialect) Quote(name string) string {
	mark := d.pick("`", `"`, `"`)
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// QuoteUnlessPlain spells a name for a message, so that a user can type it back.
func (d Dialect) QuoteUnlessPlain(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return d.Quote(name)
}

// Literal writes text for a script that a person runs, where nothing can be
// bound. Hex means the same whatever the server makes of a backslash.
func (d Dialect) Literal(text string) string {
	if plainText.MatchString(text) {
		return "'" + text + "'"
	}
	return fmt.Sprintf(d.pick("_utf8mb4 X'%x'", "convert_from(decode('%x', 'hex'), 'UTF8')", "CAST(X'%x' AS TEXT)"), text)
}

// tuples returns "(?, ?), (?, ?)" for two rows of two columns.
func tuples(rows, columns int) string {
	return strings.TrimSuffix(strings.Repeat("("+placeholders(columns)+"), ", rows), ", ")
}
