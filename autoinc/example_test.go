package autoinc_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/migrations"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "allot")
	check(err)
	defer os.RemoveAll(dir)
	db, err := sql.Open("sqlite", filepath.Join(dir, "ids.db"))
	check(err)
	defer db.Close()
	check(migrations.Up(ctx, db))
	a, err := allocator.New(ctx, db, allocator.Config{})
	check(err)
	defer a.Close()

	tickets, err := autoinc.New(ctx, a, autoinc.Config{})
	check(err)
	id, err := tickets.Next(ctx)
	check(err)
	batch := make([]int64, 3)
	check(tickets.Fill(ctx, batch))
	fmt.Println(id, batch)
	// Output: 1 [2 3 4]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
