package diagnosis

import (
	"context"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// CheckGrant asks the database for each of a grant's privileges, and returns the
// finding if the user lacks any. It changes nothing.
func CheckGrant(ctx context.Context, r *sqltx.Runner, g sqltext.Grant) ([]Finding, error) {
	var lacking []string
	for _, privilege := range g.Privileges {
		has := true
		err := r.DoUserTable(ctx, sqltx.Read|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
			if r.Dialect == sqltext.Postgres {
				return tx.Get(ctx, &has, r.Dialect.ProbeGrant(g, privilege))
			}
			return tx.ExecAll(ctx, r.Dialect.ProbeGrant(g, privilege))
		})
		switch class := sqlerr.Classify(r.Dialect, err); {
		case class == sqlerr.Denied || !has:
			lacking = append(lacking, privilege)
		case class == sqlerr.Missing: // a pending migration, which is another finding
		case err != nil:
			return nil, err
		}
	}
	if len(lacking) == 0 {
		return nil, nil
	}
	return []Finding{OfGrant(r.Dialect, g, lacking)}, nil
}
