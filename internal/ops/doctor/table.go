package doctor

import (
	"context"
	"database/sql"
	"slices"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/migrations"
)

// table reports the problems that migrations.Up looks for. It runs after the
// other checks, so that it repeats none of their findings.
func (e *exam) table(ctx context.Context, db *sql.DB) (string, error) {
	problems, err := migrations.Check(ctx, db)
	if sqlerr.Classify(e.Dialect, err) == sqlerr.Denied {
		return "", nil // another check has named the grant
	}
	for _, p := range problems {
		level := Warning
		if !p.Tolerated {
			level = Error
		}
		if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Check != e.check && f.Remedy == p.Remedy }) {
			e.add(level, "", p.Detail, p.Remedy)
		}
	}
	return "", err
}

// withTable adds the findings of [exam.table] to the others, and returns them all.
func (e *exam) withTable(ctx context.Context, db *sql.DB) []Finding {
	before := len(e.findings)
	e.run("schema", func() (string, error) { return e.table(ctx, db) })
	if !slices.ContainsFunc(e.findings[before:], func(f Finding) bool { return f.Level == Error }) {
		return e.findings
	}
	// A migration would be refused, so drop the advice to run one, and any claim that the schema is fine.
	return slices.DeleteFunc(e.findings, func(f Finding) bool {
		return f.Check == "schema" && (f.Level == OK || f.Remedy == diagnosis.MigrateRemedy(e.Dialect))
	})
}
