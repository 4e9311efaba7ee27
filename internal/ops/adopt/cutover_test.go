package adopt_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

var orders = adopt.Request{Table: "orders"}

// A deployment is two writers of one version of an application.
type deployment struct {
	t        *testing.T
	inserted atomic.Int64
	stop     func()
}

func (f fixture) deploy(total *atomic.Int64, insert func() (rows int64, err error)) *deployment {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	d := &deployment{t: f.t, stop: func() { cancel(); running.Wait() }}
	f.t.Cleanup(d.stop)
	for range 2 {
		running.Go(func() {
			for ctx.Err() == nil {
				rows, err := insert()
				if err != nil {
					f.t.Errorf("an insert failed: %v", err)
					return
				}
				d.inserted.Add(rows)
				total.Add(rows)
				time.Sleep(time.Millisecond)
			}
		})
	}
	return d
}

// deployOld starts writers that leave the ID to the table. Their rows have n = 1.
func (f fixture) deployOld(table string, total *atomic.Int64) *deployment {
	return f.deploy(total, func() (int64, error) {
		_, err := f.Exec("INSERT INTO " + table + " (n) VALUES (1), (1)")
		return 2, err
	})
}

// deployNew starts writers that take the ID from the table's tag. Their rows have n = 2.
func (f fixture) deployNew(table string, total *atomic.Int64) *deployment {
	a := f.allocator()
	return f.deploy(total, func() (int64, error) {
		id, err := a.Next(context.Background(), table)
		if err == nil {
			_, err = f.Exec(fmt.Sprintf("INSERT INTO %s (id, n) VALUES (%d, 2)", table, id))
		}
		return 1, err
	})
}

// awaitInserts waits until each deployment has inserted some more.
func awaitInserts(deployments ...*deployment) {
	for _, d := range deployments {
		for goal := d.inserted.Load() + 40; d.inserted.Load() < goal; time.Sleep(time.Millisecond) {
			if d.t.Failed() {
				d.t.FailNow()
			}
		}
	}
}

// cutOver moves a table while writers run, through a roll-out, a rollback, a second
// roll-out and finish. No insert may fail.
func (f fixture) cutOver(table string) {
	t, req := f.t, adopt.Request{Table: table}
	before := f.Int(t, "SELECT COUNT(*) FROM "+table)
	var total atomic.Int64
	deployOld := func() *deployment { return f.deployOld(table, &total) }
	deployNew := func() *deployment { return f.deployNew(table, &total) }

	old := deployOld()
	awaitInserts(old)
	fence := f.begin(req).Fence
	updated := deployNew() // the roll-out
	awaitInserts(old, updated)
	old.stop()
	awaitInserts(updated)
	old = deployOld() // the rollback
	awaitInserts(old, updated)
	updated.stop()
	awaitInserts(old)
	updated = deployNew() // the second roll-out
	awaitInserts(old, updated)

	_, err := f.mover().Finish(t.Context(), 20*time.Second, req)
	expect.Error(t, err, allot.ErrUnsafe, "old writers are still inserting")
	awaitInserts(old, updated)
	old.stop()

	s := f.status(table)
	if s.Problem != "" || s.Native.Counter <= s.Native.Start || s.Allot.Counter <= s.Allot.Start {
		t.Errorf("status does not show both sides at work: %+v, %+v, %+v", s, s.Native, s.Allot)
	}
	under := s.Allot
	if f.Kind == testdb.Postgres {
		under = s.Native
	}
	if end := under.Counter + under.Room; end != fence-1 && end != fence {
		t.Errorf("the room under the fence at %d is given as %+v", fence, under)
	}

	f.finish(req)
	later := deployNew()
	awaitInserts(updated, later)
	updated.stop()
	later.stop()
	if _, err := f.Exec("INSERT INTO " + table + " (n) VALUES (1)"); err == nil {
		t.Error("an old writer can still insert")
	}
	if got := f.Int(t, "SELECT COUNT(DISTINCT id) FROM "+table); got != before+total.Load() {
		t.Errorf("the table has %d IDs after %d inserts", got, before+total.Load())
	}
	if id, highest := f.next(table), f.Int(t, "SELECT MAX(id) FROM "+table); id <= highest || f.row(table).Limit == fence-1 {
		t.Errorf("the tag gives %d under a limit of %d, with %d in the table", id, f.row(table).Limit, highest)
	}
}

func TestOldAndNewWritersRunThroughRollOutRollbackAndFinish(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		f.cutOver("orders")
	})
}

func TestEveryKindOfSequenceCutsOver(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, `CREATE TABLE always (id INT GENERATED ALWAYS AS IDENTITY (CACHE 1000) PRIMARY KEY, n INT);
			CREATE SEQUENCE loose CACHE 1000 INCREMENT 50 CYCLE;
			CREATE TABLE parted (id BIGINT DEFAULT nextval('loose') PRIMARY KEY, n INT) PARTITION BY HASH (id);
			CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
			CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1)`)
		f.cutOver("always")
		f.cutOver("parted")
	}, testdb.Postgres)
}

