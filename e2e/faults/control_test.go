package faults

import (
	"context"
	"database/sql"
	"sync"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/testdb"
)

// control is the textbook segment allocator. It is right as long as the database
// keeps what it has committed, so its duplicates show that a scenario lost writes
// and that the checker sees what follows.
var control = &scheme{
	name:        "control",
	requestSize: 100,
	open: func(_ context.Context, p *process) (allot.Generator, error) {
		dsn := waitingForLocks(p.driver, p.dsn)
		if p.driver == "pgx" { // for PgBouncer
			dsn += "&default_query_exec_mode=simple_protocol"
		}
		db, err := sql.Open(p.driver, dsn)
		return &textbook{db: db}, err
	},
	reserved: func(t *testing.T, db *testdb.DB) int64 { return db.Int(t, "SELECT max_id FROM control") },
}

// waitingForLocks returns a DSN as an app would write it if other processes share
// its database. By default SQLite fails at once on a lock.
func waitingForLocks(driver, dsn string) string {
	if driver == "sqlite" {
		return dsn + "?_pragma=busy_timeout(30000)"
	}
	return dsn
}

func createControl(t *testing.T, db *testdb.DB) {
	db.MustExec(t, "CREATE TABLE control (id INT PRIMARY KEY, max_id BIGINT NOT NULL)")
	db.MustExec(t, "INSERT INTO control VALUES (1, 0)")
}

type textbook struct {
	db *sql.DB

	mu           sync.Mutex // guards the fields below
	issued, last int64
}

func (g *textbook) Next(ctx context.Context) (int64, error) {
	var id [1]int64
	err := g.Fill(ctx, id[:])
	return id[0], err
}

func (g *textbook) Fill(ctx context.Context, ids []int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range ids {
		if g.issued == g.last {
			if err := g.reserve(ctx); err != nil {
				return err
			}
		}
		g.issued++
		ids[i] = g.issued
	}
	return nil
}

func (g *textbook) reserve(ctx context.Context) error {
	tx, err := g.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, "UPDATE control SET max_id = max_id + 100"); err != nil {
		return err
	}
	var last int64
	if err := tx.QueryRowContext(ctx, "SELECT max_id FROM control").Scan(&last); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	g.issued, g.last = last-100, last
	return nil
}
