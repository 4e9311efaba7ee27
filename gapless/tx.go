package gapless

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"

	"github.com/allot/allot"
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

// A transaction is a Tx that asTransaction has accepted.
type transaction struct {
	Tx
	queryRow func(ctx context.Context, query string, args ...any) Row
}

// asTransaction refuses a Tx that has no Commit, such as a pool or a connection.
func asTransaction(tx Tx) (transaction, error) {
	switch t := tx.(type) {
	case pgxTx:
		return transaction{Tx: tx, queryRow: t}, nil
	case interface {
		driver.Tx // Commit and Rollback
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}:
		if v := reflect.ValueOf(tx); v.Kind() == reflect.Pointer && v.IsNil() {
			return transaction{}, fmt.Errorf("%w: the transaction is nil; begin one", allot.ErrInvalid)
		}
		return transaction{Tx: tx, queryRow: func(ctx context.Context, query string, args ...any) Row {
			return t.QueryRowContext(ctx, query, args...)
		}}, nil
	}
	return transaction{}, fmt.Errorf("%w: %T is not a transaction, so a failure could leave a gap; pass the transaction that stores the document", allot.ErrInvalid, tx)
}

// Pgx adapts a pgx.Tx. Passing a pgx pool or connection is a compile error, as those
// have no Commit.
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

// ExecContext runs a statement that selects nothing, so "no rows" means success.
func (queryRow pgxTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := queryRow(ctx, query, args...).Scan(); !errors.Is(err, sql.ErrNoRows) {
		return driver.ResultNoRows, err
	}
	return driver.ResultNoRows, nil
}
