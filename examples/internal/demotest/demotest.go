// Package demotest runs the examples on real databases.
package demotest

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// Each runs f on a fresh database of each kind. No kinds means the three servers.
func Each(t *testing.T, f func(t *testing.T, db *testdb.DB), kinds ...testdb.Kind) {
	if len(kinds) == 0 {
		kinds = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}
	}
	testdb.Each(t, f, kinds...)
}

// Allocator migrates db and returns an allocator whose tags start at 1001, as the examples' do.
func Allocator(t *testing.T, db *testdb.DB, tags ...string) *allocator.Allocator {
	t.Helper()
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	a, err := allocator.Open(t.Context(), "", db.URL, allocator.Config{})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	for _, tag := range tags {
		expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: tag, Start: 1001}))
	}
	return a
}

// Check runs an example twice on each of the given kinds of database, as [Each]
// chooses them. Its output must start with want. The output of both runs together must
// equal what query reads from the database.
func Check(t *testing.T, run func(ctx context.Context, url string, out io.Writer) error, want, query string, kinds ...testdb.Kind) {
	Each(t, func(t *testing.T, db *testdb.DB) {
		var out strings.Builder
		for range 2 {
			expect.NoError(t, run(t.Context(), db.URL, &out))
		}
		if stored := Lines(t, db, query); !strings.HasPrefix(out.String(), want) || out.String() != stored {
			t.Errorf("printed:\n%s\nstored:\n%s\nwant both to start with:\n%s", &out, stored, want)
		}
	}, kinds...)
}

// Lines returns the one column that a query selects, a line for each row.
func Lines(t *testing.T, db *testdb.DB, query string) string {
	t.Helper()
	var lines []string
	expect.NoError(t, sqlx.NewDb(db.DB, db.Driver).Select(&lines, query))
	return strings.Join(lines, "\n") + "\n"
}

// Items reads the stored items in the form that the examples print.
const Items = "SELECT CONCAT('order ', o.id, ' item ', i.id, ' ', product) FROM items i JOIN orders o ON o.id = i.order_id ORDER BY i.id"

// Orders reads the stored orders in the form that the examples print.
const Orders = "SELECT CONCAT('order ', id, ' ', customer) FROM orders ORDER BY id"
