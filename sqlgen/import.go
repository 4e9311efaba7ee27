package sqlgen

import "strings"

// SelectCounters reads another system's table. The columns are named as in that
// table, in the order name, counter, step, delta, remainder; those after the
// second may be left out.
func (d Dialect) SelectCounters(t Table, columns []string) string {
	as := []string{"name", "counter", "step", "delta", "remainder"}
	list := make([]string, len(columns))
	for i, column := range columns {
		// Unqualified, SQLite would take a missing column for a string.
		list[i] = "t." + d.quote(column) + " AS " + as[i]
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + d.qualify(t) + " t"
}

const importColumns = "system_name, biz_tag, sources, source_table, source_name, source_id, fence, imported_ms"

// SelectImports reads every row of allot_imports.
const SelectImports = "SELECT " + importColumns + " FROM allot_imports"

// InsertImports adds n rows. Parameters: the columns of [SelectImports], n times.
func (d Dialect) InsertImports(n int) string {
	return d.bind("INSERT INTO allot_imports (" + importColumns + ") VALUES " + tuples(n, strings.Count(importColumns, ",")+1))
}

// DeleteImports forgets imports. Parameters: the system, then n tags.
func (d Dialect) DeleteImports(n int) string {
	return d.bind("DELETE FROM allot_imports WHERE system_name = ? AND biz_tag IN (" + placeholders(n) + ")")
}
