package gapless_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/allot/allot/gapless"
	"github.com/allot/allot/migrations"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	check(migrations.Up(ctx, db))

	invoices, err := gapless.New(ctx, db, gapless.Config{
		Name: "invoice", Format: "INV/{fy}-{fy_end:2}/{n:5}", YearStarts: time.April,
	})
	check(err)

	date := time.Date(2027, time.January, 2, 0, 0, 0, 0, time.UTC)
	for _, paid := range []bool{true, false, true} {
		tx, err := db.BeginTx(ctx, nil)
		check(err)
		number, err := invoices.NextAt(ctx, tx, "acme", date)
		check(err)
		// Store the invoice here, in tx.
		if paid {
			check(tx.Commit())
			fmt.Println(number)
		} else {
			check(tx.Rollback()) // gives the number back
		}
	}
	// Output:
	// INV/2026-27/00001
	// INV/2026-27/00002
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