// This is why a fence is needed at all.
func TestStartingAboveTheHighestIDCollidesWithAutoIncrement(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		expect.NoError(t, f.allocator().CreateTag(t.Context(), allocator.Tag{Name: "orders", Start: 1_000_000_000}))
		f.MustExec(t, "INSERT INTO orders (id) VALUES (?)", f.next("orders"))
		f.MustExec(t, "INSERT INTO orders (n) VALUES (1)")
		if _, err := f.Exec("INSERT INTO orders (id) VALUES (?)", f.next("orders")); err == nil || !strings.Contains(err.Error(), "Error 1062") {
			t.Fatalf("got %v; want a duplicate", err)
		}
	}, testdb.MySQL, testdb.MariaDB)
}

func TestFinishSeesAnOldWriterThatHasCachedSequenceValues(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		f.MustExec(t, "ALTER SEQUENCE orders_id_seq CACHE 1000000")
		session, err := f.Conn(t.Context())
		expect.NoError(t, err)
		defer session.Close()
		insert := func() {
			_, err := session.ExecContext(t.Context(), "INSERT INTO orders (n) VALUES (1)")
			expect.NoError(t, err)
		}
		insert()
		before := f.begin(orders)
		insert()
		if after := f.status("orders"); before.Fence <= 1_000_000 || after.Native.Counter != before.Native.Counter+1 {
			t.Errorf("with the fence at %d, an insert moved the counter from %d to %d", before.Fence, before.Native.Counter, after.Native.Counter)
		}
	}, testdb.Postgres)
}

func TestAnOpenTransactionDelaysBeginButDoesNotStallOtherWriters(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		tx, err := f.Begin()
		expect.NoError(t, err)
		defer func() { _ = tx.Rollback() }()
		_, err = tx.Exec("INSERT INTO orders (id, n) VALUES (" + f.pick("5000", "nextval('orders_id_seq')") + ", 1)")
		expect.NoError(t, err)

		// These inserts queue behind the ALTER, and would wait for ever if it did.
		result := f.startAndAwaitLock(beginStep(t, orders), func() { f.MustExec(t, "INSERT INTO orders (n) VALUES (1)") })
		expect.NoError(t, tx.Commit())
		expect.NoError(t, result())
		if id, highest := f.next("orders"), f.Int(t, "SELECT MAX(id) FROM orders WHERE id < ?", f.status("orders").Fence); id <= highest {
			t.Errorf("the tag gives %d, and the table has %d", id, highest)
		}
	})
}

func TestBeginGivesUpOnALockAndCanBeRunAgain(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		tx, err := f.Begin()
		expect.NoError(t, err)
		defer func() { _ = tx.Rollback() }()
		_, err = tx.Exec("INSERT INTO orders (n) VALUES (1)")
		expect.NoError(t, err)
		_, err = open(t, f.DB, 4*time.Second).mover().Begin(t.Context(), orders)
		if !errors.Is(err, allot.ErrUnavailable) {
			t.Fatalf("got %v; want ErrUnavailable", err)
		}
		expect.NoError(t, tx.Commit())
		f.begin(orders)
	}, testdb.MariaDB, testdb.Postgres)
}

func TestEachStepGoesOnFromWhereverItWasInterrupted(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		for cut := 2; cut <= 3; cut++ {
			table := fmt.Sprint("cut", cut)
			req := adopt.Request{Table: table}
			f.create(table)
			// Do what a run had done when it died: only the record, or the DDL as well.
			plan := f.plan(req)
			f.asDBA(firstStatements(plan.BeginSQL, cut))
			if s := f.status(table); s.Stage != adopt.Planned || s.Allot != nil || s.Problem == "" {
				t.Errorf("an interrupted begin shows as %+v", s)
			}
			_, err := f.mover().Finish(t.Context(), shortQuiet, req)
			expect.Error(t, err, allot.ErrInvalid, "has not begun")
			f.MustExec(t, "INSERT INTO "+table+" (n) VALUES (1)")

			first := f.begin(req)
			row := f.row(table)
			if again := f.begin(req); first.Fence != plan.Fence || again.Fence != plan.Fence || f.row(table) != row {
				t.Errorf("the fence went %d, %d, %d, or the tag changed", plan.Fence, first.Fence, again.Fence)
			}
			f.MustExec(t, "INSERT INTO "+table+" (id) VALUES (?)", f.next(table))

			f.asDBA(firstStatements(f.plan(req).FinishSQL, cut))
			f.finish(req)
			row = f.row(table)
			f.finish(req)
			all, err := f.mover().Begin(t.Context(), req)
			if s := f.expectStage(all, err, adopt.Finished); f.row(table) != row {
				t.Errorf("running the steps after the end gave %+v", s)
			}
			if id, highest := f.next(table), f.Int(t, "SELECT MAX(id) FROM "+table); id <= highest {
				t.Errorf("the tag gives %d, and the table has %d", id, highest)
			}
		}
	})
}

