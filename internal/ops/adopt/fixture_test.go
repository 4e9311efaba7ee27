package adopt_test

import (
	"database/sql"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const shortQuiet = 20 * time.Millisecond // a quiet period for when no old writer runs

// oneOfEachFamily is for tests of logic that is the same on MySQL and MariaDB, and whose
// SQL other tests run on both.
var oneOfEachFamily = []testdb.Kind{testdb.MariaDB, testdb.Postgres}

type fixture struct {
	*testdb.DB
	t     *testing.T
	store *counter.Store
}

// each runs f on a migrated database of each kind, by default on all that adopt
// supports.
func each(t *testing.T, f func(*testing.T, fixture), kinds ...testdb.Kind) {
	t.Parallel()
	if len(kinds) == 0 {
		kinds = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}
	}
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		f(t, open(t, db, time.Minute))
	}, kinds...)
}

func open(t *testing.T, db *testdb.DB, timeout time.Duration) fixture {
	s, err := counter.Open(t.Context(), db.DB, counter.Config{Conns: 1, Timeout: timeout, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	t.Cleanup(s.Close)
	return fixture{db, t, s}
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

func (f fixture) mover() adopt.Mover { return adopt.Mover{Store: f.store, DB: f.DB.DB} }

// expectStage checks that a step has left every table at a stage, and returns the first.
func (f fixture) expectStage(all []adopt.Status, err error, stage string) adopt.Status {
	f.t.Helper()
	expect.NoError(f.t, err)
	for _, s := range all {
		if s.Stage != stage || s.Problem != "" || stage == adopt.Finished && s.Native != nil {
			f.t.Fatalf("want stage %s with no problem: %+v", stage, s)
		}
	}
	return all[0]
}

func (f fixture) begin(requests ...adopt.Request) adopt.Status {
	f.t.Helper()
	all, err := f.mover().Begin(f.t.Context(), requests...)
	return f.expectStage(all, err, adopt.Begun)
}

func (f fixture) finish(requests ...adopt.Request) adopt.Status {
	f.t.Helper()
	all, err := f.mover().Finish(f.t.Context(), shortQuiet, requests...)
	return f.expectStage(all, err, adopt.Finished)
}

func (f fixture) undo(requests ...adopt.Request) adopt.Status {
	f.t.Helper()
	all, err := f.mover().Undo(f.t.Context(), requests...)
	return f.expectStage(all, err, adopt.Undone)
}

func (f fixture) status(table string) adopt.Status {
	f.t.Helper()
	all, err := adopt.StatusOf(f.t.Context(), f.store.Runner, table)
	expect.NoError(f.t, err)
	return all[0]
}

func (f fixture) plan(req adopt.Request) adopt.Plan {
	f.t.Helper()
	plans, err := adopt.Prepare(f.t.Context(), f.store.Runner, req)
	expect.NoError(f.t, err)
	return plans[0]
}

// startAndAwaitLock starts a step in the background, and calls meanwhile until the
// step reports that it is waiting for a table. result then waits for the step to end.
func (f fixture) startAndAwaitLock(step func(adopt.Mover) error, meanwhile func()) (result func() error) {
	f.t.Helper()
	var waits atomic.Bool
	mover, done := f.mover(), make(chan error, 1)
	mover.Progress = func(line string) {
		if strings.HasPrefix(line, "waiting for") {
			waits.Store(true)
		}
	}
	go func() { done <- step(mover) }()
	for ; !waits.Load(); time.Sleep(10 * time.Millisecond) {
		select {
		case err := <-done:
			f.t.Fatalf("the step did not wait for the transaction: %v", err)
		default:
			meanwhile()
		}
	}
	return func() error { return <-done }
}

func (f fixture) row(tag string) counter.Row {
	f.t.Helper()
	row, _, err := f.store.Get(f.t.Context(), tag)
	expect.NoError(f.t, err)
	return row
}

func (f fixture) allocator() *allocator.Allocator {
	f.t.Helper()
	a, err := allocator.Open(f.t.Context(), f.Driver, f.DSN, allocator.Config{Timeout: time.Minute})
	expect.NoError(f.t, err)
	f.t.Cleanup(func() { _ = a.Close() })
	return a
}

func (f fixture) next(tag string) int64 {
	f.t.Helper()
	seg, err := f.store.Reserve(f.t.Context(), tag, counter.Request{Want: 1, Exact: true})
	expect.NoError(f.t, err)
	return seg.First
}

// asDBA runs a script as the database's own client would.
func (f fixture) asDBA(script string) {
	f.t.Helper()
	db, err := sql.Open(f.Driver, f.DSN)
	expect.NoError(f.t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, statement := range statements(script) {
		_, err := db.ExecContext(f.t.Context(), statement)
		expect.NoError(f.t, err)
	}
}

// statements splits a script for MySQL's client. PostgreSQL takes its script whole.
func statements(script string) (list []string) {
	if !strings.HasPrefix(script, "DELIMITER //\n") {
		return []string{script}
	}
	body := strings.NewReplacer("DELIMITER //\n", "", "DELIMITER ;\n", "").Replace(script)
	return strings.Split(strings.TrimSuffix(body, " //\n"), " //\n")
}
