// Package sqlerr sorts the errors of every database and driver into a few classes,
// without importing a driver.
package sqlerr

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/allot/allot/internal/core/sqltext"
)

// A Class is what a database's error means for the caller.
type Class int

// The classes.
const (
	NoCode        Class = iota // the error did not come from the server
	Other                      // the server refused, and would again
	Conflict                   // another transaction won
	Locked                     // a lock was held for too long
	Unavailable                // this server cannot do the work now, as when it is a replica or is shutting down
	Duplicate                  // a unique key is taken
	Exists                     // a table, column or index is there already
	Missing                    // a table or column is not there
	Denied                     // a grant is lacking
	LostStatement              // a pooler moved the client away from its prepared statements
)

// The MySQL driver offers its error number only through its own type, which
// this package must not import.
var mysqlNumber = regexp.MustCompile(`^Error (\d{4})\b`)

// Classify says what the driver's error within err means. It reads only the
// innermost errors, as the text around them may quote a user's.
func Classify(d sqltext.Dialect, err error) Class {
	switch e := err.(type) {
	case nil:
		return NoCode
	case interface{ SQLState() string }:
		return postgresClass(e.SQLState())
	case interface{ Unwrap() error }:
		return Classify(d, e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			if class := Classify(d, inner); class != NoCode {
				return class
			}
		}
		return NoCode
	}
	if m := mysqlNumber.FindStringSubmatch(err.Error()); m != nil {
		number, _ := strconv.Atoi(m[1])
		return mysqlClass(number)
	}
	if d == sqltext.SQLite {
		_, coded := err.(interface{ Code() int })
		return sqliteClass(err.Error(), coded)
	}
	return NoCode
}

func mysqlClass(number int) Class {
	switch number {
	case 1020, 1180, 1213, 1317, 1412, 1615, 3101: // Galera and Group Replication also lose with these
		return Conflict
	case 1205:
		return Locked
	case 1040, 1047, 1053, 1158, 1159, 1160, 1161, 1203, 1226, 1290, 1792, 1836, 1927, 3100, 4031,
		2002, 2003, 2006, 2013, 9001, 9002: // MySQL Router and ProxySQL send these when they have no backend
		return Unavailable
	case 1062:
		return Duplicate
	case 1050, 1060, 1061:
		return Exists
	case 1054, 1091, 1146:
		return Missing
	case 1044, 1142, 1143, 1227:
		return Denied
	}
	return Other
}

func postgresClass(state string) Class {
	switch state {
	case "40001", "40P01":
		return Conflict
	case "55P03":
		return Locked
	case "25006", "25P03", "53300", "55000":
		return Unavailable
	case "23505":
		return Duplicate
	case "42P07", "42701", "42710":
		return Exists
	case "42P01", "42703":
		return Missing
	case "42501":
		return Denied
	case "42P05", "26000":
		return LostStatement
	}
	if strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57") {
		return Unavailable
	}
	return Other
}

// sqliteClass goes by the message, which is SQLite's own under every driver and
// is all that tells a missing table from other errors.
func sqliteClass(message string, coded bool) Class {
	has := func(s string) bool { return strings.Contains(message, s) }
	switch {
	case has("is locked"):
		return Locked
	case has("UNIQUE constraint"):
		return Duplicate
	case has("duplicate column"), has("already exists"):
		return Exists
	case has("no such table"), has("no such column"), has("has no column"):
		return Missing
	case coded:
		return Other
	}
	return NoCode
}
