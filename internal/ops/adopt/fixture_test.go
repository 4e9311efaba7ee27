package adopt_test

import (
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const instant = 20 * time.Millisecond // a quiet period for when no old writer runs

type fixture struct {
	*testdb.DB
	t     *testing.T
	store *counter.Store
}

// each runs f on migrated databases: of the given kinds, or of all that have a fence.
func each(t *testing.T, f func(*testing.T, fixture), kinds ...testdb.Kind) {
	t.Parallel()
	if len(kinds) == 0 {
		kinds = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}
	}
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		must(t, migrations.Up(t.Context(), db.DB))
		f(t, open(t, db, time.Minute))
	}, kinds...)
}

func open(t *testing.T, db *testdb.DB, timeout time.Duration) fixture {
	s, err := counter.Open(t.Context(), db.DB, counter.Config{Conns: 1, Timeout: timeout, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(s.Close)
	return fixture{db, t, s}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err, sentinel error, text string) {
	t.Helper()
	if !errors.Is(err, sentinel) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v; want %v with %q", err, sentinel, text)
	}
}

func (f fixture) pick(mysql, postgres string) string {
	if f.Kind == testdb.Postgres {
		return postgres
	}
	return mysql
}

func (f fixture) quote(name string) string {
	mark := f.pick("`", `"`)
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// create makes a table with a 64-bit native counter and three rows.
func (f fixture) create(table string) {
	f.t.Helper()
	f.MustExec(f.t, "CREATE TABLE "+table+" (id "+f.pick("BIGINT AUTO_INCREMENT", "BIGSERIAL")+" PRIMARY KEY, n INT)")
	f.MustExec(f.t, "INSERT INTO "+table+" (n) VALUES (0), (0), (0)")
}

func (f fixture) begin(req adopt.Request) adopt.Status {
	f.t.Helper()
	s, err := adopt.Begin(f.t.Context(), f.store, req)
	must(f.t, err)
	if s.Problem != "" {
		f.t.Fatalf("after begin: %s", s.Problem)
	}
	return s
}

func (f fixture) finish(req adopt.Request) adopt.Status {
	f.t.Helper()
	s, err := adopt.Finish(f.t.Context(), f.store, req, instant)
	must(f.t, err)
	if s.Stage != adopt.Finished || s.Native != nil || s.Problem != "" {
		f.t.Fatalf("after finish: %+v", s)
	}
	return s
}

func (f fixture) status(table string) adopt.Status {
	f.t.Helper()
	s, err := adopt.StatusOf(f.t.Context(), f.store.Runner, adopt.Request{Table: table})
	must(f.t, err)
	return s
}

func (f fixture) plan(req adopt.Request) adopt.Plan {
	f.t.Helper()
	p, err := adopt.Prepare(f.t.Context(), f.store.Runner, req)
	must(f.t, err)
	return p
}

func (f fixture) row(tag string) counter.Row {
	f.t.Helper()
	row, _, err := f.store.Get(f.t.Context(), tag)
	must(f.t, err)
	return row
}

func (f fixture) allocator() *allocator.Allocator {
	f.t.Helper()
	a, err := allocator.Open(f.t.Context(), f.Driver, f.DSN, allocator.Config{Timeout: time.Minute})
	must(f.t, err)
	f.t.Cleanup(func() { _ = a.Close() })
	return a
}

func (f fixture) next(tag string) int64 {
	f.t.Helper()
	seg, err := f.store.Reserve(f.t.Context(), tag, counter.Request{Want: 1, Exact: true})
	must(f.t, err)
	return seg.First
}

// asDBA runs a script as the database's own client would.
func (f fixture) asDBA(script string) {
	f.t.Helper()
	db, err := sql.Open(f.Driver, f.DSN)
	must(f.t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, statement := range statements(script) {
		_, err := db.ExecContext(f.t.Context(), statement)
		must(f.t, err)
	}
}

func statements(script string) []string {
	body, delimited := strings.CutPrefix(script, "DELIMITER //\n")
	if !delimited {
		return []string{script}
	}
	return strings.Split(strings.TrimSuffix(body, " //\nDELIMITER ;\n"), " //\n")
}
