// Pgxpool stores an order and its items with pgxpool and sqlc-style queries, in
// the PostgreSQL database at ALLOT_DSN.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib" // also registers the driver that allocator.Open uses

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/migrations"
)

const schema = `
CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, customer TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS items (id BIGINT PRIMARY KEY, order_id BIGINT NOT NULL REFERENCES orders, product TEXT NOT NULL)`

// A Shop takes generators, not the allocator, so that a test can give it fakes.
type Shop struct {
	pool          *pgxpool.Pool
	orders, items allot.Generator
}

// Place takes every ID before the transaction begins. It needs no RETURNING, so it can
// insert the items with COPY.
func (s Shop) Place(ctx context.Context, customer string, products ...string) ([]CreateItemsParams, error) {
	orderID, err := s.orders.Next(ctx)
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(products))
	if err := s.items.Fill(ctx, ids); err != nil {
		return nil, err
	}
	items := make([]CreateItemsParams, len(products))
	for i, product := range products {
		items[i] = CreateItemsParams{ID: ids[i], OrderID: orderID, Product: product}
	}
	return items, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := New(tx).CreateOrder(ctx, CreateOrderParams{ID: orderID, Customer: customer}); err != nil {
			return err
		}
		_, err := New(tx).CreateItems(ctx, items)
		return err
	})
}

func main() {
	if err := run(context.Background(), os.Getenv("ALLOT_DSN"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	if err := migrations.Up(ctx, db); err != nil {
		return err
	}
	a, err := allocator.Open(ctx, "pgx", url, allocator.Config{})
	if err != nil {
		return err
	}
	defer a.Close()

	for _, tag := range []string{"order", "item"} {
		if err := a.EnsureTag(ctx, allocator.Tag{Name: tag, Start: 1001}); err != nil {
			return err
		}
	}
	if _, err := pool.Exec(ctx, schema); err != nil {
		return err
	}
	items, err := Shop{pool, a.Sequence("order"), a.Sequence("item")}.Place(ctx, "north", "tea", "rice")
	if err != nil {
		return err
	}
	for _, item := range items {
		fmt.Fprintf(out, "order %d item %d %s\n", item.OrderID, item.ID, item.Product)
	}
	return nil
}
