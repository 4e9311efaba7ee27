package dsn_test

import (
	"database/sql"
	"testing"

	"github.com/allot/allot/internal/dsn"
)

func open(t *testing.T, s string) *sql.DB {
	t.Helper()
	target, err := dsn.Parse(s)
	if err != nil {
		t.Fatal(err)
	}
	db, err := target.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
