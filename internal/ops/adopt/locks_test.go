package adopt_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/testdb"
)

// beginStep returns a step that begins the move of one table.
func beginStep(t *testing.T, req adopt.Request) func(adopt.Mover) error {
	return func(mv adopt.Mover) error {
		_, err := mv.Begin(t.Context(), req)
		return err
	}
}

// expectTransactionSurvives starts a step in the middle of a transaction, between its
// first statement and its second. Both the transaction and the step must succeed.
func (f fixture) expectTransactionSurvives(step func(adopt.Mover) error, first, second string) {
	t := f.t
	t.Helper()
	tx, err := f.Begin()
	expect.NoError(t, err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec(first)
	expect.NoError(t, err)
	result := f.startAndAwaitLock(step, func() {})
	_, err = tx.Exec(second)
	expect.NoError(t, err)
	expect.NoError(t, tx.Commit())
	expect.NoError(t, result())
}

func TestATransactionThatReadsAndThenWritesSurvivesEveryStep(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, "CREATE TABLE orders (id BIGINT "+f.pick("AUTO_INCREMENT", "GENERATED ALWAYS AS IDENTITY")+" PRIMARY KEY, n INT)")
		f.MustExec(t, "INSERT INTO orders (n) VALUES (0)")
		const read, write = "SELECT COUNT(*) FROM orders", "UPDATE orders SET n = n + 1"
		f.expectTransactionSurvives(beginStep(t, orders), read, write)
		f.expectTransactionSurvives(func(mv adopt.Mover) error {
			_, err := mv.Finish(t.Context(), shortQuiet, orders)
			return err
		}, read, write)
		f.expectTransactionSurvives(func(mv adopt.Mover) error {
			_, err := mv.Undo(t.Context(), orders)
			return err
		}, read, write)
		if n := f.Int(t, "SELECT n FROM orders"); n != 3 {
			t.Errorf("%d of 3 transactions took effect", n)
		}
	})
}

// On MySQL 8, ALTER TABLE takes the table and then waits for its children.
func TestATransactionThatGoesFromAChildToItsParentSurvives(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		if strings.HasPrefix(f.Text(t, "SELECT version()"), "5.") {
			t.Skip("MySQL 5.7 does not lock the children")
		}
		f.create("orders")
		f.MustExec(t, "CREATE TABLE items (order_id BIGINT, FOREIGN KEY (order_id) REFERENCES orders (id))")
		f.expectTransactionSurvives(beginStep(t, orders), "SELECT COUNT(*) FROM items", "UPDATE orders SET n = 1")
	}, testdb.MySQL)
}

func TestAMySQLUserWhoCannotSeeLocksIsToldSoAndCancelsDDLThatWaits(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		user, password := f.NewUser(t)
		f.MustExec(t, "GRANT ALL ON "+f.Name+".* TO "+user)
		owner := open(t, f.As(t, user, password), time.Minute)
		if notes := strings.Join(owner.plan(orders).Notes, " "); !strings.Contains(notes, "grant SELECT on performance_schema.metadata_locks") {
			t.Errorf("the plan says: %s", notes)
		}
		owner.expectTransactionSurvives(beginStep(t, orders), "SELECT COUNT(*) FROM orders", "UPDATE orders SET n = 1")
	}, testdb.MySQL)
}

// This is also the control for the tests above: DDL that queues does kill the transaction.
func TestQueueGetsATableThatIsNeverFreeAtThePriceOfATransaction(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		tx, err := f.Begin()
		expect.NoError(t, err)
		defer func() { _ = tx.Rollback() }()
		_, err = tx.Exec("SELECT COUNT(*) FROM orders")
		expect.NoError(t, err)
		expect.Error(t, beginStep(t, orders)(open(t, f.DB, 4*time.Second).mover()), allot.ErrUnavailable, "add --queue")

		mover, done := f.mover(), make(chan error, 1)
		mover.Queue = true
		go func() { done <- beginStep(t, orders)(mover) }()
		for !f.ddlWaits(t.Context()) {
			time.Sleep(5 * time.Millisecond)
		}
		if _, err := tx.Exec("UPDATE orders SET n = 1"); err == nil || !strings.Contains(err.Error(), "1213") {
			t.Errorf("the transaction got %v; want a deadlock", err)
		}
		_ = tx.Rollback()
		expect.NoError(t, <-done)
	}, testdb.MariaDB)
}

// ddlWaits reports whether a statement has just started to wait for a table.
func (f fixture) ddlWaits(ctx context.Context) bool {
	var n int
	expect.NoError(f.t, f.QueryRowContext(ctx, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'Waiting for table metadata lock' AND time_ms < 100").Scan(&n))
	return n > 0
}
