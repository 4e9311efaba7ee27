// Package dsn turns the connection strings that people paste into the form that a
// database/sql driver takes. It imports no driver, and its errors never quote a
// password.
//
// It only takes a string apart, and translates the parameters of other frameworks.
// Whether the values are valid is left to the driver and the server.
package dsn

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/allot/allot"
)

// A family is a kind of database.
type family struct {
	name    string
	schemes []string
	drivers []string // in order of preference
	module  string   // what to import for the first driver
	read    func(driver, scheme, rest string) (Target, error)
}

var (
	mysql    = &family{"MySQL", []string{"mysql", "mysql2", "mariadb"}, []string{"mysql"}, "github.com/go-sql-driver/mysql", readMySQL}
	postgres = &family{"PostgreSQL", []string{"postgres", "postgresql", "pgx", "pgx5"}, []string{"pgx", "pgx/v5", "postgres"}, "github.com/jackc/pgx/v5/stdlib", readPostgres}
	sqlite   = &family{"SQLite", []string{"sqlite", "sqlite3", "file"}, []string{"sqlite", "sqlite3"}, "modernc.org/sqlite", readSQLite}

	// schemePattern matches SCHEME:REST. For jdbc:mysql://db or mysql+pymysql://db, it
	// captures the whole scheme, then "mysql", and then "//db".
	schemePattern = regexp.MustCompile(`(?i)^((?:jdbc:)?([a-z][a-z0-9]*)(?:\+\w+)?):(.*)$`)
	// pgxConfig matches what pgx takes besides a connection string: a name from its
	// RegisterConnConfig, or the empty string, which means the PG* environment variables.
	pgxConfig = regexp.MustCompile(`^(registeredConnConfig\d+)?$`)
)

// A Target is a database to connect to. Printing or logging it shows where it
// points, without credentials.
type Target struct {
	Driver string // the database/sql driver name
	DSN    string `json:"-"` // the driver's own form, password included

	location      string // what String returns
	schemaToCheck string // a search path that PgBouncer would reject, and that Open checks instead
	defaultMode   bool   // the driver is pgx, and the user did not say how it prepares statements
}

// Parse reads a URL, a JDBC or SQLAlchemy URL, a Go MySQL DSN or libpq's KEY=VALUE
// list. If driver is empty, it picks the registered driver that suits the string. A
// driver that Allot does not know, such as a tracing wrapper, gets the string
// unchanged. Errors wrap [allot.ErrInvalid].
func Parse(driver, s string) (Target, error) {
	t, err := parse(driver, s)
	if err != nil {
		return Target{}, fmt.Errorf("%w: DSN: %w", allot.ErrInvalid, err)
	}
	return t, nil
}

func parse(driver, raw string) (Target, error) {
	registered := func(name string) bool { return slices.Contains(sql.Drivers(), name) }
	serves := func(f *family) bool { return slices.Contains(f.drivers, driver) }
	unknownDriver := driver != "" && !serves(mysql) && !serves(postgres) && !serves(sqlite)
	s, err := Trim(raw)
	f, scheme, rest := recognize(s, serves(mysql))
	switch {
	case driver != "" && !registered(driver):
		// Do not quote the name: if the caller swapped the arguments, it is the DSN with its
		// password.
		return Target{}, fmt.Errorf("no such SQL driver is registered (there are %q); import one, such as %s", sql.Drivers(), cmp.Or(f, mysql).module)
	case unknownDriver, serves(postgres) && pgxConfig.MatchString(raw):
		return Target{Driver: driver, DSN: raw}, nil
	case err != nil:
		return Target{}, err
	case serves(sqlite) && (scheme == "file" || (f == nil && !HasPassword(s))):
		return Target{Driver: driver, DSN: s}, nil // the driver's own form, such as a bare path
	case f == nil:
		return Target{}, errors.New("not a known form; write mysql://USER:PASSWORD@HOST:PORT/DATABASE, postgres://USER:PASSWORD@HOST:PORT/DATABASE or sqlite:PATH")
	case driver != "" && !serves(f):
		return Target{}, fmt.Errorf("it names a %s database, which driver %q does not serve; leave the driver's name empty", f.name, driver)
	case !slices.ContainsFunc(f.drivers, registered):
		return Target{}, fmt.Errorf("it names a %s database, but the program has no driver for one; add import _ %q", f.name, f.module)
	}
	if driver == "" {
		driver = f.drivers[slices.IndexFunc(f.drivers, registered)]
	}
	return f.read(driver, scheme, rest)
}

// recognize returns the family of s, or nil. It also splits off the scheme, which is
// empty for a driver's own form. With mysqlDriver, even a bare "/shop" counts as MySQL's
// form.
func recognize(s string, mysqlDriver bool) (f *family, scheme, rest string) {
	m := schemePattern.FindStringSubmatch(s)
	var name string
	if m != nil {
		scheme, name, rest = strings.ToLower(m[1]), strings.ToLower(m[2]), m[3]
	}
	for _, candidate := range []*family{mysql, postgres, sqlite} {
		if slices.Contains(candidate.schemes, name) {
			f = candidate
		}
	}
	switch isURL := f != nil && strings.HasPrefix(rest, "//"); {
	case keywordList.MatchString(s):
		return postgres, "", s
	case mysqlForm.MatchString(s) && (mysqlDriver || strings.ContainsAny(s, "@(")) && !isURL:
		return mysql, "", s // in file:secret@tcp(db)/shop, "file" is the user and not a scheme
	case isURL || f == sqlite:
		return f, scheme, rest
	}
	return nil, "", ""
}

// Open returns a pool for t. Like [sql.Open] it does not connect, unless it has to
// check the user's schema behind PgBouncer.
func (t Target) Open(ctx context.Context) (*sql.DB, error) {
	db, err := sql.Open(t.Driver, t.DSN)
	if err != nil {
		return nil, fmt.Errorf("%w: DSN: %w", allot.ErrInvalid, err)
	}
	if t.schemaToCheck != "" {
		if err := checkSchema(ctx, db, t.schemaToCheck); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return db, nil
}

// String says where t points, as in mysql://db.example:3306/shop. `allot import`
// stores this text and compares it later, so its spelling must not change.
func (t Target) String() string { return t.location }

// GoString keeps the password out of %#v.
func (t Target) GoString() string { return t.location }

// LogValue keeps the password out of logs.
func (t Target) LogValue() slog.Value { return slog.StringValue(t.location) }
