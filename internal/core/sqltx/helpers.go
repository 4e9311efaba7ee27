package sqltx

import (
	"context"

	"github.com/allot/allot/internal/core/sqlerr"
)

// DoUserTable is [Runner.Do] for tables that are not Allot's. A missing table or
// grant is returned as the server worded it, since migrating would not cure it.
func (r *Runner) DoUserTable(ctx context.Context, mode Mode, body func(context.Context, *Tx) error) error {
	var last error
	err := r.Do(ctx, mode, func(ctx context.Context, tx *Tx) error {
		last = body(ctx, tx)
		return last
	})
	if class := sqlerr.Classify(r.Dialect, last); class == sqlerr.Missing || class == sqlerr.Denied {
		return last
	}
	return err
}

// SelectIfMigrated reads one of Allot's tables in a transaction of its own. A
// table that has yet to be created counts as empty.
func SelectIfMigrated[T any](ctx context.Context, r *Runner, query string, args ...any) (rows []T, err error) {
	err = r.DoUserTable(ctx, Read, func(ctx context.Context, tx *Tx) error { return tx.Select(ctx, &rows, query, args...) })
	if class := sqlerr.Classify(r.Dialect, err); class != sqlerr.Missing {
		return rows, addRemedy(err, class, r.Dialect)
	}
	return nil, nil
}

// ExecAll runs statements that have no parameters, up to the first that fails.
func (t *Tx) ExecAll(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// BoolArg returns the parameter for an integer column that holds a yes or a no.
func BoolArg(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

// Args returns the parameters of a statement: those in first, and then the texts.
func Args(texts []string, first ...any) []any {
	for _, text := range texts {
		first = append(first, text)
	}
	return first
}
