// Schema keeps Allot's tables in the schema "ids" of the PostgreSQL database at
// the URL in ALLOT_DSN, and the application's in its usual one.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/migrations"
)

func main() {
	if err := run(context.Background(), os.Getenv("ALLOT_DSN"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// openAllocator gives Allot a search path of its own. The application's stays as it is.
func openAllocator(ctx context.Context, url string) (*allocator.Allocator, error) {
	if strings.Contains(url, "?") {
		url += "&search_path=ids"
	} else {
		url += "?search_path=ids"
	}
	db, err := connect.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE SCHEMA IF NOT EXISTS ids"); err != nil {
		return nil, err
	}
	if err := migrations.Up(ctx, db); err != nil {
		return nil, err
	}
	return allocator.Open(ctx, "", url, allocator.Config{})
}

func run(ctx context.Context, url string, out io.Writer) error {
	a, err := openAllocator(ctx, url)
	if err != nil {
		return err
	}
	defer a.Close()
	if err := a.EnsureTag(ctx, allocator.Tag{Name: "order", Start: 1001}); err != nil {
		return err
	}

	db, err := connect.Open(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, customer TEXT NOT NULL)"); err != nil {
		return err
	}
	id, err := a.Next(ctx, "order")
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, "INSERT INTO orders (id, customer) VALUES ($1, 'north')", id); err != nil {
		return err
	}
	fmt.Fprintf(out, "order %d north\n", id)
	return nil
}
