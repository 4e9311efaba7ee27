package serial_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/serial"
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

	orders, err := serial.New(ctx, a, serial.Config{Tag: "order", Format: "ORD-{date}-{n:6}", Zone: "Asia/Shanghai"})
	check(err)
	number, err := orders.Next(ctx) // such as ORD-20270102-000001
	check(err)
	fmt.Println(number[len("ORD-20270102-"):])
	// Output: 000001
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
