// Package testdb gives tests real databases.
//
// [New], [Each] and [Redis] use one shared server of each kind. It is the one
// named by ALLOT_TEST_MYSQL, ALLOT_TEST_MARIADB, ALLOT_TEST_POSTGRES or
// ALLOT_TEST_REDIS; else a container, if a Docker engine answers and
// ALLOT_TEST_DOCKER is not 0; else an installed binary, started on loopback.
// With none of these the test is skipped, or fails if CI or ALLOT_TEST_REQUIRE
// is set. A package that uses them calls [Main] from its TestMain.
//
// [Start], [StartGalera], [StartRedis] and [StartPgBouncer] run a private server
// that a test may kill, reconfigure or restart on a copy of its data. [Proxy] puts
// a faulty network in front of any server.
package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	"github.com/jmoiron/sqlx"
	"github.com/sethvargo/go-retry"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

// A Kind is a database product.
type Kind string

// The databases that Allot supports.
const (
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
	Postgres Kind = "postgres"
	SQLite   Kind = "sqlite"
)

const (
	redisKind     Kind = "redis"
	pgBouncerKind Kind = "pgbouncer"
)

// waitLimit bounds a wait for a server, which may be slow on a loaded machine.
const waitLimit = 2 * time.Minute

// A DB is an open pool on a test's own database, with its connection strings.
type DB struct {
	*sql.DB
	Kind   Kind
	Driver string // "mysql", "pgx" or "sqlite"
	DSN    string // the driver's own form, with no parameters added
	URL    string // mysql://, postgres:// or sqlite:PATH, as the CLI takes it
	Name   string // the database's name on its server; empty for SQLite
	Addr   string // the server's host:port; empty for SQLite

	url url.URL
}

// New returns a fresh, empty database that is dropped when the test ends.
func New(t testing.TB, k Kind) *DB {
	t.Helper()
	if k == SQLite {
		path := filepath.Join(t.TempDir(), "test.db")
		return (&DB{Kind: k, Driver: "sqlite", DSN: path, URL: "sqlite:" + path}).open(t)
	}
	admin := locate(k, sharedServer(t, k)).open(t)
	admin.SetMaxIdleConns(0)
	db := admin.create(t)
	t.Cleanup(func() { admin.drop(t, db.Name) })
	return db.open(t)
}

// Each runs f in a parallel subtest on a fresh database of each kind. No kinds
// means all four.
func Each(t *testing.T, f func(t *testing.T, db *DB), kinds ...Kind) {
	t.Helper()
	if len(kinds) == 0 {
		kinds = []Kind{MySQL, MariaDB, Postgres, SQLite}
	}
	for _, k := range kinds {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			f(t, New(t, k))
		})
	}
}

// Redis returns the redis:// URL of a shared server. Other tests use it at the
// same time, so choose keys of your own and never flush it.
func Redis(t testing.TB) string {
	t.Helper()
	u := sharedServer(t, redisKind)
	return u.String()
}

// MustExec runs a statement with ? placeholders, and fails the test on error.
func (db *DB) MustExec(t testing.TB, query string, args ...any) {
	t.Helper()
	db.runOrFail(t, query, len(args), func(ctx context.Context, query string) error {
		_, err := db.ExecContext(ctx, query, args...)
		return err
	})
}

// Int returns the one integer that a query with ? placeholders selects.
func (db *DB) Int(t testing.TB, query string, args ...any) int64 {
	t.Helper()
	return selectOne[int64](t, db, query, args)
}

// Text returns the one string that a query with ? placeholders selects.
func (db *DB) Text(t testing.TB, query string, args ...any) string {
	t.Helper()
	return selectOne[string](t, db, query, args)
}

func selectOne[T int64 | string](t testing.TB, db *DB, query string, args []any) (v T) {
	t.Helper()
	db.runOrFail(t, query, len(args), func(ctx context.Context, query string) error {
		return db.QueryRowContext(ctx, query, args...).Scan(&v)
	})
	return v
}

