package counter

import (
	"context"
	"database/sql"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// CountRows returns the number of rows in id_generator. It needs no [Store], so it
// also works on a table that has none of Allot's columns.
func CountRows(ctx context.Context, db *sql.DB) (int64, error) {
	counts, err := sqltx.Column[int64](ctx, db, sqltext.CountTags)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}
