package snowflake_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/snowflake"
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

	gen, err := snowflake.Lease(ctx, a, snowflake.Config{})
	check(err)
	defer gen.Close()
	id, err := gen.Next(ctx)
	check(err)
	parts, err := gen.Layout().Decode(id)
	check(err)
	fmt.Println("worker", parts.Worker)
	// Output: worker 0
}

func ExampleLayout_Bounds() {
	day := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	lowest, highest, err := snowflake.Default().Bounds(day, day.AddDate(0, 0, 1))
	check(err)
	fmt.Println("WHERE id BETWEEN", lowest, "AND", highest)
	// Output: WHERE id BETWEEN 397539488563200000 AND 397901876428799999
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
