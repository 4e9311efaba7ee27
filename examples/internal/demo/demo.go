// Package demo is the start-up code that the examples share.
package demo

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/dsn"
	"github.com/allot/allot/migrations"
)

// A Database is an open pool and the arguments of sql.Open that lead to it.
type Database struct {
	*sql.DB
	Driver, DSN string
}

// FromEnv opens the MySQL, MariaDB or PostgreSQL database that an environment
// variable names, or ends the program.
func FromEnv(name string) Database {
	target, err := dsn.Parse(os.Getenv(name))
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	if target.Driver == dsn.SQLite {
		log.Fatalf("%s: the examples need MySQL, MariaDB or PostgreSQL", name)
	}
	db, err := target.Open()
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	return Database{db, target.Driver, target.DSN}
}

// IsPostgres tells PostgreSQL from MySQL and MariaDB.
func (db Database) IsPostgres() bool { return db.Driver == "pgx" }

// Allocator installs Allot's table and the tags if they are missing, and opens an
// allocator. A real service leaves the first two to its deployment.
func (db Database) Allocator(ctx context.Context, tags ...string) (*allocator.Allocator, error) {
	if err := migrations.Up(ctx, db.DB); err != nil {
		return nil, err
	}
	a, err := allocator.Open(ctx, db.Driver, db.DSN, allocator.Config{})
	if err != nil {
		return nil, err
	}
	for _, tag := range tags {
		if err := a.EnsureTag(ctx, allocator.Tag{Name: tag, Start: 1001}); err != nil {
			_ = a.Close()
			return nil, fmt.Errorf("tag %s: %w", tag, err)
		}
	}
	return a, nil
}
