package sqltx_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var servers = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}

const increment = "UPDATE counts SET n = n + 1"

// each runs f on databases whose table counts has one row, with n = 0.
func each(t *testing.T, f func(*testing.T, *testdb.DB), kinds ...testdb.Kind) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "CREATE TABLE counts (id BIGINT PRIMARY KEY, n BIGINT NOT NULL)")
		db.MustExec(t, "INSERT INTO counts VALUES (1, 0)")
		f(t, db)
	}, kinds...)
}

func newRunner(t *testing.T, db *testdb.DB, timeout time.Duration) *sqltx.Runner {
	t.Helper()
	var r *sqltx.Runner
	// A short timeout also applies to connecting, which can be slow on a busy machine.
	expect.Eventually(t, "a connection", func() bool {
		var err error
		r, err = sqltx.New(t.Context(), db.DB, 1, timeout)
		return err == nil
	})
	t.Cleanup(r.Close)
	return r
}

func count(t *testing.T, db *testdb.DB) int64 { return db.Int(t, "SELECT n FROM counts WHERE id = 1") }

// exec returns a body that runs one statement.
func exec(statement string) func(context.Context, *sqltx.Tx) error {
	return func(ctx context.Context, tx *sqltx.Tx) error { return tx.ExecAll(ctx, statement) }
}

func TestABodyIsCommittedUnlessItFails(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		r := newRunner(t, db, expect.WaitLimit)
		expect.Equal(t, "the dialect", r.Dialect, sqltext.Dialect(db.Kind))
		expect.NoError(t, r.Do(t.Context(), sqltx.Write, exec(increment)))

		own := errors.New("the body's own error")
		err := r.Do(t.Context(), sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
			expect.NoError(t, tx.ExecAll(ctx, increment))
			return own
		})
		expect.Equal(t, "the error", err, own)
		expect.Equal(t, "the count", count(t, db), 1)
		expect.Equal(t, "retries", r.Retries(), 0)

		r.Close()
		expect.Error(t, r.Do(t.Context(), sqltx.Read, exec("SELECT 1")), allot.ErrClosed)
	})
}

func TestAConflictIsRetriedInATransaction(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		r := newRunner(t, db, expect.WaitLimit)
		for name, lose := range map[string]func(context.Context, *sqltx.Tx) error{
			"a compare-and-swap that finds no row": func(ctx context.Context, tx *sqltx.Tx) error {
				return tx.CompareAndSwap(ctx, increment+" WHERE n = -1")
			},
			"an insert that finds its key taken": func(ctx context.Context, tx *sqltx.Tx) error {
				return tx.Insert(ctx, "INSERT INTO counts VALUES (1, 0)")
			},
		} {
			before, attempts := count(t, db), 0
			expect.NoError(t, r.Do(t.Context(), sqltx.WriteOnce|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
				attempts++
				expect.Equal(t, name+": autocommit", tx.Autocommit, attempts == 1)
				expect.Equal(t, name+": a retry", tx.IsRetry, attempts > 1)
				if attempts == 1 {
					return lose(ctx, tx)
				}
				return tx.CompareAndSwap(ctx, increment)
			}))
			expect.Equal(t, name+": the count", count(t, db), before+1)
		}
	})
}

func TestACommitWithNoReplyIsRetriedOnlyInModeWrite(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		network := testdb.Proxy(t, db.Addr)
		r := newRunner(t, db.Via(t, network.Addr), expect.WaitLimit)

		network.DropReply(sqltext.Commit + "(\x00|$)")
		expect.Error(t, r.Do(t.Context(), sqltx.WriteOnce, exec(increment)), allot.ErrUnavailable)
		expect.Eventually(t, "the commit", func() bool { return count(t, db) == 1 })

		network.DropReply(sqltext.Commit + "(\x00|$)")
		expect.NoError(t, r.Do(t.Context(), sqltx.Write, exec(increment)))
		expect.Equal(t, "the count after two commits more", count(t, db), 3)
	}, servers...)
}

func TestASilentServerEndsInAnOutageAndThenWorksAgain(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		network := testdb.Proxy(t, db.Addr)
		r := newRunner(t, db.Via(t, network.Addr), 2*time.Second)
		network.BlackHole()
		expect.Error(t, r.Do(t.Context(), sqltx.Write, exec(increment)), allot.ErrUnavailable)
		network.Heal()
		expect.Eventually(t, "a transaction", func() bool { return r.Do(t.Context(), sqltx.Read, exec("SELECT 1")) == nil })
	}, servers...)
}