// runOrFail runs a query, and fails the test on error. It retries while SQLite is
// locked, so that the pool needs no busy timeout and stays as plain as an app's. It
// does not use the test's context, which has ended by the time that cleanups run.
func (db *DB) runOrFail(t testing.TB, query string, nargs int, run func(context.Context, string) error) {
	t.Helper()
	if nargs > 0 {
		query = sqlx.Rebind(sqlx.BindType(db.Driver), query)
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	err := retry.Constant(ctx, 2*time.Millisecond, func(ctx context.Context) error {
		err := run(ctx, query)
		if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code()&0xff == sqlitelib.SQLITE_BUSY {
			return retry.RetryableError(err)
		}
		return err
	})
	if err != nil {
		t.Fatalf("%s: %s: %v", db.Kind, query, err)
	}
}

// With returns the DSN with extra parameters, written "a=b&c=d".
func (db *DB) With(params string) string {
	if strings.Contains(db.DSN[strings.LastIndex(db.DSN, "/")+1:], "?") {
		return db.DSN + "&" + params
	}
	return db.DSN + "?" + params
}

// Via returns the database of the same name at another host:port, such as a
// proxy's or a replica's.
func (db *DB) Via(t testing.TB, addr string) *DB {
	t.Helper()
	u := db.url
	u.Host = addr
	return locate(db.Kind, u).open(t)
}

// As returns the same database as another user, whom the test has created.
func (db *DB) As(t testing.TB, user, password string) *DB {
	t.Helper()
	u := db.url
	u.User = url.UserPassword(user, password)
	return locate(db.Kind, u).open(t)
}

// NewUser creates a user with no rights, who is dropped when the test ends.
// Grant to the bare name, then connect with [DB.As].
func (db *DB) NewUser(t testing.TB) (user, password string) {
	t.Helper()
	user, password = uniqueName(), rand.Text()
	if db.Kind == Postgres {
		db.MustExec(t, fmt.Sprintf("CREATE USER %s PASSWORD '%s'", user, password))
	} else {
		db.MustExec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, password))
	}
	t.Cleanup(func() {
		if db.Kind == Postgres {
			db.MustExec(t, "DROP OWNED BY "+user)
		}
		db.MustExec(t, "DROP USER "+user)
	})
	return user, password
}

// locate describes the database at u without opening it.
func locate(k Kind, u url.URL) *DB {
	db := &DB{Kind: k, Driver: "pgx", DSN: u.String(), URL: u.String(), Name: strings.TrimPrefix(u.Path, "/"), Addr: u.Host, url: u}
	if k != Postgres {
		c := mysql.NewConfig()
		c.User, c.Net, c.Addr, c.DBName = u.User.Username(), "tcp", u.Host, db.Name
		c.Passwd, _ = u.User.Password()
		db.Driver, db.DSN = "mysql", c.FormatDSN()
		if u.RawQuery != "" {
			db.DSN = db.With(u.RawQuery)
		}
	}
	return db
}

func (db *DB) open(t testing.TB) *DB {
	t.Helper()
	pool, err := sql.Open(db.Driver, db.DSN)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	db.DB = pool
	return db
}

func uniqueName() string { return "allot_" + strings.ToLower(rand.Text()[:12]) }

// create makes a database beside db and returns it unopened.
func (db *DB) create(t testing.TB) *DB {
	t.Helper()
	name := uniqueName()
	db.MustExec(t, "CREATE DATABASE "+name)
	u := db.url
	u.Path = "/" + name
	return locate(db.Kind, u)
}

// drop first ends the database's sessions, since one left in a transaction
// would block it.
func (db *DB) drop(t testing.TB, name string) {
	t.Helper()
	if db.Kind == Postgres {
		db.MustExec(t, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
		return
	}
	var sessions []struct {
		ID int64          `db:"Id"`
		DB sql.NullString `db:"db"`
	}
	// MySQL's information_schema.processlist fails while any session runs a statement with binary data.
	if err := sqlx.NewDb(db.DB, db.Driver).Unsafe().Select(&sessions, "SHOW PROCESSLIST"); err != nil {
		t.Errorf("listing the sessions of %s: %v", name, err)
	}
	for _, s := range sessions {
		if s.DB.String == name {
			_, _ = db.Exec(fmt.Sprint("KILL ", s.ID)) // it may have just ended
		}
	}
	db.MustExec(t, "DROP DATABASE IF EXISTS "+name)
}
