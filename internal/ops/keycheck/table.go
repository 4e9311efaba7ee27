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

// reader returns a reader on the caller's connection, unless that is to the SQLite
// file that holds the tag. There a read in the caller's transaction would keep
// Allot from writing, so Allot's own connection reads the table.
func (g *Guard) reader(ctx context.Context, k Key) (tableReader, error) {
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

// sqliteFile returns the path of the main database, and takes no lock on it.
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
		return c, false, nil // an ORM also takes an expression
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

// references describes the columns that hold key's IDs: those that the ORM named,
// and those with a foreign key. Unlike adopt it guesses none from their names,
// since nobody reads a plan before a guard lowers a limit.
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

type storeQuerier struct{ g *Guard }

func (q storeQuerier) Select(ctx context.Context, dest any, query string, args ...any) error {
	ctx, cancel := q.g.bounded(ctx)
	defer cancel()
	return q.g.store.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error { return tx.Select(ctx, dest, query, args...) })
}
