package gapless_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var levels = []sql.IsolationLevel{sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

// competeForFirstUse has six writers make first use of the same new tenants at once, and roll back
// half of their transactions. It returns how many transactions had to be run again.
func (s *shop) competeForFirstUse(t *testing.T, level sql.IsolationLevel) int64 {
	var retries atomic.Int64
	for round := range 8 {
		var writers errgroup.Group
		for writer := range 6 {
			keep := rand.New(rand.NewPCG(uint64(round), uint64(writer))).IntN(2) == 0
			writers.Go(func() error {
				for ; ; retries.Add(1) {
					if err := s.sell(t.Context(), level, fmt.Sprint(level, round), keep); !gapless.Retryable(err) {
						return err
					}
				}
			})
		}
		expect.NoError(t, writers.Wait())
	}
	if _, invoices := s.wantOneToN(t); invoices == 0 {
		t.Error("nothing was stored")
	}
	return retries.Load()
}

func TestConcurrentFirstUseWithRollbacksLeavesNoGap(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{})
		for _, level := range levels {
			retries := s.competeForFirstUse(t, level)
			if retries > 0 && (db.Kind != testdb.Postgres || level < sql.LevelRepeatableRead) {
				t.Errorf("%v: %d transactions had to be run again", level, retries)
			}
		}
	})
}

func TestAPoolWithNoSpareConnectionStillLeavesNoGap(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{})
		s.SetMaxOpenConns(1)
		s.competeForFirstUse(t, sql.LevelRepeatableRead)

		// A transaction that had to insert the row does not wait for itself afterwards.
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		tx := s.begin(t, sql.LevelDefault)
		expect.NoError(t, expect.ErrorOf(s.invoices.Next(ctx, tx, "acme")))
		s.SetMaxOpenConns(4)
		expect.NoError(t, expect.ErrorOf(s.invoices.Next(ctx, tx, "acme")))
		expect.NoError(t, tx.Rollback())

		s.invoices.SetCreateTimeout(50 * time.Millisecond)
		s.competeForFirstUse(t, sql.LevelReadCommitted)
	}, testdb.MySQL, testdb.MariaDB)
}

// Acme's first invoice is rolled back while others wait for it. They then hold its
// counter, and tenants on both sides of it must be able to start.
func TestTenantsNeverWaitForEachOther(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{})
		waiting := map[testdb.Kind]string{
			testdb.Postgres: "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
			testdb.MySQL:    "SELECT COUNT(*) FROM performance_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT%'",
			testdb.MariaDB:  "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT%'",
		}[db.Kind]
		for _, level := range levels {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			acme := fmt.Sprint(level, " m")
			first, second := s.begin(t, level), s.begin(t, level)
			expect.NoError(t, expect.ErrorOf(s.invoices.Next(ctx, first, acme)))
			taken := make(chan error, 1)
			go func() { taken <- expect.ErrorOf(s.invoices.Next(ctx, second, acme)) }()
			for db.Int(t, waiting) == 0 {
				expect.NoError(t, ctx.Err())
				time.Sleep(time.Millisecond)
			}
			expect.NoError(t, first.Rollback())
			expect.NoError(t, <-taken)
			for _, neighbour := range []string{" l", " n", " n"} {
				expect.NoError(t, s.sell(ctx, level, fmt.Sprint(level, neighbour), true))
			}
			expect.NoError(t, second.Rollback())
		}
		s.wantOneToN(t)
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestTakingTwoScopesInOppositeOrdersIsARetryableDeadlock(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{})
		scopes, results := []string{"north", "south"}, make(chan error, 2)
		txs := []*sql.Tx{s.begin(t, sql.LevelDefault), s.begin(t, sql.LevelDefault)}
		for i, tx := range txs {
			expect.NoError(t, expect.ErrorOf(s.invoices.Next(t.Context(), tx, scopes[i])))
		}
		for i, tx := range txs {
			go func() {
				_, err := s.invoices.Next(t.Context(), tx, scopes[1-i])
				_ = tx.Rollback()
				results <- err
			}()
		}
		if a, b := <-results, <-results; gapless.Retryable(a) == gapless.Retryable(b) || a != nil && b != nil {
			t.Errorf("got %v and %v, want one success and one error to retry", a, b)
		}
		s.wantOneToN(t)
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestAProcessSoonStopsLookingForCountersThatExist(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{})
		var rows []string
		for tenant := range 4500 {
			rows = append(rows, fmt.Sprintf("('invoice', '%d', 'all', 0)", tenant))
		}
		db.MustExec(t, "INSERT INTO allot_gapless_counters (name, scope, period_key, last_number) VALUES "+strings.Join(rows, ", "))
		s.SetMaxIdleConns(0) // so that each use of a second connection is counted as it closes
		tx, before := s.begin(t, sql.LevelDefault), s.Stats().MaxIdleClosed
		for tenant := 999; tenant > 0; tenant -= 7 {
			expect.NoError(t, expect.ErrorOf(s.invoices.Next(t.Context(), tx, fmt.Sprint(tenant))))
		}
		if lookups := s.Stats().MaxIdleClosed - before; lookups < 1 || lookups > 3 {
			t.Errorf("143 tenants took %d lookups", lookups)
		}
	}, testdb.MySQL, testdb.MariaDB)
}

func TestACounterThatMovedSinceTheSnapshotIsRetryableOrCurrent(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{})
		expect.NoError(t, s.sell(t.Context(), sql.LevelDefault, "acme", true))
		tx := s.begin(t, sql.LevelRepeatableRead)
		if db.Kind == testdb.MariaDB {
			if _, err := tx.Exec("SET SESSION innodb_snapshot_isolation = ON"); err != nil {
				t.Skip("this MariaDB has no snapshot isolation: ", err)
			}
		}
		expect.NoError(t, tx.QueryRow("SELECT COUNT(*) FROM invoices").Scan(new(int)))
		expect.NoError(t, s.sell(t.Context(), sql.LevelDefault, "acme", true))
		number, err := s.invoices.Next(t.Context(), tx, "acme")
		if db.Kind == testdb.MySQL && number.N != 3 || db.Kind != testdb.MySQL && !gapless.Retryable(err) {
			t.Errorf("got %q, %v", number, err)
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestMySQLWithAutocommitOffOrATrigger(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		install(t, db)
		s := open(t, db.Driver, db.With("autocommit=0"), gapless.Config{})
		if retries := s.competeForFirstUse(t, sql.LevelRepeatableRead); retries > 0 {
			t.Errorf("%d transactions had to be run again", retries)
		}
		db.MustExec(t, "CREATE TABLE audit (id BIGINT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 700")
		for _, event := range []string{"INSERT", "UPDATE"} {
			db.MustExec(t, "CREATE TRIGGER after_"+event+" AFTER "+event+" ON allot_gapless_counters FOR EACH ROW INSERT INTO audit VALUES ()")
		}
		s.SetMaxOpenConns(1)
		s.wantNext(t, "acme", time.Now(), "1")
		s.wantNext(t, "acme", time.Now(), "2")
	}, testdb.MySQL, testdb.MariaDB)
}
