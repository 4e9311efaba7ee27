// Package sqlgen prints Allot's SQL for a DBA, another migration tool or a program
// in another language: the schema, the grants, and the statements that a running
// application sends. It does no I/O. The command "allot sql" prints the same.
//
// Every error wraps [allot.ErrInvalid].
package sqlgen

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
)

// A Dialect is a kind of database.
type Dialect string

// The databases that Allot runs on.
const (
	MySQL    = Dialect(sqltext.MySQL)
	MariaDB  = Dialect(sqltext.MariaDB)
	Postgres = Dialect(sqltext.Postgres)
	SQLite   = Dialect(sqltext.SQLite)
)

// ParseDialect reads a dialect's name, or its driver's, in any letter case.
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

// parse checks d, which a caller may have converted from any string.
func parse(d Dialect) (sqltext.Dialect, error) {
	d, err := ParseDialect(string(d))
	return sqltext.Dialect(d), err
}

// A Statement is SQL, with no semicolon at its end, and what it is for.
type Statement struct {
	Purpose string `json:"purpose"`
	SQL     string `json:"sql"`
}

// Schema returns a script that creates Allot's tables in an empty database. The
// script records the migrations as applied, so migrations.Up then finds nothing to do.
func Schema(d Dialect) (string, error) {
	text, err := parse(d)
	if err != nil {
		return "", err
	}
	migrations, err := text.Migrations()
	if err != nil {
		return "", err
	}
	var script strings.Builder
	fmt.Fprintf(&script, "%s;\n%s;\n", sqltext.CreateVersionTable, text.InsertVersion(0))
	for _, m := range migrations {
		fmt.Fprintf(&script, "\n-- %s\n%s\n%s;\n", m.Name, m.Up, text.InsertVersion(m.Version))
	}
	return script.String(), nil
}

// A User is the database user or role that [Grants] are for.
type User struct {
	// Name has no quotes. On MySQL and MariaDB it may end in @host, as in app@10.%.
	Name string

	// Operator adds what "allot adopt" and "allot import" write.
	Operator bool
}

// Grants returns the GRANT statements that let a user run every scheme. Run them in
// Allot's database, after the migrations. It fails for SQLite, which has no grants.
func Grants(d Dialect, user User) ([]Statement, error) {
	text, err := parse(d)
	if err != nil {
		return nil, err
	}
	if text == sqltext.SQLite {
		return nil, fmt.Errorf("%w: SQLite has no grants; a process needs to write the file and its directory", allot.ErrInvalid)
	}
	name := strings.TrimSpace(user.Name)
	isRefused := func(r rune) bool {
		return !unicode.IsPrint(r) || r == unicode.ReplacementChar || strings.ContainsRune("'\"`", r)
	}
	if name == "" || strings.ContainsFunc(name, isRefused) {
		return nil, fmt.Errorf("%w: the user is %q; give a name without quotes, such as app, or app@10.%% on MySQL", allot.ErrInvalid, name)
	}
	var list []Statement
	for _, grant := range text.Grants(user.Operator) {
		list = append(list, Statement{grant.Purpose, text.GrantTo(grant, name)})
	}
	return list, nil
}

// Statements returns what a running application sends, for a DBA to review. Where a
// statement's text varies with a count or a number, the list has one example.
func Statements(d Dialect) ([]Statement, error) {
	return list(d, sqltext.Dialect.Statements)
}

// Gapless returns what a program in another language runs to take numbers from the
// same counters as package gapless. Each Purpose names the statement's parameters.
func Gapless(d Dialect) ([]Statement, error) {
	return list(d, sqltext.Dialect.GaplessRecipe)
}

func list(d Dialect, statementsOf func(sqltext.Dialect) []sqltext.Statement) ([]Statement, error) {
	text, err := parse(d)
	if err != nil {
		return nil, err
	}
	var statements []Statement
	for _, s := range statementsOf(text) {
		statements = append(statements, Statement(s))
	}
	return statements, nil
}
