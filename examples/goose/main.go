// Goose runs Allot's migrations beside an application's own, in the database at
// ALLOT_DSN. One of the application's migrations takes an ID from Allot.
package main

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/migrations"
)

//go:embed *.sql
var files embed.FS

func main() {
	if err := run(context.Background(), os.Getenv("ALLOT_DSN"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// seed is the application's migration 2.
func seed(a *allocator.Allocator) *goose.Migration {
	return goose.NewGoMigration(2, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		if err := a.EnsureTag(ctx, allocator.Tag{Name: "order", Start: 1001}); err != nil {
			return err
		}
		id, err := a.Next(ctx, "order")
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO orders (id, customer) VALUES (%d, 'house')", id))
		return err
	}}, nil)
}

func run(ctx context.Context, url string, out io.Writer) error {
	db, err := connect.Open(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	driver, err := connect.DriverName(url)
	if err != nil {
		return err
	}
	dialect := map[string]goose.Dialect{"mysql": goose.DialectMySQL, "pgx": goose.DialectPostgres}[driver]

	if err := migrations.Up(ctx, db); err != nil {
		return err
	}
	a, err := allocator.Open(ctx, "", url, allocator.Config{})
	if err != nil {
		return err
	}
	defer a.Close()
	provider, err := goose.NewProvider(dialect, db, files, goose.WithGoMigrations(seed(a)))
	if err != nil {
		return err
	}
	applied, err := provider.Up(ctx)
	if err != nil {
		return err
	}

	fmt.Fprintf(out, "applied %d migration(s)\n", len(applied))
	return nil
}
