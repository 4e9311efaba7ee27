package importer

import (
	"strings"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/catalog"
)

// selectCounters reads another system's table. The columns are in the order name,
// counter, step, delta, remainder; those after the second may be zero or left out.
func selectCounters(d sqltext.Dialect, t catalog.Table, columns []catalog.Column) string {
	as := []string{"name", "counter", "step", "delta", "remainder"}
	var list []string
	for i, c := range columns {
		if c.Name != "" {
			list = append(list, d.Quote(c.Name)+" AS "+as[i])
		}
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + t.SQL(d)
}

const importColumns = "system_name, biz_tag, sources, source_table, source_name, source_id, fence, imported_ms"

// selectImports reads every row of allot_imports.
const selectImports = "SELECT " + importColumns + " FROM allot_imports"

// insertImports adds n rows. Parameters: the columns of [selectImports], n times.
func insertImports(d sqltext.Dialect, n int) string {
	const row = "(?, ?, ?, ?, ?, ?, ?, ?)"
	return catalog.Bind(d, "INSERT INTO allot_imports ("+importColumns+") VALUES "+row+strings.Repeat(", "+row, n-1))
}

// deleteImports forgets imports. Parameters: the system, then n tags.
func deleteImports(d sqltext.Dialect, n int) string {
	return catalog.Bind(d, "DELETE FROM allot_imports WHERE system_name = ? AND biz_tag IN (?"+strings.Repeat(", ?", n-1)+")")
}
