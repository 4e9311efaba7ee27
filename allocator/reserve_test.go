package allocator_test

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestTheAllocatorPassesTheSourceSuite(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		allottest.TestSource(t, a, func(tag allottest.Tag) error {
			return a.CreateTag(t.Context(), allocator.Tag{Name: tag.Name, Step: tag.Step, MaxStep: tag.MaxStep, Limit: tag.Limit})
		})
	})
}

func TestSixtyFourAllocatorsOnOneSmallStepSeeNoError(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		cfg := quiet
		if db.Kind == testdb.SQLite {
			// SQLite has no queue for its lock, so an unlucky allocator waits until all the
			// others are done. The default timeout would make this a test of the machine's speed.
			cfg.Timeout = expect.WaitLimit
		}
		takeConcurrently(t, 50, many(64, func() *allocator.Allocator { return openWith(t, db, db.DSN, cfg) })...)
	})
}

func TestReservationsCommitWithAutocommitOff(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		dsn := db.With("autocommit=0&completion_type=1")
		a := openWith(t, db, dsn, quiet)
		next(t, a, "t")
		expect.Equal(t, "max_id as others see it", maxID(t, db), 10)
		takeConcurrently(t, 50, a, openWith(t, db, dsn, quiet))
	}, mysqlFamily...)
}

func TestClientsWithOtherCharacterSetsAndModesShareOneTag(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		settings := []string{"charset=utf8mb4", "charset=latin1", "charset=gbk", "sql_mode=%27ANSI%27&clientFoundRows=true"}
		if db.Kind == testdb.MariaDB {
			settings = append(settings, "sql_mode=%27ORACLE%27")
		}
		for i, params := range settings {
			a := openWith(t, db, db.With(params), quiet)
			expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "订单"}))
			expect.Equal(t, params, next(t, a, "订单"), int64(i+1))
			expect.NoError(t, a.Close())
		}
		_, err := allocator.Open(t.Context(), db.Driver, db.With("columnsWithAlias=true"), quiet)
		expect.Error(t, err, allot.ErrInvalid, "columnsWithAlias")
	}, mysqlFamily...)
}

func TestALockedAccountIsNotTakenForALockedSQLiteFile(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		user, password := db.NewUser(t)
		db.MustExec(t, "GRANT SELECT ON id_generator TO "+user)
		app := db.As(t, user, password)
		db.MustExec(t, "ALTER USER "+user+" ACCOUNT LOCK")
		_, err := allocator.Open(t.Context(), app.Driver, app.DSN, quiet)
		expect.Error(t, err, allot.ErrUnavailable, "connecting", "ccount is locked")
	}, mysqlFamily...)
}

func TestCancelledCallsDoNotCostTheConnectionKeptAside(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		const whoAmI = "SELECT CONNECTION_ID()"
		a, err := allocator.New(t.Context(), db.DB, quiet)
		expect.NoError(t, err)
		defer a.Close()
		var ids [2]int64
		for i := range ids {
			ctx, cancel := context.WithCancel(t.Context())
			expect.NoError(t, a.Store().Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
				cancel()
				return tx.Get(ctx, &ids[i], whoAmI)
			}))
			_, err = a.Tag(ctx, "t")
			expect.Error(t, err, context.Canceled)
		}
		expect.Equal(t, "connection", ids[1], ids[0])
	}, testdb.MariaDB)
}

func TestAnUpdateTriggerDoesNotDisturbReservations(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "CREATE TABLE audit (id BIGINT AUTO_INCREMENT PRIMARY KEY, max_id BIGINT)")
		db.MustExec(t, "CREATE TRIGGER audited AFTER UPDATE ON id_generator FOR EACH ROW INSERT INTO audit (max_id) VALUES (NEW.max_id)")
		takeConcurrently(t, 50, open(t, db), open(t, db))
		expect.Equal(t, "the trigger ran", db.Int(t, "SELECT COUNT(*) FROM audit") >= 10, true)
	}, mysqlFamily...)
}

