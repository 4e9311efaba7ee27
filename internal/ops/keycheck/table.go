package keycheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
)

// A tableReader reads the application's database.
type tableReader struct {
	catalog.Querier
	dialect sqltext.Dialect
}

// tableReader returns a reader that uses the caller's connection. The exception is a
// table in the same SQLite file as the tag. There a read in the caller's transaction
// would lock Allot out of writing, so Allot's own connection reads the table.
func (g *Guard) tableReader(ctx context.Context, k Key) (tableReader, error) {
	callers := tableReader{connQuerier{k.Conn}, k.Dialect}
	if k.Dialect != sqltext.SQLite || g.store.Dialect != sqltext.SQLite {
		return callers, nil
	}
	own := tableReader{storeQuerier{g}, k.Dialect}
	callersFile, err := callers.sqliteFile(ctx)
	if err != nil {
		return callers, err
	}
	ownFile, err := own.sqliteFile(ctx)
	if ownFile == callersFile && ownFile != "" {
		return own, err
	}
	return callers, err
}

// sqliteFile returns the path of the connection's database file, without locking it.
func (r tableReader) sqliteFile(ctx context.Context) (string, error) {
	var databases []struct {
		Seq        int
		Name, File string
	}
	if err := r.Select(ctx, &databases, "PRAGMA database_list"); err != nil || len(databases) == 0 {
		return "", err
	}
	return databases[0].File, nil
}

// column describes a column, or the primary key if none is named. The column is
// zero if the table lacks it.
func (r tableReader) column(ctx context.Context, of Reference) (c catalog.Column, tableExists bool, err error) {
	table, notAName := catalog.Parse(of.Table)
	if notAName != nil {
		return c, false, nil // the ORM was given an SQL expression, not a table's name
	}
	all, err := catalog.Columns(ctx, r, r.dialect, table)
	matches := catalog.Named(all, of.Column)
	if of.Column == "" {
		matches = slices.DeleteFunc(slices.Clone(all), func(c catalog.Column) bool { return !c.Primary })
	}
	if len(matches) == 1 {
		c = matches[0]
	}
	return c, len(all) > 0, err
}

// references describes the columns that hold key's IDs: those that the ORM named, and
// those with a foreign key. Unlike adopt, it does not guess from names such as
// order_id. A wrong guess would lower the limit with no plan for an operator to
// review.
func (r tableReader) references(ctx context.Context, key catalog.Column, named []Reference) ([]catalog.Column, error) {
	columns, err := key.References(ctx, r, r.dialect)
	if err != nil {
		return nil, err
	}
	for _, reference := range named {
		c, _, err := r.column(ctx, reference)
		if err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// A connQuerier runs queries on the application's connection.
type connQuerier struct{ conn Conn }

func (q connQuerier) Select(ctx context.Context, dest any, query string, args ...any) error {
	rows, err := q.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return fmt.Errorf("checking the table before its first insert: %w", err)
	}
	defer rows.Close()
	if err := sqlx.StructScan(rows, dest); err != nil {
		return err
	}
	return rows.Err()
}

// A storeQuerier runs queries on Allot's connection.
type storeQuerier struct{ g *Guard }

func (q storeQuerier) Select(ctx context.Context, dest any, query string, args ...any) error {
	ctx, cancel := q.g.withMaxWait(ctx)
	defer cancel()
	return q.g.store.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error { return tx.Select(ctx, dest, query, args...) })
}
