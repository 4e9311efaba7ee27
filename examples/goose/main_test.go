package main

import (
	"strings"
	"testing"

	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestEachHistoryIsAppliedOnceAndKeptApart(t *testing.T) {
	demotest.Each(t, func(t *testing.T, db *testdb.DB) {
		var out strings.Builder
		for range 2 {
			expect.NoError(t, run(t.Context(), db.URL, &out))
		}
		stored, version := demotest.Lines(t, db, demotest.Orders), db.Int(t, "SELECT MAX(version_id) FROM goose_db_version")
		if out.String() != "applied 2 migration(s)\napplied 0 migration(s)\n" || stored != "order 1001 house\n" || version != 2 {
			t.Errorf("printed %q and stored %q, at version %d", &out, stored, version)
		}
	})
}
