package adopt_test

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/testdb"
)

func TestUndoAfterFinishLetsOldCodeReturnBesideTheNew(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		var total atomic.Int64
		f.begin(orders)
		updated := f.deployNew("orders", &total)
		awaitInserts(updated)
		f.finish(orders)
		awaitInserts(updated)

		fence := f.undo(orders).Fence
		old, later := f.deployOld("orders", &total), f.deployNew("orders", &total)
		awaitInserts(old, updated, later)
		if again := f.undo(orders); again.Fence != fence || again.Native.Counter < fence || again.Allot.Counter+again.Allot.Room != fence-1 {
			t.Errorf("with the fence at %d, a second undo gives %+v, %+v, %+v", fence, again, again.Native, again.Allot)
		}
		_, err := f.mover().Finish(t.Context(), shortQuiet, orders)
		expect.Error(t, err, allot.ErrInvalid, "has not begun")
		if wrong := f.Int(t, "SELECT COUNT(*) FROM orders WHERE n = 1 AND id < ? OR n = 2 AND id >= ?", fence, fence); wrong > 0 {
			t.Errorf("%d rows are on the wrong side of the fence", wrong)
		}

		f.begin(orders) // and once more, with all of them still running
		awaitInserts(old, updated, later)
		old.stop()
		f.finish(orders)
		awaitInserts(updated, later)
		updated.stop()
		later.stop()
		if rows, limit := f.Int(t, "SELECT COUNT(*) FROM orders"), f.row("orders").Limit; rows != 3+total.Load() || limit != 0 {
			t.Errorf("the table has %d rows after %d inserts, and the tag a limit of %d", rows, 3+total.Load(), limit)
		}
	})
}

func TestUndoWorksFromEveryStage(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		for stage, reach := range map[string]func(adopt.Request){
			"planned": func(req adopt.Request) { f.asDBA(f.plan(req).BeginSQL) },
			"begun":   func(req adopt.Request) { f.begin(req) },
			"sealed":  func(req adopt.Request) { f.begin(req); f.asDBA(f.plan(req).FinishSQL) },
		} {
			req := adopt.Request{Table: stage}
			f.create(stage)
			reach(req)
			var issued int64
			if stage != "planned" {
				issued = f.next(stage) // and not yet stored
			}
			f.undo(req)
			f.MustExec(t, "INSERT INTO "+stage+" (n) VALUES (1)")
			if id := f.Int(t, "SELECT id FROM "+stage+" WHERE n = 1"); id <= issued || stage != "planned" && id <= f.row(stage).Highest() {
				t.Errorf("undone when %s, the native counter gives %d, which the tag may issue", stage, id)
			}
			if f.Kind == testdb.Postgres && f.Int(t, "SELECT max_value FROM pg_sequences WHERE sequencename = ?", stage+"_id_seq") != math.MaxInt64 {
				t.Errorf("undone when %s, the sequence is still capped", stage)
			}
		}
		_, err := f.mover().Undo(t.Context(), adopt.Request{Table: "planned"})
		expect.Error(t, err, allot.ErrInvalid, "has not been adopted")
	})
}

func TestUndoBringsBackEveryKindOfSequence(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, `CREATE TABLE always (id INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n INT);
			CREATE SEQUENCE pooled INCREMENT 50;
			CREATE TABLE loose (id BIGINT DEFAULT nextval('pooled') PRIMARY KEY, n INT)`)
		both := []adopt.Request{{Table: "always"}, {Table: "loose"}}
		f.begin(both...)
		f.finish(both...)
		f.undo(both...)
		for _, req := range both {
			id := f.Int(t, "INSERT INTO "+req.Table+" (n) VALUES (1) RETURNING id")
			if limit := f.row(req.Table).Limit; id <= limit || limit == 0 {
				t.Errorf("%s: the sequence gives %d, and the tag ends at %d", req.Table, id, limit)
			}
			f.MustExec(t, "INSERT INTO "+req.Table+" (id) VALUES (?)", f.next(req.Table))
		}
		if step := f.Int(t, "SELECT nextval('pooled') - MAX(id) FROM loose"); step != 50 {
			t.Errorf("the table did not get its own sequence back: that is %d ahead", step)
		}
	}, testdb.Postgres)
}

