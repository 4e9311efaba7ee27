package migrations

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/pressly/goose/v3/database"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// versions implements goose's Store on Allot's version table. goose's own store does
// not do: its inserts fail when they are repeated, and its table has a TIMESTAMP,
// which on MySQL needs parseTime in the DSN and ends in 2038.
type versions struct{ d sqltext.Dialect }

// createdByAllot is a version that stands for no migration. Its row says that Up
// created id_generator, so Down may drop that table.
const createdByAllot = -1

var _ database.Store = versions{}

func (versions) Tablename() string { return sqltext.VersionTable }

func (v versions) TableExists(ctx context.Context, db database.DBTxConn) (bool, error) {
	applied, err := v.applied(ctx, db)
	return len(applied) > 0, err
}

func (versions) CreateVersionTable(ctx context.Context, db database.DBTxConn) error {
	_, err := db.ExecContext(ctx, sqltext.CreateVersionTable)
	return err
}

func (v versions) Insert(ctx context.Context, db database.DBTxConn, req database.InsertRequest) error {
	_, err := db.ExecContext(ctx, v.d.InsertVersion(req.Version))
	return err
}

func (versions) Delete(ctx context.Context, db database.DBTxConn, version int64) error {
	_, err := db.ExecContext(ctx, sqltext.DeleteVersion(version))
	return err
}

func (v versions) GetMigration(ctx context.Context, db database.DBTxConn, version int64) (*database.GetMigrationResult, error) {
	applied, err := v.applied(ctx, db)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(applied, version) {
		return nil, database.ErrVersionNotFound
	}
	return &database.GetMigrationResult{IsApplied: true}, nil
}

func (v versions) GetLatestVersion(ctx context.Context, db database.DBTxConn) (int64, error) {
	applied, err := v.applied(ctx, db)
	if err != nil {
		return 0, err
	}
	if len(applied) == 0 {
		return 0, database.ErrVersionNotFound
	}
	return applied[0], nil
}

func (v versions) ListMigrations(ctx context.Context, db database.DBTxConn) ([]*database.ListMigrationsResult, error) {
	applied, err := v.applied(ctx, db)
	var list []*database.ListMigrationsResult
	for _, version := range applied {
		list = append(list, &database.ListMigrationsResult{Version: version, IsApplied: true})
	}
	return list, err
}

// applied returns the recorded versions, highest first.
func (v versions) applied(ctx context.Context, db database.DBTxConn) ([]int64, error) {
	rows, err := v.query(ctx, db, sqltext.SelectVersions)
	return slices.DeleteFunc(rows, func(version int64) bool { return version == createdByAllot }), err
}

// pending returns the migrations that have not been recorded, lowest first.
func (v versions) pending(ctx context.Context, db *sql.DB) ([]sqltext.Migration, error) {
	applied, err := v.applied(ctx, db)
	if err != nil {
		return nil, err
	}
	all, err := v.d.Migrations()
	return slices.DeleteFunc(all, func(m sqltext.Migration) bool { return slices.Contains(applied, m.Version) }), err
}

// createdTable reports whether Allot is known to have created id_generator.
func (v versions) createdTable(ctx context.Context, db *sql.DB) (bool, error) {
	rows, err := v.query(ctx, db, sqltext.SelectVersions)
	return slices.Contains(rows, createdByAllot), err
}

// query selects one integer column. A missing table counts as an empty one.
func (v versions) query(ctx context.Context, db database.DBTxConn, query string) ([]int64, error) {
	conn, ok := db.(sqltx.Beginner)
	if !ok {
		return nil, errors.New("goose read the version table inside a transaction")
	}
	values, err := sqltx.Column[int64](ctx, conn, query)
	if sqlerr.Classify(v.d, err) == sqlerr.Missing {
		return nil, nil
	}
	return values, err
}

// execAndCommit runs statements in a transaction, so that they are committed even on a
// connection with autocommit off.
func execAndCommit(ctx context.Context, db *sql.DB, statements ...string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}
