// Ent stores orders and their items in bulk with ent, in the database at ALLOT_DSN.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"

	"entgo.io/ent"
	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/entid"
	"github.com/allot/allot/examples/ent/model"
	"github.com/allot/allot/examples/ent/model/item"
	"github.com/allot/allot/examples/ent/model/order"
	"github.com/allot/allot/migrations"
)

func main() {
	if err := run(context.Background(), os.Getenv("ALLOT_DSN"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func entDriver(db *sql.DB) dialect.Driver {
	if _, ok := db.Driver().(*stdlib.Driver); ok {
		return entsql.OpenDB(dialect.Postgres, db)
	}
	return entsql.OpenDB(dialect.MySQL, db)
}

func newClient(base dialect.Driver, a *allocator.Allocator) *model.Client {
	drv := entid.Wrap(base)
	client := model.NewClient(model.Driver(drv))
	client.Order.Use(entid.Hook[ent.Mutator](drv, order.Table, a.Sequence("order")))
	client.Item.Use(entid.Hook[ent.Mutator](drv, item.Table, a.Sequence("item")))
	return client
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

	client := newClient(entDriver(db), a)
	if err := client.Schema.Create(ctx); err != nil {
		return err
	}

	items, err := client.Item.CreateBulk(
		client.Item.Create().SetProduct("tea"),
		client.Item.Create().SetProduct("rice"),
	).Save(ctx)
	if err != nil {
		return err
	}
	orders, err := client.Order.CreateBulk(
		client.Order.Create().SetCustomer("north").AddItems(items[0]),
		client.Order.Create().SetCustomer("south").AddItems(items[1]),
	).Save(ctx)
	if err != nil {
		return err
	}

	for i, o := range orders {
		fmt.Fprintf(out, "order %d item %d %s\n", o.ID, items[i].ID, items[i].Product)
	}
	return nil
}
