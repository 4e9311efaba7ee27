package gapless

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

// A Tx is the caller's open transaction: a *sql.Tx, a *sqlx.Tx, GORM's
// tx.Statement.ConnPool, or the result of [Pgx].
//
// A pool or a bare connection has this method too, and is refused with
// [allot.ErrInvalid]: it would commit the number without its document.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// A Row is a query's one row, such as pgx.Row.
type Row interface{ Scan(dest ...any) error }

// A transaction is a Tx that has been found to be one.
type transaction struct {
	Tx
	queryRow func(ctx context.Context, query string, args ...any) Row
}

func inTransaction(tx Tx) (transaction, error) {
	switch t := tx.(type) {
	case pgxTx:
		return transaction{tx, t}, nil
	case interface {
		driver.Tx // Commit and Rollback
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}:
		if v := reflect.ValueOf(tx); v.Kind() == reflect.Pointer && v.IsNil() {
			return transaction{}, fmt.Errorf("%w: the transaction is nil; begin one", allot.ErrInvalid)
		}
		return transaction{tx, func(ctx context.Context, query string, args ...any) Row {
			return t.QueryRowContext(ctx, query, args...)
		}}, nil
	}
	return transaction{}, fmt.Errorf("%w: %T is not a transaction, so a failure could leave a gap; pass the transaction that stores the document", allot.ErrInvalid, tx)
}

// Pgx adapts a pgx.Tx. A pgx pool or connection does not compile here, as it has
// no Commit.
func Pgx[R Row](tx interface {
	QueryRow(ctx context.Context, query string, args ...any) R
	Commit(ctx context.Context) error
}) Tx {
	if tx == nil {
		return nil
	}
	return pgxTx(func(ctx context.Context, query string, args ...any) Row { return tx.QueryRow(ctx, query, args...) })
}

// A pgxTx is a pgx transaction's QueryRow.
type pgxTx func(ctx context.Context, query string, args ...any) Row

func (queryRow pgxTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := queryRow(ctx, query, args...).Scan(); !errors.Is(err, sql.ErrNoRows) {
		return driver.ResultNoRows, err
	}
	return driver.ResultNoRows, nil
}

// Retryable reports whether err is a deadlock, a serialization failure or a lock
// timeout. The remedy is to roll back and run the whole transaction again. err may
// come from this package, from the caller's own statements or from the commit.
func Retryable(err error) bool {
	// Only SQLite's errors need their dialect to be recognized.
	fault := sqlerr.Classify(sqltext.SQLite, err)
	return fault == sqlerr.Conflict || fault == sqlerr.Locked
}

// explain adds the remedy to an error of the database or its driver.
func (s *Series) explain(err error) error {
	if err == nil {
		return nil
	}
	switch fault := sqlerr.Classify(s.dialect, err); {
	case errors.Is(err, sql.ErrTxDone):
		return fmt.Errorf("%w: series %q needs an open transaction: %w", allot.ErrInvalid, s.name, err)
	case Retryable(err):
		return fmt.Errorf("%w: series %q met another transaction; roll back and run yours again: %w", allot.ErrUnavailable, s.name, err)
	case fault == sqlerr.Missing:
		return fmt.Errorf("%w: run `allot migrate up` or call migrations.Up on the database that holds the documents (%w)", allot.ErrSchema, err)
	case fault == sqlerr.Denied:
		return fmt.Errorf("%w: the tables are missing or the user lacks a grant; see `allot sql grants --dialect %s` (%w)", allot.ErrSchema, s.dialect, err)
	case fault == sqlerr.Unavailable || fault == sqlerr.NoCode:
		return fmt.Errorf("%w: series %q: %w", allot.ErrUnavailable, s.name, err)
	default:
		return fmt.Errorf("series %q: %w", s.name, err)
	}
}
