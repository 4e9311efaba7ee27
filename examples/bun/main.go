// Bun stores a slice of orders with bun, in the database at ALLOT_DSN.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/migrations"
)

type Order struct {
	ID       int64 `bun:",pk"` // not autoincrement: on MySQL bun would renumber a slice
	Customer string
}

type allocatorKey struct{}

// BeforeAppendModel runs for each row that bun writes.
func (o *Order) BeforeAppendModel(ctx context.Context, query bun.Query) (err error) {
	if _, inserting := query.(*bun.InsertQuery); !inserting || o.ID != 0 {
		return nil
	}
	a, ok := ctx.Value(allocatorKey{}).(*allocator.Allocator)
	if !ok {
		return errors.New("the context carries no allocator")
	}
	o.ID, err = a.Next(ctx, "order")
	return err
}

func main() {
	if err := run(context.Background(), os.Getenv("ALLOT_DSN"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func open(db *sql.DB) *bun.DB {
	if _, ok := db.Driver().(*stdlib.Driver); ok {
		return bun.NewDB(db, pgdialect.New())
	}
	return bun.NewDB(db, mysqldialect.New())
}

func run(ctx context.Context, url string, out io.Writer) error {
	db, err := connect.Open(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := migrations.Up(ctx, db); err != nil {
		return err
	}
	a, err := allocator.Open(ctx, "", url, allocator.Config{})
	if err != nil {
		return err
	}
	defer a.Close()
	if err := a.EnsureTag(ctx, allocator.Tag{Name: "order", Start: 1001}); err != nil {
		return err
	}

	bdb := open(db)
	if _, err := bdb.NewCreateTable().Model((*Order)(nil)).IfNotExists().Exec(ctx); err != nil {
		return err
	}

	ctx = context.WithValue(ctx, allocatorKey{}, a)
	orders := []Order{{Customer: "north"}, {Customer: "south"}}
	if _, err := bdb.NewInsert().Model(&orders).Exec(ctx); err != nil {
		return err
	}

	for _, o := range orders {
		fmt.Fprintf(out, "order %d %s\n", o.ID, o.Customer)
	}
	return nil
}
