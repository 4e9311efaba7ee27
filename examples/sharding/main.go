// Sharding spreads orders over the databases at ALLOT_DSN and SHARD_DSN. The first
// also holds the one counter that both draw from.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot"
	"github.com/allot/allot/examples/internal/demo"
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
	if err := run(context.Background(), os.Stdout, demo.FromEnv("ALLOT_DSN"), demo.FromEnv("SHARD_DSN")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dbs ...demo.Database) error {
	a, err := dbs[0].Allocator(ctx, "order")
	if err != nil {
		return err
	}
	defer a.Close()
	orders := Orders{ids: a.Sequence("order")}
	for _, db := range dbs {
		if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, customer TEXT NOT NULL)"); err != nil {
			return err
		}
		orders.shards = append(orders.shards, sqlx.NewDb(db.DB, db.Driver))
	}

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
