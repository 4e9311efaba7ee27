// Gorm stores an order and its items with GORM, in the database at ALLOT_DSN.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/gormid"
	"github.com/allot/allot/migrations"
)

type Order struct {
	gorm.Model
	Customer string
	Items    []Item
}

type Item struct {
	ID      int64
	OrderID uint
	Product string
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

	dialector := mysql.New(mysql.Config{Conn: db})
	if _, ok := db.Driver().(*stdlib.Driver); ok {
		dialector = postgres.New(postgres.Config{Conn: db})
	}
	gdb, err := gorm.Open(dialector)
	if err != nil {
		return err
	}
	if err := gdb.AutoMigrate(&Order{}, &Item{}); err != nil {
		return err
	}

	err = gdb.Use(gormid.New(a).Assign(&Order{}, "order").Assign(&Item{}, "item"))
	if err != nil {
		return err
	}
	order := Order{Customer: "north", Items: []Item{{Product: "tea"}, {Product: "rice"}}}
	if err := gdb.WithContext(ctx).Create(&order).Error; err != nil {
		return err
	}

	for _, item := range order.Items {
		fmt.Fprintf(out, "order %d item %d %s\n", order.ID, item.ID, item.Product)
	}
	return nil
}
