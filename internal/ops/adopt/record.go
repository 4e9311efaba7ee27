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
	Planned  = "planned"  // the fence is chosen, but the tag is not ready for new writers
	Begun    = "begun"    // old and new writers may both run
	Sealed   = "sealed"   // a trigger rejects old writers; this has nothing to do with `allot db seal`
	Finished = "finished" // old writers are rejected, and the tag is past every native ID
	Undoing  = "undoing"  // the tag ends below a fence, but the native counter is not yet above it
	Undone   = "undone"   // the native counter issues the IDs from the fence on
)

// An Adoption is a row of allot_adoptions: one table's move off its native counter.
type Adoption struct {
	catalog.Table
	Column string `db:"column_name"`
	Tag    string `db:"biz_tag"`
	Stage  string `db:"stage"`
	Fence  int64  `db:"fence"`

	Native   int64 `db:"native_id"` // where the side below the fence started
	OwnLimit int64 `db:"own_limit"` // the tag's limit before the move
}

const adoptionColumns = "table_schema, table_name, column_name, biz_tag, stage, fence, native_id, own_limit"

// Records returns every adoption.
func Records(ctx context.Context, r *sqltx.Runner) ([]Adoption, error) {
	return sqltx.SelectIfMigrated[Adoption](ctx, r, selectAdoptions)
}

// selectAdoptions reads every row of allot_adoptions.
const selectAdoptions = "SELECT " + adoptionColumns + " FROM allot_adoptions ORDER BY table_schema, table_name"

// The statements below hold their values as literals, not as parameters, because
// they also go into the script for a DBA.

// insertAdoption records a, unless its table has a record.
func insertAdoption(d sqltext.Dialect, a Adoption) string {
	return fmt.Sprintf("INSERT INTO allot_adoptions (%s)\n  VALUES (%s, %s, %s, %s, %s, %d, %d, %d)\n  %s", adoptionColumns,
		d.Literal(a.Schema), d.Literal(a.Name), d.Literal(a.Column), d.Literal(a.Tag), d.Literal(a.Stage), a.Fence, a.Native, a.OwnLimit,
		catalog.Pick(d, "ON DUPLICATE KEY UPDATE stage = stage", "ON CONFLICT DO NOTHING", "ON CONFLICT DO NOTHING"))
}

// updateAdoption stores a, if its record still has old's stage and fence.
func updateAdoption(d sqltext.Dialect, old, a Adoption) string {
	return fmt.Sprintf("UPDATE allot_adoptions SET stage = %s, fence = %d, native_id = %d, own_limit = %d\n  WHERE %s AND stage = %s AND fence = %d",
		d.Literal(a.Stage), a.Fence, a.Native, a.OwnLimit, whereTable(d, a.Table), d.Literal(old.Stage), old.Fence)
}

// DeleteAdoption returns the statement that deletes a table's record.
func DeleteAdoption(d sqltext.Dialect, t catalog.Table) string {
	return "DELETE FROM allot_adoptions WHERE " + whereTable(d, t)
}

// deleteAtStage deletes a table's record only if it is at that stage.
func deleteAtStage(d sqltext.Dialect, t catalog.Table, stage string) string {
	return DeleteAdoption(d, t) + " AND stage = " + d.Literal(stage)
}

func whereTable(d sqltext.Dialect, t catalog.Table) string {
	return "table_schema = " + d.Literal(t.Schema) + " AND table_name = " + d.Literal(t.Name)
}
