// Package demotest runs the examples on real databases.
package demotest

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/examples/internal/demo"
	"github.com/allot/allot/internal/testdb"
)

// Each runs f on a fresh database of each kind that the examples support.
func Each(t *testing.T, f func(t *testing.T, db *testdb.DB)) {
	testdb.Each(t, f, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

// Database returns db as the examples take it.
func Database(db *testdb.DB) demo.Database {
	return demo.Database{DB: db.DB, Driver: db.Driver, DSN: db.DSN}
}

// Check runs an example twice. The first run must print want, and between them
// they must print just what the query reads back.
func Check(t *testing.T, run func(context.Context, demo.Database, io.Writer) error, want, query string) {
	Each(t, func(t *testing.T, db *testdb.DB) {
		var out strings.Builder
		for range 2 {
			if err := run(t.Context(), Database(db), &out); err != nil {
				t.Fatal(err)
			}
		}
		if stored := Lines(t, db, query); !strings.HasPrefix(out.String(), want) || out.String() != stored {
			t.Errorf("printed:\n%s\nstored:\n%s\nwant both to start with:\n%s", &out, stored, want)
		}
	})
}

// Lines returns the one column that a query selects, a line for each row.
func Lines(t *testing.T, db *testdb.DB, query string) string {
	t.Helper()
	var lines []string
	if err := sqlx.NewDb(db.DB, db.Driver).Select(&lines, query); err != nil {
		t.Fatal(err)
	}
	return strings.Join(lines, "\n") + "\n"
}

// Items reads the stored items in the form that the examples print.
const Items = "SELECT CONCAT('order ', o.id, ' item ', i.id, ' ', product) FROM items i JOIN orders o ON o.id = i.order_id ORDER BY i.id"

// Orders reads the stored orders in the form that the examples print.
const Orders = "SELECT CONCAT('order ', id, ' ', customer) FROM orders ORDER BY id"
