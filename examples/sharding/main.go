// Sharding spreads orders over the databases at ALLOT_DSN and SHARD_DSN. The first
// also holds the one counter that both take their IDs from.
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

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/migrations"
)

type Orders struct {
	ids    allot.Generator
	shards []*sqlx.DB
}

func (o Orders) shard(id int64) *sqlx.DB { return o.shards[uint64(id)%uint64(len(o.shards))] }

// Place takes the ID first, because the ID picks the shard.
func (o Orders) Place(ctx context.Context, customer string) (int64, error) {
	id, err := o.ids.Next(ctx)
	if err != nil {
		return 0, err
	}
	db := o.shard(id)
	_, err = db.ExecContext(ctx, db.Rebind("INSERT INTO orders (id, customer) VALUES (?, ?)"), id, customer)
	return id, err
}

// Customer asks only the shard that has the order.
func (o Orders) Customer(ctx context.Context, id int64) (customer string, err error) {
	db := o.shard(id)
	err = db.GetContext(ctx, &customer, db.Rebind("SELECT customer FROM orders WHERE id = ?"), id)
	return customer, err
}

func main() {
	if err := run(context.Background(), os.Stdout, os.Getenv("ALLOT_DSN"), os.Getenv("SHARD_DSN")); err != nil {
		log.Fatal(err)
	}
}

func openShard(ctx context.Context, url string) (*sqlx.DB, error) {
	driver, err := connect.DriverName(url)
	if err != nil {
		return nil, err
	}
	db, err := connect.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	return sqlx.NewDb(db, driver), nil
}

func run(ctx context.Context, out io.Writer, urls ...string) error {
	var orders Orders
	for _, url := range urls {
		db, err := openShard(ctx, url)
		if err != nil {
			return err
		}
		defer db.Close()
		if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, customer TEXT NOT NULL)"); err != nil {
			return err
		}
		orders.shards = append(orders.shards, db)
	}
	if err := migrations.Up(ctx, orders.shards[0].DB); err != nil {
		return err
	}
	a, err := allocator.Open(ctx, "", urls[0], allocator.Config{})
	if err != nil {
		return err
	}
	defer a.Close()
	if err := a.EnsureTag(ctx, allocator.Tag{Name: "order", Start: 1001}); err != nil {
		return err
	}
	orders.ids = a.Sequence("order")

	for _, customer := range []string{"north", "south", "east", "west"} {
		id, err := orders.Place(ctx, customer)
		if err != nil {
			return err
		}
		stored, err := orders.Customer(ctx, id)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "order %d %s\n", id, stored)
	}
	return nil
}
