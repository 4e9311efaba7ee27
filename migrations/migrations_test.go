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
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
	"github.com/allot/allot/sqlgen"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const classic = "CREATE TABLE id_generator (biz_tag VARCHAR(64) PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL DEFAULT 1000, updated_at TIMESTAMP NULL)"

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

func TestStatusChangesNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expectApplied(t, db.DB, false)
		if _, err := db.Exec(sqltext.SelectVersions); err == nil {
			t.Fatal("Status created the version table")
		}
	})
}

func TestAHandMadeTableIsAdoptedAndTheClassicStatementsKeepWorking(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, classic)
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step) VALUES ('order', 41000, 500)")
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectNext(t, db, 41001)
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step) VALUES ('user', 0, 1000)")
		db.MustExec(t, "UPDATE id_generator SET max_id = max_id + step WHERE biz_tag = 'order'")
		expectNext(t, db, 41502)
	})
}

func TestHandMadeTagsThatDifferOnlyByCaseAreNamedAndKept(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, classic)
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) VALUES ('order', 1), ('Order', 2)")
		if err := migrations.Up(t.Context(), db.DB); err == nil || !strings.Contains(err.Error(), "only by case") {
			t.Fatalf("got %v", err)
		}
		db.MustExec(t, "DELETE FROM id_generator WHERE max_id = 2")
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectNext(t, db, 2)
	}, testdb.Postgres, testdb.SQLite)
}

func TestTheAppsOwnGooseIsLeftAlone(t *testing.T) {
	goose.AddNamedMigrationContext("00001_app.go", func(context.Context, *sql.Tx) error { return errors.New("the app's migration ran") }, nil)
	t.Cleanup(goose.ResetGlobalMigrations)
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		dialect := map[string]goose.Dialect{"mysql": goose.DialectMySQL, "pgx": goose.DialectPostgres, "sqlite": goose.DialectSQLite3}[db.Driver]
		files := fstest.MapFS{"00001_users.sql": {Data: []byte("-- +goose Up\nCREATE TABLE users (id BIGINT);\n")}}
		app, err := goose.NewProvider(dialect, db.DB, files, goose.WithDisableGlobalRegistry(true))
		expect.NoError(t, err)
		_, err = app.Up(t.Context())
		expect.NoError(t, err)

		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectNext(t, db, 1)
		expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
		if version := db.Int(t, "SELECT MAX(version_id) FROM goose_db_version"); version != 1 || db.Int(t, "SELECT COUNT(*) FROM users") != 0 {
			t.Fatalf("the app's history is at %d", version)
		}
	})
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
	testdb.Each(t, func(t *testing.T, db *testdb.DB) { upTogether(t, db, db.DSN) })
	t.Run("autocommit off", func(t *testing.T) {
		testdb.Each(t, func(t *testing.T, db *testdb.DB) { upTogether(t, db, db.With("autocommit=0")) }, testdb.MySQL, testdb.MariaDB)
	})
	t.Run("PgBouncer", func(t *testing.T) {
		db := testdb.StartPgBouncer(t, testdb.New(t, testdb.Postgres))
		upTogether(t, db, db.DSN)
	})
}

func TestUpFinishesAfterACrashBetweenDDLAndTheVersionRow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectNext(t, db, 1)
		db.MustExec(t, "DELETE FROM allot_schema_version")
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectApplied(t, db.DB, true)
		expectNext(t, db, 2)
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres) // SQLite commits both at once, always
}

func TestDownIsRefusedWhileTagsExist(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for range 2 {
			expect.NoError(t, migrations.Down(t.Context(), db.DB))
			expectApplied(t, db.DB, false)
			expect.NoError(t, migrations.Up(t.Context(), db.DB))
		}
		expectNext(t, db, 1)
		if err := migrations.Down(t.Context(), db.DB); !errors.Is(err, allot.ErrUnsafe) {
			t.Fatalf("got %v", err)
		}
		expectNext(t, db, 2)
		expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
		expectApplied(t, db.DB, false)
	})
}

func TestDownIsRefusedWhileASeriesOrALeaseExists(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		a, err := allocator.New(t.Context(), db.DB, allocator.Config{})
		expect.NoError(t, err)
		defer a.Close()
		refused := func(word string) {
			t.Helper()
			if err := migrations.Down(t.Context(), db.DB); !errors.Is(err, allot.ErrUnsafe) || !strings.Contains(err.Error(), word) {
				t.Fatalf("got %v", err)
			}
		}
		gen, err := snowflake.Lease(t.Context(), a, snowflake.Config{})
		expect.NoError(t, err)
		refused("lease")
		expect.NoError(t, gen.Close())
		_, err = serial.New(t.Context(), a, serial.Config{Tag: "order", Format: "{date}-{n:6}"})
		expect.NoError(t, err)
		refused("series")
	})
}

func TestAnAppWithoutDDLRightsRunsOnTheDBAsSchema(t *testing.T) {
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

func TestNoColumnEndsIn2038(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		if n := db.Int(t, "SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = DATABASE() AND data_type = 'timestamp'"); n != 0 {
			t.Fatalf("%d TIMESTAMP columns", n)
		}
	}, testdb.MySQL, testdb.MariaDB)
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
