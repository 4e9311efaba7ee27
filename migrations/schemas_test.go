package migrations_test

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// withSearchPath returns db as a connection that names a search path.
func withSearchPath(t *testing.T, db *testdb.DB, path string) *testdb.DB {
	pool, err := sql.Open(db.Driver, db.With("search_path="+path))
	expect.NoError(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	other := *db
	other.DB = pool
	return &other
}

func TestTablesInAnotherSchemaAreNamedAndASecondSetNeedsItsSchemaNamed(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	execAll(t, db, `CREATE SCHEMA "Ids"; CREATE SCHEMA tenant`)
	ids := withSearchPath(t, db, "%22Ids%22")
	expect.NoError(t, migrations.Up(t.Context(), ids.DB))
	expectNext(t, ids, 1)

	// The default path, and one that falls through to public, name no schema.
	for _, unaware := range []*testdb.DB{db, withSearchPath(t, db, "typo,public")} {
		_ = expectRefusal(t, unaware, `schema "Ids"`, "search_path=")
		_, err := allocator.New(t.Context(), unaware.DB, allocator.Config{})
		if !errors.Is(err, allot.ErrSchema) || !strings.Contains(err.Error(), `schema "Ids"`) || strings.Contains(err.Error(), "migrate up") {
			t.Errorf("got %v", err)
		}
	}
	// Nor does a default of the database's.
	db.MustExec(t, "ALTER DATABASE "+db.Name+" SET search_path = tenant")
	_ = expectRefusal(t, db.Via(t, db.Addr), `schema "Ids"`)

	tenant := withSearchPath(t, db, "tenant")
	expect.NoError(t, migrations.Up(t.Context(), tenant.DB))
	expectNext(t, tenant, 1)
	expectNext(t, ids, 2)
}

func TestATableLaterOnTheSearchPathIsNotHiddenByANewOne(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	execAll(t, db, "CREATE SCHEMA app;"+create(usual)+";"+insertRow+"('order', 41000, 500)")
	app := withSearchPath(t, db, "app,public")
	_ = expectRefusal(t, app, "search_path=public")
	expect.NoError(t, migrations.Up(t.Context(), withSearchPath(t, db, "public").DB))
	expectFullUse(t, app)
}

func TestAnUnrelatedTableInAnotherSchemaIsNoObstacleAndAMissingSchemaIsNamed(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	execAll(t, db, "CREATE SCHEMA legacy; CREATE TABLE legacy.id_generator (id SERIAL, stub TEXT)")
	_ = expectRefusal(t, withSearchPath(t, db, "typo"), "CREATE SCHEMA")
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	expectNext(t, db, 1)
}

// These servers are not installed. A version() function that hides PostgreSQL's own
// gives their answers instead.
func TestAServerThatOnlySpeaksTheProtocolIsRefusedByNameBeforeAnyChange(t *testing.T) {
	t.Parallel()
	db := withSearchPath(t, testdb.New(t, testdb.Postgres), "public,pg_catalog")
	for version, name := range map[string]string{
		"8.0.11-TiDB-v7.5.1": "TiDB",
		"PostgreSQL 11.2-YB-2.20.0.0-b0 on x86_64-pc-linux-gnu": "YugabyteDB",
		"5.7.25-OceanBase_CE-v4.2.1.0":                          "OceanBase",
		"8.0.30-Vitess":                                         "Vitess",
		"CockroachDB CCL v23.1.11":                              "CockroachDB",
	} {
		db.MustExec(t, "CREATE OR REPLACE FUNCTION public.version() RETURNS text LANGUAGE sql AS $$ SELECT '"+version+"'::text $$")
		err := migrations.Up(t.Context(), db.DB)
		if !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), "the server is "+name) || len(schemaOf(t, db)) > 0 {
			t.Errorf("%s: got %v, and tables %v", version, err, schemaOf(t, db))
		}
	}
}
