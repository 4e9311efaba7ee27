package adopt

import (
	"context"
	"fmt"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
)

// The stages of an adoption, as they are stored.
const (
	Planned  = "planned"  // the fence is chosen, but the tag is not ready
	Begun    = "begun"    // both kinds of writer may run
	Sealed   = "sealed"   // inserts without an ID fail
	Finished = "finished" // and the tag is past every native ID
	Undoing  = "undoing"  // the tag ends below a fence, but the native counter is not yet above it
	Undone   = "undone"   // the native counter has every ID from the fence on
)

// An Adoption is a row of allot_adoptions: one table's move off its native counter.
type Adoption struct {
	catalog.Table
	Column string `db:"column_name"`
	Tag    string `db:"biz_tag"`
	Stage  string `db:"stage"`
	Fence  int64  `db:"fence"`

	Native   int64 `db:"native_id"` // the native counter before it was fenced
	OwnLimit int64 `db:"own_limit"` // the tag's limit before the move
}

const adoptionColumns = "table_schema, table_name, column_name, biz_tag, stage, fence, native_id, own_limit"

// Records returns every adoption.
func Records(ctx context.Context, r *sqltx.Runner) ([]Adoption, error) {
	return sqltx.SelectIfMigrated[Adoption](ctx, r, selectAdoptions)
}

// selectAdoptions reads every row of allot_adoptions.
const selectAdoptions = "SELECT " + adoptionColumns + " FROM allot_adoptions ORDER BY table_schema, table_name"

// The statements on an adoption carry their values, because a DBA may run them.

// insertAdoption records a, unless its table has a record.
func insertAdoption(d sqltext.Dialect, a Adoption) string {
	return fmt.Sprintf("INSERT INTO allot_adoptions (%s)\n  VALUES (%s, %s, %s, %s, %s, %d, %d, %d)\n  %s", adoptionColumns,
		d.Literal(a.Schema), d.Literal(a.Name), d.Literal(a.Column), d.Literal(a.Tag), d.Literal(a.Stage), a.Fence, a.Native, a.OwnLimit,
		catalog.Pick(d, "ON DUPLICATE KEY UPDATE stage = stage", "ON CONFLICT DO NOTHING", "ON CONFLICT DO NOTHING"))
}

// updateAdoption stores a, if its record still has old's stage and fence.
func updateAdoption(d sqltext.Dialect, old, a Adoption) string {
	return fmt.Sprintf("UPDATE allot_adoptions SET stage = %s, fence = %d, native_id = %d, own_limit = %d\n  WHERE %s AND stage = %s AND fence = %d",
		d.Literal(a.Stage), a.Fence, a.Native, a.OwnLimit, adoptionOf(d, a.Table), d.Literal(old.Stage), old.Fence)
}

// DeleteAdoption forgets a table's adoption.
func DeleteAdoption(d sqltext.Dialect, t catalog.Table) string {
	return "DELETE FROM allot_adoptions WHERE " + adoptionOf(d, t)
}

// deleteAt forgets a table's adoption if it is at a certain stage.
func deleteAt(d sqltext.Dialect, t catalog.Table, stage string) string {
	return DeleteAdoption(d, t) + " AND stage = " + d.Literal(stage)
}

func adoptionOf(d sqltext.Dialect, t catalog.Table) string {
	return "table_schema = " + d.Literal(t.Schema) + " AND table_name = " + d.Literal(t.Name)
}
