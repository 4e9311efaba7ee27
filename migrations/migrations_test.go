package migrations_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/pressly/goose/v3"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
	"github.com/allot/allot/sqlgen"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func expectApplied(t *testing.T, db *sql.DB, want bool) {
	t.Helper()
	all, err := migrations.Status(t.Context(), db)
	expect.NoError(t, err)
	if len(all) < 2 || slices.ContainsFunc(all, func(m migrations.Migration) bool { return m.Applied != want }) {
		t.Fatalf("got %+v, want Applied %v", all, want)
	}
}

func expectNext(t *testing.T, db *testdb.DB, want int64) {
	t.Helper()
	a, err := allocator.New(t.Context(), db.DB, allocator.Config{})
	expect.NoError(t, err)
	defer a.Close()
	expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "order"}))
	if id, err := a.Next(t.Context(), "order"); err != nil || id != want {
		t.Fatalf("got %d, %v; want %d", id, err, want)
	}
}

// Migrating is slow, so one database goes through all of these in order. It does not
// run beside other tests, because it writes to goose's global registry.
func TestADatabaseFromItsFirstUpToItsLastDown(t *testing.T) {
	goose.AddNamedMigrationContext("00001_app.go", func(context.Context, *sql.Tx) error { return errors.New("the app's migration ran") }, nil)
	t.Cleanup(goose.ResetGlobalMigrations)
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		stage := func(name string, check func(t *testing.T)) {
			if !t.Run(name, check) {
				t.FailNow()
			}
		}
		expectDownRefused := func(t *testing.T, word string) {
			t.Helper()
			expect.Error(t, migrations.Down(t.Context(), db.DB), allot.ErrUnsafe, word)
		}
		runAppsOwnGoose(t, db)
		appsSchema := schemaOf(t, db)

		stage("Status and Down change nothing before Up", func(t *testing.T) {
			expectApplied(t, db.DB, false)
			expectSchema(t, db, appsSchema)
			expect.NoError(t, migrations.Down(t.Context(), db.DB))
			expectApplied(t, db.DB, false)
			expectSchema(t, db, appsSchema)
		})
		stage("Down removes all that Up made, and Up can follow it", func(t *testing.T) {
			expect.NoError(t, migrations.Up(t.Context(), db.DB))
			expect.NoError(t, migrations.Down(t.Context(), db.DB))
			expectApplied(t, db.DB, false)
			expectSchema(t, db, appsSchema)
			expect.NoError(t, migrations.Up(t.Context(), db.DB))
		})
		if db.Driver == "mysql" {
			stage("no column ends in 2038", func(t *testing.T) {
				const count = "SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = DATABASE() AND data_type = 'timestamp' AND table_name <> 'goose_db_version'"
				expect.Equal(t, "TIMESTAMP columns", db.Int(t, count), 0)
			})
		}
		stage("Down is refused while a lease or a series exists", func(t *testing.T) {
			a := expect.Value(allocator.New(t.Context(), db.DB, allocator.Config{}))
			defer a.Close()
			generator := expect.Value(snowflake.Lease(t.Context(), a, snowflake.Config{}))
			expectDownRefused(t, "lease")
			expect.NoError(t, generator.Close())
			expect.Value(serial.New(t.Context(), a, serial.Config{Tag: "order", Format: "{date}-{n:6}"}))
			expectDownRefused(t, "series")
		})
		stage("Down is refused while a tag exists", func(t *testing.T) {
			expectNext(t, db, 1)
			expectDownRefused(t, "1 tag(s)")
			expectNext(t, db, 2)
		})
		if db.Kind != testdb.SQLite { // which always commits the DDL and the version row together
			stage("Up finishes after a crash between the DDL and the version row", func(t *testing.T) {
				db.MustExec(t, "DELETE FROM allot_schema_version WHERE version_id >= 0")
				expect.NoError(t, migrations.Up(t.Context(), db.DB))
				expectApplied(t, db.DB, true)
				expectNext(t, db, 3)
			})
		}
		stage("ForceDown leaves the application's own goose alone", func(t *testing.T) {
			expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
			expectApplied(t, db.DB, false)
			expectSchema(t, db, appsSchema)
			expect.Equal(t, "the application's version", db.Int(t, "SELECT MAX(version_id) FROM goose_db_version"), 1)
		})
	})
}

// runAppsOwnGoose applies a migration as the application would.
func runAppsOwnGoose(t *testing.T, db *testdb.DB) {
	dialect := map[string]goose.Dialect{"mysql": goose.DialectMySQL, "pgx": goose.DialectPostgres, "sqlite": goose.DialectSQLite3}[db.Driver]
	files := fstest.MapFS{"00001_users.sql": {Data: []byte("-- +goose Up\nCREATE TABLE users (id BIGINT);\n")}}
	provider := expect.Value(goose.NewProvider(dialect, db.DB, files, goose.WithDisableGlobalRegistry(true)))
	expect.Value(provider.Up(t.Context()))
}

func upTogether(t *testing.T, db *testdb.DB, dsn string) {
	var wg sync.WaitGroup
	for range 20 {
		replica, err := sql.Open(db.Driver, dsn)
		expect.NoError(t, err)
		defer replica.Close()
		replica.SetMaxOpenConns(1)
		wg.Go(func() {
			if err := migrations.Up(t.Context(), replica); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	expectApplied(t, db.DB, true)
	expectNext(t, db, 1)
}

func TestTwentyReplicasWithAPoolOfOneAllSucceed(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) { upTogether(t, db, db.DSN) })
	t.Run("autocommit off", func(t *testing.T) {
		t.Parallel()
		testdb.Each(t, func(t *testing.T, db *testdb.DB) { upTogether(t, db, db.With("autocommit=0")) }, testdb.MySQL, testdb.MariaDB)
	})
	t.Run("PgBouncer", func(t *testing.T) {
		t.Parallel()
		db := testdb.StartPgBouncer(t, testdb.New(t, testdb.Postgres))
		upTogether(t, db, db.DSN)
	})
}

func TestAnAppWithoutDDLRightsRunsOnTheDBAsSchema(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		script, err := sqlgen.Schema(sqlgen.Dialect(db.Kind))
		expect.NoError(t, err)
		dsn := db.DSN
		if db.Driver == "mysql" {
			dsn = db.With("multiStatements=true")
		}
		dba, err := sql.Open(db.Driver, dsn)
		expect.NoError(t, err)
		defer dba.Close()
		_, err = dba.Exec(script)
		expect.NoError(t, err)
		user, password := db.NewUser(t)
		db.MustExec(t, "GRANT SELECT, INSERT, UPDATE ON id_generator TO "+user)
		db.GrantRequired(t, user)
		app := db.As(t, user, password)
		expectNext(t, app, 1)

		if err := migrations.Up(t.Context(), app.DB); err == nil || !strings.Contains(err.Error(), "DDL rights") {
			t.Fatalf("got %v", err)
		}
		db.MustExec(t, "GRANT SELECT ON allot_schema_version TO "+user)
		expect.NoError(t, migrations.Up(t.Context(), app.DB))
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	if err := migrations.Up(ctx, db); err != nil {
		log.Fatal(err)
	}
	all, err := migrations.Status(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", all[0])
	// Output: {Version:1 Name:id_generator Applied:true}
}