func TestADelayIsWaitedForOnlyIfItFitsTheTimeout(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		r := newRunner(t, db, expect.WaitLimit)
		after := func(delay time.Duration) func(context.Context, *sqltx.Tx) error {
			return func(_ context.Context, tx *sqltx.Tx) error {
				if tx.IsRetry {
					return nil
				}
				return &sqltx.RetryAfterError{Delay: delay, Reason: "no tokens yet", Kind: allot.ErrOverBudget}
			}
		}
		start := time.Now()
		expect.NoError(t, r.Do(t.Context(), sqltx.Write, after(100*time.Millisecond)))
		expect.Equal(t, "waited for the delay", time.Since(start) >= 100*time.Millisecond, true)

		err := r.Do(t.Context(), sqltx.Write, after(time.Hour))
		expect.Error(t, err, allot.ErrUnavailable, "no tokens yet")
		expect.Error(t, err, allot.ErrOverBudget)
	}, testdb.SQLite)
}

func TestACancelledCallerGetsAnOutageAndSendsNothing(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		err := newRunner(t, db, expect.WaitLimit).Do(ctx, sqltx.Write, exec(increment))
		expect.Error(t, err, allot.ErrUnavailable)
		expect.Error(t, err, context.Canceled)
		expect.Equal(t, "the count", count(t, db), 0)
	}, testdb.SQLite)
}

func TestAMissingTableAsksForMigrationsOnlyIfItIsAllots(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		r := newRunner(t, db, expect.WaitLimit)
		const query = "SELECT n FROM nowhere"
		expect.Error(t, r.Do(t.Context(), sqltx.Read, exec(query)), allot.ErrSchema, "allot migrate up")

		err := r.DoUserTable(t.Context(), sqltx.Read, exec(query))
		expect.AnyError(t, err)
		expect.Equal(t, "asks for migrations", errors.Is(err, allot.ErrSchema), false)

		rows, err := sqltx.SelectIfMigrated[int64](t.Context(), r, query)
		expect.NoError(t, err)
		expect.Equal(t, "rows", len(rows), 0)
	})
}

func TestAnUrgentReadDoesNotWaitForTheBusyConnection(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		r := newRunner(t, db, expect.WaitLimit)
		expect.NoError(t, r.Do(t.Context(), sqltx.Read|sqltx.Autocommit, func(ctx context.Context, _ *sqltx.Tx) error {
			return r.Do(ctx, sqltx.UrgentRead, exec("SELECT 1"))
		}))
	}, testdb.Postgres)
}

func TestTheRunnerWorksWhileTheApplicationHoldsEveryOtherConnection(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.SetMaxOpenConns(2)
		r := newRunner(t, db, expect.WaitLimit)
		held := expect.Value(db.Conn(t.Context()))
		defer held.Close()
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				if err := r.Do(t.Context(), sqltx.Write, exec(increment)); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		var n int
		expect.NoError(t, held.QueryRowContext(t.Context(), "SELECT n FROM counts").Scan(&n))
		expect.Equal(t, "the count", n, 8)
	}, servers...)
}

func TestSessionSettingsNeverReachTheApplication(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.SetMaxOpenConns(1)
		const setting = "SELECT @@innodb_lock_wait_timeout"
		before := db.Int(t, setting)
		r := newRunner(t, db, expect.WaitLimit)
		var during int64
		expect.NoError(t, r.Do(t.Context(), sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error { return tx.Get(ctx, &during, setting) }))
		r.Close()
		expect.Equal(t, "the runner's setting", during, 5)
		expect.Equal(t, "the application's setting", db.Int(t, setting), before)
	}, testdb.MySQL, testdb.MariaDB)
}

// untilDone is a scan target that returns only after its context has ended.
type untilDone struct{ done <-chan struct{} }

func (u untilDone) Scan(any) error {
	<-u.done
	time.Sleep(100 * time.Millisecond) // for database/sql to start closing the rows
	return nil
}

// An UPDATE with RETURNING gives its row before it commits. If time runs out just then,
// database/sql closes the rows itself, and drops the error of the commit.
func TestARowWhoseCommitFailsAsTimeRunsOutIsNotASuccess(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "ALTER TABLE counts ADD UNIQUE (n) DEFERRABLE INITIALLY DEFERRED")
		db.MustExec(t, "INSERT INTO counts VALUES (2, 1)")
		err := newRunner(t, db, 2*time.Second).Do(t.Context(), sqltx.WriteOnce|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
			return tx.Get(ctx, &untilDone{ctx.Done()}, increment+" WHERE id = 1 RETURNING n")
		})
		expect.AnyError(t, err)
		expect.Equal(t, "the count", count(t, db), 0)
	}, testdb.Postgres)
}

func TestARowWhoseCommitAReaderBlocksIsNotASuccess(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "PRAGMA journal_mode = DELETE")
		r := newRunner(t, db, time.Second)
		reader := expect.Value(db.BeginTx(t.Context(), nil))
		var n int64
		expect.NoError(t, reader.QueryRow("SELECT n FROM counts").Scan(&n))
		err := r.Do(t.Context(), sqltx.Write|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
			return tx.Get(ctx, &n, increment+" RETURNING n")
		})
		expect.Error(t, err, allot.ErrUnavailable)
		expect.NoError(t, reader.Rollback())
		expect.Equal(t, "the count", count(t, db), 0)
	}, testdb.SQLite)
}
