// Package catalog reads a database's system catalog, to learn about the application's
// own tables: which one a name means, what its columns are, and what their highest ID
// is. It never scans a table.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// ErrNoTable means that no table has the name, or that the user cannot see it.
var ErrNoTable = errors.New("no such table")

// maxNameLength bounds SCHEMA.TABLE as typed, in bytes.
const maxNameLength = 300

// namePart matches a name in double quotes, in backticks, or with no quotes.
const namePart = "(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|[^.\"`][^.]*)"

var qualifiedName = regexp.MustCompile(`^(?:` + namePart + `\.)?` + namePart + `$`)

// A name is a schema's or a table's, as the user typed it. Its letter case matters
// only if it was in quotes.
type name struct {
	text   string
	quoted bool
}

func unquote(typed string) name {
	if typed == "" || (typed[0] != '"' && typed[0] != '`') {
		return name{text: typed}
	}
	mark := typed[:1]
	return name{strings.ReplaceAll(typed[1:len(typed)-1], mark+mark, mark), true}
}

// rejects reports whether n cannot mean a stored name that [findTables] returned for
// it. An empty name on either side is the default schema, which always matches.
func (n name) rejects(stored string) bool {
	return stored != "" && n.text != "" && n.text != stored && (n.quoted || !strings.EqualFold(n.text, stored))
}

func split(typed string) (schema, table name, err error) {
	var parts []string
	if len(typed) <= maxNameLength && utf8.ValidString(typed) && !strings.ContainsRune(typed, 0) {
		parts = qualifiedName.FindStringSubmatch(typed)
	}
	if parts == nil {
		return schema, table, fmt.Errorf("%w: %.80q is not a table's name; write TABLE or SCHEMA.TABLE, with double quotes around a name that holds a dot", allot.ErrInvalid, typed)
	}
	return unquote(parts[1]), unquote(parts[2]), nil
}

// Parse reads TABLE or SCHEMA.TABLE as an ORM writes it: in exact letter case,
// with or without quotes.
func Parse(written string) (Table, error) {
	schema, table, err := split(written)
	return Table{Schema: schema.text, Name: table.text}, err
}

// Find returns the table that a user typed as TABLE or SCHEMA.TABLE. A name without
// quotes matches in any letter case, as long as only one table does.
func Find(ctx context.Context, r *sqltx.Runner, typed string) (Table, error) {
	typed = strings.TrimSpace(typed)
	schema, table, err := split(typed)
	if err != nil {
		return Table{}, err
	}
	var found []Table
	err = r.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Select(ctx, &found, findTables(r.Dialect), schema.text, table.text)
	})
	if err != nil {
		return Table{}, err
	}
	found = slices.DeleteFunc(found, func(t Table) bool { return schema.rejects(t.Schema) || table.rejects(t.Name) })
	if len(found) == 0 {
		return Table{}, fmt.Errorf("%w: %w: %q; check the name, the database, and that the user may read the table", allot.ErrInvalid, ErrNoTable, typed)
	}
	if len(found) == 1 {
		return found[0], nil
	}
	// There are tables such as orders and "Orders". A name typed in lower case then means
	// the one in lower case, as it does in SQL.
	for _, t := range found {
		if typed == strings.ToLower(typed) && t.Name == table.text && (schema.text == "" || t.Schema == "" || t.Schema == schema.text) {
			return t, nil
		}
	}
	return Table{}, fmt.Errorf("%w: %q could be any of %v; put the exact name in double quotes", allot.ErrInvalid, typed, found)
}
