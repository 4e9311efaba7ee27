// Service goes from DATABASE_URL to its first ID.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql" // keep the drivers that you need
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/migrations"
)

func main() {
	ctx, url := context.Background(), os.Getenv("DATABASE_URL")
	db, err := connect.Open(ctx, url)
	check(err)
	check(migrations.Up(ctx, db))
	a, err := allocator.Open(ctx, "", url, allocator.Config{})
	check(err)
	defer a.Close()
	check(a.EnsureTag(ctx, allocator.Tag{Name: "order"}))
	id, err := a.Next(ctx, "order")
	check(err)

	fmt.Println(id)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
