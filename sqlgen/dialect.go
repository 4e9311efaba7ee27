// Package sqlgen holds the SQL that Allot runs, per dialect, as pure functions.
// It does no I/O.
//
// Programs need only [Dialect], to name a database. The statements are exported
// so that a DBA can review them; their text and parameters follow Allot's
// schema and change with it.
package sqlgen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/allot/allot"
)

// A Dialect is a kind of database.
type Dialect string

// The databases that Allot runs on.
const (
	MySQL    Dialect = "mysql"
	MariaDB  Dialect = "mariadb"
	Postgres Dialect = "postgres"
	SQLite   Dialect = "sqlite"
)

// ParseDialect reads a dialect's name in any letter case.
func ParseDialect(name string) (Dialect, error) {
	switch d := Dialect(strings.ToLower(strings.TrimSpace(name))); d {
	case MySQL, MariaDB, Postgres, SQLite:
		return d, nil
	case "postgresql", "pg", "pgx":
		return Postgres, nil
	case "sqlite3":
		return SQLite, nil
	}
	return "", fmt.Errorf("%w: unknown dialect %q; use mysql, mariadb, postgres or sqlite", allot.ErrInvalid, name)
}

// IsMySQL reports whether d is MySQL or MariaDB.
func (d Dialect) IsMySQL() bool { return d == MySQL || d == MariaDB }

// pick returns the text for d's family, with its placeholders bound.
func (d Dialect) pick(mysql, postgres, sqlite string) string {
	switch d {
	case Postgres:
		return d.bind(postgres)
	case SQLite:
		return sqlite
	default:
		return mysql
	}
}

// bind turns each ? into the dialect's placeholder. It is for Allot's own text,
// not for text that holds a user's names.
func (d Dialect) bind(query string) string {
	if d != Postgres {
		return query
	}
	var b strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			b.WriteString("$" + strconv.Itoa(i))
		}
		b.WriteString(part)
	}
	return b.String()
}

// placeholders returns "?, ?, ?" for n = 3.
func placeholders(n int) string { return strings.Repeat("?, ", n-1) + "?" }

func itoa(n int64) string { return strconv.FormatInt(n, 10) }