// firstStatements cuts a script short after n statements.
func firstStatements(script string, n int) string {
	if list := statements(script); len(list) > 1 {
		return "DELIMITER //\n" + strings.Join(list[:n], " //\n") + " //\nDELIMITER ;\n"
	}
	list := strings.SplitAfter(script, ";\n")
	return strings.Join(list[:n+1], "") + "COMMIT;"
}

func TestAUserWithoutDDLRightsHandsTheStatementsToADBA(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		user, password := f.NewUser(t)
		for _, g := range f.store.Dialect.Grants(true) {
			f.MustExec(t, f.store.Dialect.GrantTo(g, user))
		}
		f.create("items")
		both := []adopt.Request{orders, {Table: "items"}}
		for _, req := range both {
			f.MustExec(t, "GRANT SELECT ON "+req.Table+f.pick("", ", "+req.Table+"_id_seq")+" TO "+user)
		}
		operator := open(t, f.As(t, user, password), time.Minute)
		handOver := func(_ []adopt.Status, err error) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), "have a DBA run this") {
				t.Fatalf("got %v; want a script", err)
			}
			_, script, _ := strings.Cut(err.Error(), "\n\n")
			f.asDBA(script)
		}
		handOver(operator.mover().Begin(t.Context(), both...))
		operator.begin(both...)
		handOver(operator.mover().Finish(t.Context(), shortQuiet, both...))
		operator.finish(both...)
		if _, err := f.Exec("INSERT INTO items (n) VALUES (1)"); err == nil {
			t.Error("an old writer can still insert")
		}
		handOver(operator.mover().Undo(t.Context(), both...))
		operator.undo(both...)
		f.MustExec(t, "INSERT INTO items (n) VALUES (1)")
	})
}

func TestAFenceThatFellIsShownAndRaisedAgain(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		fence := f.begin(orders).Fence
		f.MustExec(t, f.pick("ALTER TABLE orders AUTO_INCREMENT = 1", "ALTER SEQUENCE orders_id_seq NO MAXVALUE"))
		if s := f.status("orders"); !strings.Contains(s.Problem, "fence is down") {
			t.Errorf("status says %q", s.Problem)
		}
		if f.Kind != testdb.Postgres { // where undo chooses a new fence
			_, err := f.mover().Undo(t.Context(), orders)
			expect.Error(t, err, allot.ErrUnsafe, "run `allot adopt begin` to repair it")
		}
		if s := f.begin(orders); s.Fence != fence {
			t.Errorf("the fence moved from %d to %d", fence, s.Fence)
		}
		_, err := f.mover().Begin(t.Context(), adopt.Request{Table: "orders", Fence: 2 * fence})
		expect.Error(t, err, allot.ErrUnsafe, "cannot move")
	})
}

func TestTheFenceOutlastsARebuildAndACrash(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, testdb.MariaDB)
	db := server.NewDB(t)
	db.SetMaxIdleConns(0)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	f := open(t, db, time.Minute)
	f.create("orders")
	fence := f.begin(orders).Fence
	f.MustExec(t, "INSERT INTO orders (id) VALUES (?)", f.next("orders"))
	f.MustExec(t, "ALTER TABLE orders FORCE")
	server.Kill()
	server.Restart()
	f.MustExec(t, "INSERT INTO orders (n) VALUES (1)")
	if id := f.Int(t, "SELECT MAX(id) FROM orders"); id < fence {
		t.Errorf("an old writer got %d, under the fence at %d", id, fence)
	}
}

func TestATableThatWasMadeAgainIsNotTakenForAdopted(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		f.begin(orders)
		f.finish(orders)
		f.MustExec(t, "DROP TABLE orders")
		f.create("orders")
		_, err := f.mover().Begin(t.Context(), orders)
		expect.Error(t, err, allot.ErrUnsafe, "start over after ")
		_, forget, _ := strings.Cut(err.Error(), "start over after ")
		f.MustExec(t, forget)
		f.begin(orders)
	}, oneOfEachFamily...)
}

func TestATableIsAdoptedThroughPgBouncer(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		pooled := open(t, testdb.StartPgBouncer(t, f.DB), time.Minute)
		fence := pooled.begin(orders).Fence
		pooled.finish(orders)
		if id := pooled.next("orders"); id != fence+1 {
			t.Errorf("the tag gives %d, with the fence at %d", id, fence)
		}
	}, testdb.Postgres)
}

func TestRowSecurityCannotHideTheHighestID(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		user, password := f.NewUser(t)
		f.MustExec(t, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO "+user+"; GRANT SELECT ON orders_id_seq TO "+user)
		reader := open(t, f.As(t, user, password), time.Minute)
		reader.plan(orders)
		f.MustExec(t, "ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
		if _, err := adopt.Prepare(t.Context(), reader.store.Runner, orders); err == nil || !strings.Contains(err.Error(), "all of its rows") {
			t.Errorf("got %v; want a refusal", err)
		}
	}, testdb.Postgres)
}