func TestSerializableByDefaultCausesNoError(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		dsn := db.With(map[testdb.Kind]string{
			testdb.Postgres: "default_transaction_isolation=serializable",
			testdb.MySQL:    "transaction_isolation=%27SERIALIZABLE%27",
			testdb.MariaDB:  "tx_isolation=%27SERIALIZABLE%27",
		}[db.Kind])
		takeConcurrently(t, 100, many(8, func() *allocator.Allocator { return openWith(t, db, dsn, quiet) })...)
	}, servers...)
}

func TestPgBouncerInTransactionModeWorks(t *testing.T) {
	t.Parallel()
	db := testdb.StartPgBouncer(t, testdb.New(t, testdb.Postgres))
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	shared, err := allocator.New(t.Context(), db.DB, quiet)
	expect.NoError(t, err)
	defer shared.Close()
	expect.NoError(t, shared.CreateTag(t.Context(), allocator.Tag{Name: "t", Step: 10, MaxStep: 10}))
	takeConcurrently(t, 200, append(many(6, func() *allocator.Allocator { return open(t, db) }), shared)...)
}

func TestADamagedRowGivesAnErrorThatNamesIt(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		edits := []string{"step = 0", "step = -10", "step = 10, max_id = -1"}
		if db.Kind == testdb.SQLite {
			edits = append(edits, "max_id = 'many'", "max_id = 1.5")
		}
		for _, edit := range edits {
			db.MustExec(t, "UPDATE id_generator SET "+edit)
			expect.Error(t, nextErr(t, a, "t"), allot.ErrUnsafe, `"t"`)
		}
		db.MustExec(t, "UPDATE id_generator SET max_id = 70, step = 0")
		expect.NoError(t, a.SetTag(t.Context(), "t", allocator.TagChange{Step: new(int64(10))}))
		expect.Equal(t, "ID once the row is mended", next(t, a, "t"), 71)
	})
}

func TestAStepEditedDuringReservationsIsUsedAndRangesStayDisjoint(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a, b := open(t, db), open(t, db)
		if db.Kind == testdb.SQLite {
			db.SetMaxOpenConns(1)
			db.MustExec(t, "PRAGMA busy_timeout = 60000")
		}
		var editor sync.WaitGroup
		editor.Go(func() {
			for step := 1; step <= 37; step += 3 {
				if _, err := db.Exec("UPDATE id_generator SET step = step + 3, max_step = max_step + 3"); err != nil {
					t.Error(err)
				}
				time.Sleep(time.Millisecond)
			}
		})
		takeConcurrently(t, 1000, a, b)
		editor.Wait()
		seg, err := a.Reserve(t.Context(), "t", 0)
		expect.NoError(t, err)
		expect.Equal(t, "segment size after 13 edits", seg.Len(), 49)
	})
}

func TestTheTopOfInt64IsReachedAndNotPassed(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "UPDATE id_generator SET max_id = ?", int64(math.MaxInt64-13))
		a := open(t, db)
		ids := make([]int64, 13)
		expect.NoError(t, a.Fill(t.Context(), "t", ids))
		expect.Equal(t, "last ID", ids[12], math.MaxInt64)
		expect.Error(t, nextErr(t, a, "t"), allot.ErrExhausted)
		if db.Kind == testdb.SQLite {
			db.MustExec(t, "UPDATE id_generator SET max_id = max_id + step") // now a float
			expect.Error(t, nextErr(t, open(t, db), "t"), allot.ErrExhausted)
		}
	})
}

func TestEveryIDUpToTheLimitIsIssuedAndRaisingItWorksAtOnce(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		expect.NoError(t, a.SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(23))}))
		for want := int64(1); want <= 23; want++ {
			expect.Equal(t, "ID", next(t, a, "t"), want)
		}
		expect.Error(t, nextErr(t, a, "t"), allot.ErrExhausted, "--limit")
		expect.Error(t, a.Warm(t.Context(), "t"), allot.ErrExhausted)
		expect.NoError(t, a.SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(0))}))
		expect.Equal(t, "ID", next(t, a, "t"), 24)
	})
}

