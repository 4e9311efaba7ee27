package sqltx

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

// maxPrepared bounds the statements that a session keeps prepared between transactions.
const maxPrepared = 32

// A Tx is one attempt at a transaction.
type Tx struct {
	// IsRetry is whether an earlier attempt failed. A body that first reads without
	// a lock should now take one.
	IsRetry bool

	// Autocommit is whether there is no transaction after all, so that each
	// statement commits by itself. See the mode of that name.
	Autocommit bool

	session      *session
	dialect      sqltext.Dialect
	behindPooler bool
	writing      bool
	unanswered   bool // a statement failed with no reply, so the connection may be dead
}

// Get scans one row into dest, or returns [sql.ErrNoRows].
func (t *Tx) Get(ctx context.Context, dest any, query string, args ...any) error {
	err := t.run(ctx, query, args,
		func() error { return t.session.conn.GetContext(ctx, dest, query, args...) },
		func(s *sqlx.Stmt) error { return s.GetContext(ctx, dest, args...) })
	// A write with RETURNING gives its row before it commits. If ctx ends in between,
	// database/sql closes the rows itself and drops the error of a failed commit.
	if err == nil && ctx.Err() != nil {
		t.unanswered = true
		return ctx.Err()
	}
	return err
}

// Select scans every row into the slice that dest points to.
func (t *Tx) Select(ctx context.Context, dest any, query string, args ...any) error {
	return t.run(ctx, query, args,
		func() error { return t.session.conn.SelectContext(ctx, dest, query, args...) },
		func(s *sqlx.Stmt) error { return s.SelectContext(ctx, dest, args...) })
}

// Exec runs a statement.
func (t *Tx) Exec(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = t.run(ctx, query, args,
		func() (err error) { result, err = t.session.conn.ExecContext(ctx, query, args...); return err },
		func(s *sqlx.Stmt) (err error) { result, err = s.ExecContext(ctx, args...); return err })
	return result, err
}

// CompareAndSwap runs a compare-and-swap, and returns [ErrConflict] unless it changed one row.
func (t *Tx) CompareAndSwap(ctx context.Context, query string, args ...any) error {
	result, err := t.Exec(ctx, query, args...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	if err == nil && n != 1 {
		return ErrConflict
	}
	return err
}

// Insert adds a row that was found missing, or returns [ErrConflict] if another
// process has added it since.
func (t *Tx) Insert(ctx context.Context, query string, args ...any) error {
	_, err := t.Exec(ctx, query, args...)
	if sqlerr.Classify(t.dialect, err) == sqlerr.Duplicate {
		return ErrConflict
	}
	return err
}

// run sends a statement, by calling either direct or prepared, and looks into a failure
// that did not come from the server.
func (t *Tx) run(ctx context.Context, query string, args []any, direct func() error, prepared func(*sqlx.Stmt) error) error {
	err := t.send(ctx, query, args, direct, prepared)
	if err == nil || sqlerr.Classify(t.dialect, err) != sqlerr.NoCode {
		return err
	}
	// When Galera aborts a transaction during a subquery, the subquery gives NULL and
	// only the next statement fails. So a row that is missing or does not scan may mean that.
	if ended := t.checkNotAborted(ctx); errors.Is(ended, ErrConflict) || sqlerr.Classify(t.dialect, ended) == sqlerr.Conflict {
		return ErrConflict
	}
	t.unanswered = t.unanswered || !errors.Is(err, sql.ErrNoRows)
	return err
}

// send sends a statement in the cheapest way that works on this connection.
func (t *Tx) send(ctx context.Context, query string, args []any, direct func() error, prepared func(*sqlx.Stmt) error) error {
	s := t.session
	if t.behindPooler {
		stmt, err := s.conn.PreparexContext(ctx, withUniqueComment(query))
		if err != nil {
			return err
		}
		defer func() { _ = stmt.Close() }()
		return prepared(stmt)
	}
	stmt := s.prepared[query]
	if stmt == nil {
		// pgx keeps its own cache, as far as the application's settings allow. On MySQL,
		// preparing a statement with no parameters would only add a round trip.
		if t.dialect == sqltext.Postgres || (t.dialect.IsMySQL() && len(args) == 0) {
			return direct()
		}
		var err error
		if stmt, err = s.conn.PreparexContext(ctx, query); err != nil {
			return err
		}
		s.prepared[query] = stmt
		if err := t.checkNotAborted(ctx); err != nil {
			return err
		}
	}
	return prepared(stmt)
}

// checkNotAborted returns [ErrConflict] if Galera has aborted a writing transaction.
// An abort that happens during a PREPARE is never reported to the client, and each
// later statement would then commit by itself.
func (t *Tx) checkNotAborted(ctx context.Context) error {
	if !t.writing || t.Autocommit || t.dialect != sqltext.MariaDB {
		return nil
	}
	var open bool
	err := t.session.conn.GetContext(ctx, &open, sqltext.InTransaction)
	if err == nil && !open {
		return ErrConflict
	}
	return err
}
