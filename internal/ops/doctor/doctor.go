// Package doctor looks for what could stop IDs or repeat them. It changes
// nothing, and reports on a database that an allocator would refuse.
package doctor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/importer"
	"github.com/allot/allot/migrations"
)

// A Level says how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning" // IDs flow and are unique, but something needs a look
	Error   Level = "error"   // IDs are refused, or may repeat
)

// A Finding is the result of one check. Any but an [OK] has a remedy.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Subject string `json:"subject,omitempty"` // a tag or a table
	Detail  string `json:"detail"`
	Remedy  string `json:"remedy,omitempty"`
}

// An exam is one run of the checks.
type exam struct {
	*sqltx.Runner
	findings []Finding
	check    string

	history history.Report
	server  history.Server
	view    history.View
	rows    []counter.Row
}

// Examine runs every check on db. others are the databases that tags were
// imported from, as far as they are at hand.
func Examine(ctx context.Context, db *sql.DB, timeout time.Duration, others []importer.Source) []Finding {
	e := &exam{check: "connection"}
	var err error
	if e.Runner, err = sqltx.New(ctx, db, 1, timeout); err != nil {
		e.add(Error, "", err.Error(), "check the DSN's host, port, database, user and password, and that the server is up")
		return e.findings
	}
	defer e.Close()
	e.add(OK, "", fmt.Sprintf("the database is %s", e.Dialect), "")

	e.run("schema", func() (string, error) { return e.schema(ctx, db) })
	if e.view.Now == 0 {
		return e.withTable(ctx, db) // the rest needs id_generator
	}
	e.run("grants", func() (string, error) { return e.grants(ctx) })
	e.run("durability", e.durability)
	e.run("replication", func() (string, error) { return e.replication(ctx) })
	e.run("history", e.failovers)
	e.run("clock", e.clock)
	e.run("tags", e.tags)
	e.run("snowflake", func() (string, error) { return e.layout(ctx) })
	e.run("adopted", func() (string, error) { return e.adoptions(ctx) })
	e.run("imported", func() (string, error) { return e.imports(ctx, others) })
	return e.withTable(ctx, db)
}

// run adds a check's findings or, if it has none, the summary that it returns.
func (e *exam) run(name string, check func() (string, error)) {
	e.check = name
	before := len(e.findings)
	switch summary, err := check(); {
	case err != nil:
		e.add(Error, "", "the check could not run: "+err.Error(), "correct that, and run doctor again")
	case len(e.findings) == before && summary != "":
		e.add(OK, "", summary, "")
	}
}

func (e *exam) add(level Level, subject, detail, remedy string) {
	e.findings = append(e.findings, Finding{level, e.check, subject, detail, remedy})
}

// refused adds an error that reads "cause; remedy", as Allot's refusals do.
func (e *exam) refused(level Level, subject string, err error) {
	text := strings.TrimPrefix(err.Error(), allot.ErrUnsafe.Error()+": ")
	text = strings.TrimPrefix(text, allot.ErrUnavailable.Error()+": ")
	detail, remedy, found := strings.Cut(text, "; ")
	if !found {
		remedy = "correct that, and run doctor again"
	}
	e.add(level, subject, detail, remedy)
}

func (e *exam) migrate() string {
	return fmt.Sprintf("run `allot migrate up`, or have a DBA apply `allot sql schema --dialect %s`", e.Dialect)
}

func (e *exam) grant() string {
	return fmt.Sprintf("have a DBA apply `allot sql grants --dialect %s --user NAME`", e.Dialect)
}

// schema also reads all that the later checks share.
func (e *exam) schema(ctx context.Context, db *sql.DB) (string, error) {
	err := e.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		if err := tx.Select(ctx, &e.rows, e.Dialect.SelectTags()); err != nil {
			return err
		}
		e.history, err = history.Examine(ctx, tx, e.Dialect)
		return err
	})
	switch fault := sqlerr.Classify(e.Dialect, err); {
	case fault == sqlerr.Missing:
		e.add(Error, "id_generator", "the table, one of its columns or allot_history is missing", e.migrate())
		return "", nil
	case fault == sqlerr.Denied:
		e.add(Error, "id_generator", "the table or allot_history is missing, or the user may not read it", e.grant())
		return "", nil
	case err != nil:
		return "", err
	}
	e.server, e.view = e.history.Server, e.history.View
	for i := range e.rows {
		e.rows[i].Region = e.view.Region
	}

	all, err := migrations.Status(ctx, db)
	if sqlerr.Classify(e.Dialect, err) == sqlerr.Denied {
		return "id_generator has every column", nil // the grants check names the rest
	}
	for _, m := range all {
		if !m.Applied {
			e.add(Warning, "", fmt.Sprintf("migration %d (%s) is pending", m.Version, m.Name), e.migrate())
		}
	}
	return "every migration is applied", err
}

func (e *exam) grants(ctx context.Context) (string, error) {
	if e.Dialect == sqltext.SQLite || e.server.ReadOnly {
		return "", nil
	}
	for _, g := range e.Dialect.Grants(false) {
		level, lacking := Warning, []string(nil)
		for _, privilege := range g.Privileges {
			has, err := e.may(ctx, g, privilege)
			if err != nil {
				return "", err
			}
			if !has {
				lacking = append(lacking, privilege)
			}
			if !has && (g.Required || (g.Object == "id_generator" && privilege != "INSERT")) {
				level = Error
			}
		}
		if len(lacking) > 0 {
			e.add(level, g.Object, fmt.Sprintf("the user lacks %s (%s)", strings.Join(lacking, ", "), g.Purpose), e.grant())
		}
	}
	return "the user may use every scheme", nil
}

func (e *exam) may(ctx context.Context, g sqltext.Grant, privilege string) (bool, error) {
	has := true
	err := e.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		if e.Dialect == sqltext.Postgres {
			return tx.Get(ctx, &has, e.Dialect.ProbeGrant(g, privilege))
		}
		return tx.ExecAll(ctx, e.Dialect.ProbeGrant(g, privilege))
	})
	switch sqlerr.Classify(e.Dialect, err) {
	case sqlerr.Denied:
		return false, nil
	case sqlerr.Missing:
		return true, nil // a pending migration, which has its own finding
	default:
		return has, err
	}
}

// unlessDenied drops the error for a table of records that the user may not
// read, which the grants check has reported.
func unlessDenied(err error) error {
	if errors.Is(err, allot.ErrSchema) {
		return nil
	}
	return err
}