func TestCloseHandsBackOnlyIfNobodyHasReservedSince(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a, b := open(t, db), open(t, db)
		expect.Equal(t, "A's ID", next(t, a, "t"), 1)
		expect.Equal(t, "B's ID", next(t, b, "t"), 11)
		expect.NoError(t, a.Close())
		expect.Equal(t, "max_id after A closes", maxID(t, db), 20)
		expect.Error(t, nextErr(t, a, "t"), allot.ErrClosed)
		_, err := a.Tags(t.Context())
		expect.Error(t, err, allot.ErrClosed)
		expect.NoError(t, b.Close())
		expect.NoError(t, b.Close())
		expect.Equal(t, "the next process's ID", next(t, open(t, db), "t"), 12)
	})
}

func TestAHandBackStopsAtAnAdvance(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		next(t, a, "t")
		expect.NoError(t, open(t, db).AdvanceTag(t.Context(), "t", 7))
		expect.NoError(t, a.Close())
		expect.Equal(t, "max_id", maxID(t, db), 7)
	})
}

func TestTransactionsThatFillTheAppsPoolStillGetIDs(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		app, err := sql.Open(db.Driver, db.DSN)
		expect.NoError(t, err)
		defer app.Close()
		app.SetMaxOpenConns(1)
		_, err = allocator.New(t.Context(), app, quiet)
		expect.Error(t, err, allot.ErrInvalid, "deadlock", "allocator.Open")

		app.SetMaxOpenConns(2)
		a, err := allocator.New(t.Context(), app, quiet)
		expect.NoError(t, err)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				tx, err := app.Begin()
				if err == nil {
					defer tx.Rollback() //nolint:errcheck // nothing was written
					err = a.Fill(t.Context(), "t", make([]int64, 25))
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		expect.NoError(t, a.Close())
		expect.Equal(t, "connections kept after Close", app.Stats().InUse, 0)
		expect.NoError(t, app.Ping())
	})
}

func TestAPoolThatIsAlreadyFullIsNamed(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.SetMaxOpenConns(2)
		for range 2 {
			conn, err := db.Conn(t.Context())
			expect.NoError(t, err)
			defer conn.Close()
		}
		_, err := allocator.New(t.Context(), db.DB, allocator.Config{Timeout: 100 * time.Millisecond})
		expect.Error(t, err, allot.ErrUnavailable, "application's pool")
	}, testdb.SQLite)
}

func TestSQLiteInAFileOfItsOwnServesTheAppsWriteTransactions(t *testing.T) {
	each(t, func(t *testing.T, own *testdb.DB) {
		writing := func(db *testdb.DB) {
			tx, err := db.Begin()
			expect.NoError(t, err)
			t.Cleanup(func() { _ = tx.Rollback() })
			_, err = tx.Exec("CREATE TABLE orders (id BIGINT)")
			expect.NoError(t, err)
		}
		a := open(t, own)
		writing(testdb.New(t, testdb.SQLite))
		takeConcurrently(t, 50, a)
		expect.NoError(t, a.Close())

		a = openWith(t, own, own.DSN, allocator.Config{Timeout: 2 * time.Second, Logger: quiet.Logger})
		writing(own)
		expect.Error(t, nextErr(t, a, "t"), allot.ErrUnavailable, "a file of its own")
	}, testdb.SQLite)
}

func TestWarmingLoadsTagsWithoutIssuing(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		_, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Warm: []string{"typo"}})
		expect.Error(t, err, allot.ErrUnknownTag, "typo")

		a := openWith(t, db, db.DSN, allocator.Config{Warm: []string{"t"}})
		expect.Equal(t, "max_id", maxID(t, db), 10)
		expired, cancel := context.WithCancel(t.Context())
		cancel()
		id, err := a.Next(expired, "t") // could not wait
		expect.NoError(t, err)
		expect.Equal(t, "ID", id, 1)
		stats := a.Stats()
		expect.Equal(t, "reservations", stats.Reservations, 1)
		expect.Equal(t, "issued and left", [2]int64{stats.Tags[0].Issued, stats.Tags[0].Current}, [2]int64{1, 9})
	})
}

func TestOpenExplainsBadArgumentsWithoutThePassword(t *testing.T) {
	for _, args := range [][2]string{{"app:hunter2@/shop", "mysql"}, {"mysql", "app:hunter2@tcp(127.0.0.1:1"}, {"pgx", "postgres://app:hunter2@[/shop"}} {
		_, err := allocator.Open(t.Context(), args[0], args[1], quiet)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", args, err)
		}
	}
}
