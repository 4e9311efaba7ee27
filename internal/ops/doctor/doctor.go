// Package doctor looks for what could stop IDs or repeat them. It changes
// nothing, and reports on a database that an allocator would refuse.
package doctor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/problem"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/ops/importer"
	"github.com/allot/allot/migrations"
)

// A Level says how much a finding matters.
type Level = diagnosis.Severity

// The levels.
const (
	OK      = diagnosis.OK
	Warning = diagnosis.Warning
	Error   = diagnosis.Error
)

// A Finding is the result of one check. Any but an [OK] has a remedy.
type Finding struct {
	Level   Level          `json:"level"`
	Check   string         `json:"check"`
	Code    diagnosis.Code `json:"code,omitempty"`    // set if the metrics and the dashboard report it too
	Subject string         `json:"subject,omitempty"` // a tag or a table
	Detail  string         `json:"detail"`
	Remedy  string         `json:"remedy,omitempty"`
}

// An exam is one run of the checks.
type exam struct {
	*sqltx.Runner
	findings []Finding
	check    string

	history history.Report
	server  history.Server
	view    history.View
}

// Examine runs every check on db. others are the databases that tags were
// imported from, if the operator has named any.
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
	e.run("tags", func() (string, error) { return e.tags(ctx) })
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
		e.addError(Error, "", "the check could not run: ", err)
	case len(e.findings) == before && summary != "":
		e.add(OK, "", summary, "")
	}
}

func (e *exam) add(level Level, subject, detail, remedy string) {
	e.findings = append(e.findings, Finding{Level: level, Check: e.check, Subject: subject, Detail: detail, Remedy: remedy})
}

// addAll adds findings of package diagnosis.
func (e *exam) addAll(subject string, findings ...diagnosis.Finding) {
	for _, f := range findings {
		e.findings = append(e.findings, Finding{Level: f.Severity, Check: e.check, Code: f.Code, Subject: subject, Detail: f.Message, Remedy: f.Remedy})
	}
}

// addError adds an error, with its own remedy if it has one.
func (e *exam) addError(level Level, subject, context string, err error) {
	if p, ok := errors.AsType[*problem.Error](err); ok {
		e.add(level, subject, context+p.Cause, p.Remedy)
		return
	}
	e.add(level, subject, context+err.Error(), "correct that, and run doctor again")
}

// schema checks the migrations, and reads the history that the later checks share.
func (e *exam) schema(ctx context.Context, db *sql.DB) (string, error) {
	err := e.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		// One row shows whether the table has every column.
		query, args := e.Dialect.SelectTagPage(sqltext.TagRange{}, 1)
		if err := tx.Select(ctx, &[]counter.Row{}, query, args...); err != nil {
			return err
		}
		e.history, err = history.Examine(ctx, tx, e.Dialect)
		return err
	})
	switch class := sqlerr.Classify(e.Dialect, err); {
	case class == sqlerr.Missing:
		e.add(Error, "id_generator", "the table, one of its columns or allot_history is missing", diagnosis.MigrateRemedy(e.Dialect))
		return "", nil
	case class == sqlerr.Denied:
		e.add(Error, "id_generator", "the table or allot_history is missing, or the user may not read it", diagnosis.GrantRemedy(e.Dialect))
		return "", nil
	case err != nil:
		return "", err
	}
	e.server, e.view = e.history.Server, e.history.View

	all, err := migrations.Status(ctx, db)
	if sqlerr.Classify(e.Dialect, err) == sqlerr.Denied {
		return "id_generator has every column", nil // the grants check names the rest
	}
	for _, m := range all {
		if !m.Applied {
			e.add(Warning, "", fmt.Sprintf("migration %d (%s) is pending", m.Version, m.Name), diagnosis.MigrateRemedy(e.Dialect))
		}
	}
	return "every migration is applied", err
}

func (e *exam) grants(ctx context.Context) (string, error) {
	if e.Dialect == sqltext.SQLite || e.server.ReadOnly {
		return "", nil
	}
	for _, g := range e.Dialect.Grants(false) {
		findings, err := diagnosis.CheckGrant(ctx, e.Runner, g)
		if err != nil {
			return "", err
		}
		e.addAll(g.Object, findings...)
	}
	return "the user may use every scheme", nil
}

// unlessDenied ignores the error for a table that the user may not read, because
// the grants check has reported that.
func unlessDenied(err error) error {
	if errors.Is(err, allot.ErrSchema) {
		return nil
	}
	return err
}
