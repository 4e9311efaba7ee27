package sqlerr_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestRealErrorsFallInTheirClass(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		d := sqltext.Dialect(db.Kind)
		db.MustExec(t, "CREATE TABLE things (id BIGINT PRIMARY KEY)")
		db.MustExec(t, "INSERT INTO things VALUES (1)")
		for statement, want := range map[string]sqlerr.Class{
			"INSERT INTO things VALUES (1)":           sqlerr.Duplicate,
			"CREATE TABLE things (id BIGINT)":         sqlerr.Exists,
			"ALTER TABLE things ADD COLUMN id BIGINT": sqlerr.Exists,
			"SELECT id FROM nowhere":                  sqlerr.Missing,
			"SELECT nothing_here FROM things":         sqlerr.Missing,
			"INSERT INTO things (other) VALUES (2)":   sqlerr.Missing,
			"NOT SQL AT ALL":                          sqlerr.Other,
		} {
			_, err := db.ExecContext(t.Context(), statement)
			expect.Equal(t, statement, sqlerr.Classify(d, fmt.Errorf("wrapped: %w", err)), want)
		}
		if db.Kind != testdb.SQLite {
			user, password := db.NewUser(t)
			db.MustExec(t, "CREATE TABLE granted (id BIGINT)")
			db.MustExec(t, "GRANT SELECT ON granted TO "+user)
			_, err := db.As(t, user, password).ExecContext(t.Context(), "SELECT id FROM things")
			expect.Equal(t, "a table with no grant", sqlerr.Classify(d, err), sqlerr.Denied)
		}
	})
}

func TestALockThatIsHeldTooLongIsLocked(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		d := sqltext.Dialect(db.Kind)
		db.MustExec(t, "CREATE TABLE things (id BIGINT PRIMARY KEY)")
		holder := expect.Value(db.BeginTx(t.Context(), nil))
		defer func() { _ = holder.Rollback() }()
		expect.Value(holder.Exec("INSERT INTO things VALUES (1)"))

		waiter := expect.Value(db.Conn(t.Context()))
		defer waiter.Close()
		expect.Value(waiter.ExecContext(t.Context(), map[sqltext.Dialect]string{
			sqltext.MySQL: "SET innodb_lock_wait_timeout = 1", sqltext.Postgres: "SET lock_timeout = 10", sqltext.SQLite: "PRAGMA busy_timeout = 10",
		}[d.Family()]))
		_, err := waiter.ExecContext(t.Context(), "INSERT INTO things VALUES (1)")
		expect.Equal(t, fmt.Sprint(err), sqlerr.Classify(d, err), sqlerr.Locked)
	})
}

func TestErrorsThatNeedAClusterOrAProxy(t *testing.T) {
	for _, c := range []struct {
		what string
		err  error
		want sqlerr.Class
	}{
		{"MySQL Router cannot reach its backend", &mysql.MySQLError{Number: 2003}, sqlerr.Unavailable},
		{"MySQL Router lost its backend", &mysql.MySQLError{Number: 2013}, sqlerr.Unavailable},
		{"ProxySQL has no backend", &mysql.MySQLError{Number: 9001}, sqlerr.Unavailable},
		{"a MySQL primary was demoted", &mysql.MySQLError{Number: 1290}, sqlerr.Unavailable},
		{"a Galera node has not joined", &mysql.MySQLError{Number: 1047}, sqlerr.Unavailable},
		{"a MySQL deadlock", &mysql.MySQLError{Number: 1213, SQLState: [5]byte([]byte("40001"))}, sqlerr.Conflict},
		{"Group Replication rolled back", &mysql.MySQLError{Number: 3101}, sqlerr.Conflict},
		{"a PostgreSQL deadlock", &pgconn.PgError{Code: "40P01"}, sqlerr.Conflict},
		{"PostgreSQL is shutting down", &pgconn.PgError{Code: "57P01"}, sqlerr.Unavailable},
		{"a PostgreSQL standby", &pgconn.PgError{Code: "25006"}, sqlerr.Unavailable},
		{"PgBouncer changed the server connection", &pgconn.PgError{Code: "26000"}, sqlerr.LostStatement},
	} {
		// The server's error need not be the first of several.
		err := errors.Join(context.Canceled, fmt.Errorf("reserving: %w", c.err))
		expect.Equal(t, c.what, sqlerr.Classify(sqltext.MySQL, err), c.want)
	}
}

func TestTextAroundAnErrorIsNotTakenForTheServers(t *testing.T) {
	for _, d := range []sqltext.Dialect{sqltext.MySQL, sqltext.Postgres, sqltext.SQLite} {
		expect.Equal(t, "no error", sqlerr.Classify(d, nil), sqlerr.NoCode)
		for _, tag := range []string{"Error 1213", "database is locked", "no such table"} {
			err := fmt.Errorf("%s: %w", tag, context.DeadlineExceeded)
			expect.Equal(t, err.Error(), sqlerr.Classify(d, err), sqlerr.NoCode)
		}
	}
}
