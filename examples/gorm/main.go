// Gorm stores an order and its items with GORM, in the database at ALLOT_DSN.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/allot/allot/examples/internal/demo"
	"github.com/allot/allot/gormid"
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
	if err := run(context.Background(), demo.FromEnv("ALLOT_DSN"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, db demo.Database, out io.Writer) error {
	a, err := db.Allocator(ctx, "order", "item")
	if err != nil {
		return err
	}
	defer a.Close()

	dialector := mysql.New(mysql.Config{Conn: db.DB})
	if db.IsPostgres() {
		dialector = postgres.New(postgres.Config{Conn: db.DB})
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
