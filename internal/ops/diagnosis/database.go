package diagnosis

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/problem"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// MigrateRemedy is the remedy for tables that are missing or out of date.
func MigrateRemedy(d sqltext.Dialect) string {
	return fmt.Sprintf("run `allot migrate up`, or have a DBA apply `allot sql schema --dialect %s`", d)
}

// GrantRemedy is the remedy for a missing grant.
func GrantRemedy(d sqltext.Dialect) string {
	return fmt.Sprintf("have a DBA apply `allot sql grants --dialect %s --user NAME`", d)
}

// OfError explains an error that a database, or Allot's check of it, has returned.
func OfError(d sqltext.Dialect, err error) Finding {
	found := func(code Code, message, remedy string) Finding {
		return Finding{Code: code, Severity: Error, Message: message, Remedy: remedy, Err: err}
	}
	if p, ok := errors.AsType[*problem.Error](err); ok {
		f := Finding{Code: Unsafe, Severity: Error, Message: p.Cause, Remedy: p.Remedy}
		if errors.Is(err, history.ErrSealed) {
			f.Code = Sealed
		}
		return f
	}
	switch class := sqlerr.Classify(d, err); {
	case errors.Is(err, sqltx.ErrWrongServer):
		return Finding{Code: ReadOnly, Severity: Error, Message: "the server is read-only, like a replica", Remedy: "connect to the primary"}
	case class == sqlerr.Denied:
		return found(MissingGrant, "the user lacks a grant on one of Allot's tables, or the table is missing", GrantRemedy(d))
	case class == sqlerr.Missing || errors.Is(err, allot.ErrSchema):
		return found(NotMigrated, "one of Allot's tables is missing or out of date", MigrateRemedy(d))
	case class == sqlerr.Locked:
		return found(Unreachable, "another transaction holds a lock on one of Allot's tables or rows",
			"end that transaction, and keep Allot's tables out of the application's transactions")
	case errors.Is(err, allot.ErrUnavailable):
		return found(Unreachable, "the database does not answer", "check that the server is up and can be reached; IDs in memory are served meanwhile")
	case errors.Is(err, allot.ErrUnsafe):
		return found(Unsafe, "going on could issue an ID twice", "see the process's log, and run `allot doctor`")
	}
	return found(Unreachable, "the database refuses Allot's login or its statements", "see the process's log, and run `allot doctor` as the same user")
}

// OfServer returns the finding for a server that Allot refuses to reserve from, if it is one.
func OfServer(d sqltext.Dialect, s history.Server) []Finding { return ifError(d, s.Refusal(d)) }

// OfHistory returns the finding for a history that allows no reservation, if it is one.
func OfHistory(d sqltext.Dialect, r history.Report) []Finding {
	if r.Refusal != nil {
		return ifError(d, r.Refusal)
	}
	return ifError(d, r.Writable())
}

// ifError is OfError for an error that may be nil.
func ifError(d sqltext.Dialect, err error) []Finding {
	if err == nil {
		return nil
	}
	return []Finding{OfError(d, err)}
}

// OfGrant returns the finding for a user who lacks some of a grant's privileges.
func OfGrant(d sqltext.Dialect, g sqltext.Grant, lacking []string) Finding {
	f := Finding{
		Code: MissingGrant, Severity: Warning, Remedy: GrantRemedy(d),
		Message: fmt.Sprintf("the user lacks %s on %s (%s)", strings.Join(lacking, ", "), g.Object, g.Purpose),
	}
	if slices.ContainsFunc(lacking, func(privilege string) bool { return essential(g, privilege) }) {
		f.Severity = Error
	}
	return f
}

// essential reports whether reserving IDs, or recording a failover, needs a privilege.
func essential(g sqltext.Grant, privilege string) bool {
	return g.Required || (g.Object == "id_generator" && privilege != "INSERT")
}