func TestTwoTablesOfOneTagAreBothUndone(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		both := []adopt.Request{{Table: "orders", Tag: "doc"}, {Table: "quotes", Tag: "doc"}}
		for _, req := range both {
			f.create(req.Table)
			f.begin(req)
			f.finish(req)
		}
		f.undo(both...)
		for _, req := range both {
			f.MustExec(t, "INSERT INTO "+req.Table+" (n) VALUES (1)")
			if id := f.Int(t, "SELECT MAX(id) FROM "+req.Table); id <= f.row("doc").Highest() {
				t.Errorf("%s gives %d, which the tag may issue", req.Table, id)
			}
		}
		// Lifting the limit for one would let the tag into the other's native IDs.
		expect.Error(t, beginStep(t, both[0])(f.mover()), allot.ErrExhausted, "too few")
		expect.NoError(t, f.store.Set(t.Context(), "doc", func(s *counter.Settings) { s.Limit = 0 }))
		if s := f.status("quotes"); !strings.Contains(s.Problem, "cross the fence") {
			t.Errorf("with the limit lifted by hand, status says %q", s.Problem)
		}
	}, oneOfEachFamily...)
}

func TestAStoredProcedureKeepsTheNativeCounterForGood(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		const insert = "INSERT INTO orders (n) VALUES (1)"
		f.MustExec(t, "CREATE PROCEDURE nightly() "+f.pick(insert, "LANGUAGE sql AS '"+insert+"'"))
		var total atomic.Int64
		job := f.deploy(&total, func() (int64, error) {
			_, err := f.Exec("CALL nightly()")
			return 1, err
		})
		fence := f.begin(adopt.Request{Table: "orders", Fence: 1_000_000}).Fence
		app := f.deployNew("orders", &total)
		awaitInserts(job, app)

		// Years later the lower side runs short, and the fence is moved while both run.
		f.undo(orders)
		awaitInserts(job, app)
		if s := f.begin(orders); s.Fence <= fence || s.Native.Room < 1e7 || s.Allot.Room < 1e7 {
			t.Errorf("the fence went from %d to %d, leaving %+v and %+v", fence, s.Fence, s.Native, s.Allot)
		}
		app.stop()
		app = f.deployNew("orders", &total)
		awaitInserts(job, app)
		job.stop()
		app.stop()
		if rows, s := f.Int(t, "SELECT COUNT(*) FROM orders"), f.status("orders"); rows != 3+total.Load() || s.Problem != "" {
			t.Errorf("the table has %d rows after %d inserts; status says %q", rows, 3+total.Load(), s.Problem)
		}
	}, oneOfEachFamily...)
}

func TestOrderByIDPutsTheUpperSideLastWhateverCameFirst(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		f.begin(orders)
		for n := 1; n <= 4; n += 2 {
			f.MustExec(t, "INSERT INTO orders (n) VALUES (?)", n)
			f.MustExec(t, "INSERT INTO orders (id, n) VALUES (?, ?)", f.next("orders"), n+1)
		}
		f.finish(orders)
		f.MustExec(t, "INSERT INTO orders (id, n) VALUES (?, 5)", f.next("orders"))
		got := f.Text(t, fmt.Sprintf("SELECT %s FROM orders", f.pick("GROUP_CONCAT(n ORDER BY id)", "string_agg(n::text, ',' ORDER BY id)")))
		if want := f.pick("0,0,0,2,4,1,3,5", "0,0,0,1,3,2,4,5"); got != want {
			t.Errorf("the rows sort as %s; the manual says %s", got, want)
		}
	}, oneOfEachFamily...)
}
