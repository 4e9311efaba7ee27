// Package dsn turns the connection strings that people paste into the form that
// a driver takes. Each one reaches the server it names or is refused.
//
// No error quotes the string, and a driver is only ever asked to parse what is
// left once the password has been taken out.
package dsn

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"unicode"

	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	_ "modernc.org/sqlite"             // registers "sqlite"

	"github.com/allot/allot"
)

// The values of [Target.Driver].
const (
	MySQL    = "mysql"
	Postgres = "pgx"
	SQLite   = "sqlite"
)

const maxLength = 4096

// A Target is a database to connect to. Printing or logging it shows where it
// points, without credentials.
type Target struct {
	Driver string // the database/sql driver name
	DSN    string `json:"-"` // the driver's own form, password included
}

// schemePattern captures "jdbc:", the scheme, SQLAlchemy's "+driver" and the rest.
var schemePattern = regexp.MustCompile(`(?i)^(jdbc:)?([a-z][a-z0-9-]*)(\+\w+)?:(.*)$`)

var errUnknownForm = errors.New("not a known form; write mysql://USER:PASSWORD@HOST:PORT/DATABASE, " +
	"postgres://USER:PASSWORD@HOST:PORT/DATABASE or sqlite:PATH")

// Parse reads a MySQL, MariaDB, PostgreSQL or SQLite connection string: a URL, a
// JDBC or SQLAlchemy URL, a Go MySQL DSN or libpq's key=value list. Its errors
// wrap [allot.ErrInvalid].
func Parse(s string) (Target, error) {
	t, err := parse(s)
	if err != nil {
		return Target{}, fmt.Errorf("%w: DSN: %s", allot.ErrInvalid, err.Error())
	}
	return t, nil
}

func parse(s string) (Target, error) {
	s, err := trim(s)
	if err != nil {
		return Target{}, err
	}
	if keywordPattern.MatchString(s) {
		return postgresKeywords(s)
	}
	m := schemePattern.FindStringSubmatch(s)
	if m == nil {
		return mysqlNative(s)
	}
	jdbc, scheme, sqlAlchemy := m[1] != "", strings.ToLower(m[2]), m[3] != ""
	rest, isURL := strings.CutPrefix(m[4], "//")
	switch {
	case !isURL && !jdbc && nativePattern.MatchString(s):
		// What looked like a scheme is a user name, even if it is "file".
		return mysqlNative(s)
	case scheme == "sqlite" || scheme == "sqlite3":
		return sqlitePath(m[4], sqlAlchemy)
	case scheme == "file":
		return sqliteURI(m[4])
	case !isURL && !jdbc:
		return mysqlNative(s)
	case isURL && (scheme == "mysql" || scheme == "mysql2" || scheme == "mariadb"):
		return mysqlURL(rest, jdbc, scheme == "mariadb")
	case isURL && (scheme == "postgres" || scheme == "postgresql" || scheme == "pgx" || scheme == "pgx5"):
		return postgresURL(rest, jdbc)
	}
	return Target{}, errUnknownForm
}

// trim removes what files and shells leave around a value.
func trim(s string) (string, error) {
	if len(s) > maxLength {
		return "", fmt.Errorf("longer than %d bytes", maxLength)
	}
	s = strings.TrimSpace(strings.TrimPrefix(s, "\ufeff"))
	if len(s) >= 2 && strings.ContainsRune("\"'`", rune(s[0])) && s[len(s)-1] == s[0] {
		s = strings.TrimSpace(s[1 : len(s)-1])
	}
	switch {
	case s == "":
		return "", errors.New("it is empty")
	case strings.ContainsFunc(s, unicode.IsControl):
		return "", errors.New("it holds a line break or another control character; give one value, on one line")
	case strings.ContainsRune("\"'`", rune(s[0])):
		return "", errors.New("its opening quote is not closed")
	}
	return s, nil
}

// Open returns a pool for t. It does not connect.
func (t Target) Open() (*sql.DB, error) {
	db, err := sql.Open(t.Driver, t.DSN)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", t, err)
	}
	return db, nil
}

// String says where t points, as in mysql://db.example:3306/shop.
func (t Target) String() string {
	switch t.Driver {
	case MySQL:
		return describeMySQL(t.DSN)
	case Postgres:
		return describePostgres(t.DSN)
	case SQLite:
		return describeSQLite(t.DSN)
	}
	return "no database"
}

// GoString keeps the password out of %#v.
func (t Target) GoString() string { return t.String() }

// LogValue keeps the password out of logs.
func (t Target) LogValue() slog.Value { return slog.StringValue(t.String()) }
