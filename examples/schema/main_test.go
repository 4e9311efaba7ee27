package main

import (
	"strings"
	"testing"

	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestOnlyTheApplicationsTableIsInPublic(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	var out strings.Builder
	for range 2 {
		expect.NoError(t, run(t.Context(), db.URL, &out))
	}
	if stored := demotest.Lines(t, db, demotest.Orders); stored != "order 1001 north\norder 1002 north\n" || out.String() != stored {
		t.Errorf("printed:\n%s\nstored:\n%s", &out, stored)
	}
	public := demotest.Lines(t, db, "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
	if counter := db.Int(t, "SELECT max_id FROM ids.id_generator WHERE biz_tag = 'order'"); public != "orders\n" || counter != 1002 {
		t.Errorf("public holds %q, and the counter is at %d", public, counter)
	}
}
