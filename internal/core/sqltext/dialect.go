// Package sqltext holds the statements that the ID schemes send, as pure functions of
// the dialect. It does no I/O. Package sqlgen lists them for a DBA.
package sqltext

import (
	"strconv"
	"strings"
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

// IsMySQL reports whether d is MySQL or MariaDB.
func (d Dialect) IsMySQL() bool { return d == MySQL || d == MariaDB }

// Family returns MySQL for MariaDB, and any other dialect as it is.
func (d Dialect) Family() Dialect {
	if d == MariaDB {
		return MySQL
	}
	return d
}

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
