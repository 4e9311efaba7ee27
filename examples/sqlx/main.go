// Sqlx stores an order and its items with plain SQL, in the database at ALLOT_DSN.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/migrations"
)

type Item struct {
	ID      int64  `db:"id"`
	OrderID int64  `db:"order_id"`
	Product string `db:"product"`
}

func main() {
	if err := run(context.Background(), os.Getenv("ALLOT_DSN"), os.Stdout); err != nil {
		log.Fatal(err)
	}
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
	for _, tag := range []string{"order", "item"} {
		if err := a.EnsureTag(ctx, allocator.Tag{Name: tag, Start: 1001}); err != nil {
			return err
		}
	}
	for _, table := range []string{
		"orders (id BIGINT PRIMARY KEY, customer TEXT NOT NULL)",
		"items (id BIGINT PRIMARY KEY, order_id BIGINT NOT NULL, product TEXT NOT NULL)",
	} {
		if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table); err != nil {
			return err
		}
	}

	driver, err := connect.DriverName(url)
	if err != nil {
		return err
	}
	items := []Item{{Product: "tea"}, {Product: "rice"}}
	if err := place(ctx, sqlx.NewDb(db, driver), a, "north", items); err != nil {
		return err
	}
	for _, item := range items {
		fmt.Fprintf(out, "order %d item %d %s\n", item.OrderID, item.ID, item.Product)
	}
	return nil
}

// place takes every ID before the transaction begins, so it has to read nothing back.
func place(ctx context.Context, db *sqlx.DB, a *allocator.Allocator, customer string, items []Item) error {
	orderID, err := a.Next(ctx, "order")
	if err != nil {
		return err
	}
	ids := make([]int64, len(items))
	if err := a.Fill(ctx, "item", ids); err != nil {
		return err
	}
	for i := range items {
		items[i].ID, items[i].OrderID = ids[i], orderID
	}

	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, tx.Rebind("INSERT INTO orders (id, customer) VALUES (?, ?)"), orderID, customer); err != nil {
		return err
	}
	if _, err := tx.NamedExecContext(ctx, "INSERT INTO items (id, order_id, product) VALUES (:id, :order_id, :product)", items); err != nil {
		return err
	}
	return tx.Commit()
}
