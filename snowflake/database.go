package snowflake

import (
	"context"
	"database/sql"
	"errors"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// sqlDatabase is the [leaseDatabase] of an allocator: the tables allot_snowflake and
// allot_leases.
type sqlDatabase struct{ store *counter.Store }

func (d sqlDatabase) commitGrant(ctx context.Context, rule func(leaseTables) (grant, error)) error {
	return d.store.History.Issue(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (history.View, error) {
		tables, err := d.read(ctx, tx, true)
		if err != nil {
			return tables.view, err
		}
		g, err := rule(tables)
		if err != nil {
			return tables.view, err
		}
		if err := d.writeShared(ctx, tx, tables, g.shared); err != nil {
			return tables.view, err
		}
		return tables.view, d.writeLeases(ctx, tx, tables, g.leases)
	})
}

func (d sqlDatabase) commitRelease(ctx context.Context, rule func(leaseTables) []leaseRow) error {
	return d.store.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		tables, err := d.read(ctx, tx, true)
		if err != nil {
			return err
		}
		return d.writeLeases(ctx, tx, tables, rule(tables))
	})
}

func (d sqlDatabase) recordRewind(ctx context.Context, v history.View) error {
	return d.store.History.RecordRewind(ctx, v, "a running process saw its Snowflake lease go back")
}

// snapshot reads the tables in a transaction of its own, with no lock.
func (d sqlDatabase) snapshot(ctx context.Context) (tables leaseTables, err error) {
	err = d.store.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		tables, err = d.read(ctx, tx, false)
		return err
	})
	return tables, err
}

// read reads the tables. With lock, it locks the shared row, so that writers take turns.
func (d sqlDatabase) read(ctx context.Context, tx *sqltx.Tx, lock bool) (tables leaseTables, err error) {
	err = tx.Get(ctx, &tables.shared, d.store.Dialect.SelectSnowflakeRow(lock))
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return tables, err
	}
	var rows []leaseRow
	if err := tx.Select(ctx, &rows, sqltext.SelectLeases); err != nil {
		return tables, err
	}
	tables.leases = make(map[int]leaseRow, len(rows))
	for _, row := range rows {
		tables.leases[row.Worker] = row
	}
	tables.view, err = d.store.History.Read(ctx, tx)
	return tables, err
}

// writeShared writes the row even if only its revision changes. A Galera node's locks do
// not reach the other nodes, and it is this write that makes their grants conflict.
func (d sqlDatabase) writeShared(ctx context.Context, tx *sqltx.Tx, old leaseTables, row sharedRow) error {
	args := []any{row.Layout, row.AppliedFailover, row.RegularBlockedUntil, row.SpareBlockedUntil, old.shared.Revision}
	if old.shared.Layout == "" {
		return tx.Insert(ctx, d.store.Dialect.InsertSnowflakeRow(), args...)
	}
	return tx.CompareAndSwap(ctx, d.store.Dialect.UpdateSnowflakeRow(), args...)
}

// writeLeases returns [sqltx.ErrConflict] if one of the rows has changed since old was read.
func (d sqlDatabase) writeLeases(ctx context.Context, tx *sqltx.Tx, old leaseTables, rows []leaseRow) error {
	for _, row := range rows {
		args := []any{row.Token, row.Holder, row.From, row.Until, row.Worker}
		var err error
		switch stored, exists := old.leases[row.Worker]; {
		case !exists:
			err = tx.Insert(ctx, d.store.Dialect.InsertLease(), args...)
		case stored != row:
			err = tx.CompareAndSwap(ctx, d.store.Dialect.UpdateLease(), append(args, stored.Token, stored.Until)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
