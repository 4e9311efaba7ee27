package allocator_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// These tests edit the row to look as it would after a loss. The tests in e2e/faults
// cause the losses for real.

// failOver makes the tag "t" lose every reservation, and the database name another server.
func failOver(t *testing.T, db *testdb.DB) {
	db.MustExec(t, "UPDATE id_generator SET max_id = 0 WHERE biz_tag = 't'")
	db.PretendFailover(t)
}

func TestAFailoverIsRecordedOnceAndEachTagJumpsOnce(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		old := open(t, db)
		next(t, old, "t")
		expect.NoError(t, old.Close())
		failOver(t, db)

		a, b := open(t, db), open(t, db)
		id := next(t, a, "t")
		expect.Equal(t, "jumped by the burst and a few seconds of the rate", id > 9.8e9 && id < 1.1e10, true)
		expect.Equal(t, "the next segment follows on", next(t, b, "t"), id+10)
		expect.Equal(t, "jumps", a.Stats().Jumps+b.Stats().Jumps, 1)
		info, err := a.Tag(t.Context(), "t")
		expect.NoError(t, err)
		h, err := b.History(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "failovers", len(h.Failovers), 1)
		expect.Equal(t, "the jump's date", info.LastJump, h.Failovers[0].To)
	})
}

func TestAJumpPastTheLimitStopsUntilTheOperatorActs(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		expect.NoError(t, a.SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(5000))}))
		failOver(t, db)
		expect.Error(t, nextErr(t, a, "t"), allot.ErrUnsafe, "allot tag resume", "--limit")
		expect.Error(t, a.AdvanceTag(t.Context(), "t", 100), allot.ErrUnsafe)
		expect.NoError(t, a.ResumeTag(t.Context(), "t", 100))
		expect.Equal(t, "ID after resuming", next(t, a, "t"), 101)
		expect.Error(t, a.ResumeTag(t.Context(), "t", 100), allot.ErrUnsafe, "this process")
		expect.NoError(t, a.Close())

		failOver(t, db)
		a = open(t, db)
		expect.NoError(t, a.SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(math.MaxInt32))}))
		id := next(t, a, "t")
		expect.Equal(t, "jumped by the old limit's budget", id > 9e5 && id < 1.1e6, true)
	})
}

func TestAnIdleProcessRepairsARewindAndDropsItsBuffer(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		next(t, a, "t")
		db.MustExec(t, "UPDATE id_generator SET max_id = 0")
		expect.Eventually(t, "a repair", func() bool { return a.Stats().Repairs == 1 })
		expect.Eventually(t, "the buffer is dropped", func() bool { return a.Stats().Tags[0].Current != 9 })
		expect.Eventually(t, "the other tags are told to jump", func() bool { return a.Stats().Failovers == 1 })
		expect.Equal(t, "well past", next(t, a, "t") > 1e6, true)
	})
}

func TestATagThatIsDeletedAndMadeAgainDoesNotRestartInALivingProcess(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		_, err := a.Reserve(t.Context(), "t", 0)
		expect.NoError(t, err)
		db.MustExec(t, "DELETE FROM id_generator")
		expect.NoError(t, open(t, db).EnsureTag(t.Context(), allocator.Tag{Name: "t"}))
		expect.Equal(t, "well past", next(t, a, "t") > 1e6, true)
	})
}

func TestAnIdleProcessPutsADeletedRowBack(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		next(t, a, "t")
		db.MustExec(t, "DELETE FROM id_generator")
		expect.Eventually(t, "a repair", func() bool { return a.Stats().Repairs == 1 })
		b := open(t, db)
		expect.Error(t, b.CreateTag(t.Context(), allocator.Tag{Name: "t"}), allot.ErrTagExists)
		info, err := b.Tag(t.Context(), "t")
		expect.NoError(t, err)
		expect.Equal(t, "the step is kept, and the counter is well past", info.Step == 10 && info.MaxID > 1e6, true)
		expect.Equal(t, "failovers", b.Stats().Failovers, 0)
	})
}

func TestAnAdvanceReachesOtherProcessesBuffers(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		operator, app := open(t, db), open(t, db)
		next(t, operator, "t")
		next(t, app, "t")
		expect.NoError(t, operator.AdvanceTag(t.Context(), "t", 5000))
		expect.Equal(t, "the operator's own ID", next(t, operator, "t"), 5001)
		expect.Eventually(t, "the app reloads", func() bool { return app.Stats().Tags[0].Reservations == 2 })
		expect.Equal(t, "the app's ID", next(t, app, "t"), 5011)
	})
}

func TestACounterSetBackBelowAnAdvanceIsRepaired(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, open(t, db).AdvanceTag(t.Context(), "t", 1e15))
		db.MustExec(t, "UPDATE id_generator SET max_id = 0")
		expect.Equal(t, "past the advance", next(t, open(t, db), "t") > 1e15, true)
	})
}

func TestAnAdvanceIsHeardWhileLoadsWaitForLockedRows(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		app, err := allocator.New(t.Context(), db.DB, allocator.Config{Timeout: time.Minute, Logger: quiet.Logger})
		expect.NoError(t, err)
		defer app.Close()
		next(t, app, "t")
		holding, release := make(chan struct{}), make(chan struct{})
		defer close(release)
		go app.Store().Do(t.Context(), sqltx.Read, func(context.Context, *sqltx.Tx) error { //nolint:errcheck // it only takes up the connection
			holding <- struct{}{}
			<-release
			return nil
		})
		<-holding
		expect.NoError(t, open(t, db).AdvanceTag(t.Context(), "t", 5000))
		expect.Eventually(t, "the buffer is dropped", func() bool { return app.TagStats("t").Current == 0 })
	}, servers...)
}

func TestATableReloadedUnderARunningProcessIsNoticed(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		reserve := func(a *allocator.Allocator) int64 {
			seg, err := a.Reserve(t.Context(), "t", 0)
			expect.NoError(t, err)
			return seg.First
		}
		a := open(t, db)
		db.MustExec(t, map[string]string{"mysql": "CREATE TABLE dump LIKE id_generator", "pgx": "CREATE TABLE dump (LIKE id_generator INCLUDING ALL)"}[db.Driver])
		db.MustExec(t, "INSERT INTO dump (biz_tag, max_id, step) SELECT biz_tag, max_id, step FROM id_generator")
		reserve(a)
		db.MustExec(t, "DROP TABLE id_generator")
		db.MustExec(t, "ALTER TABLE dump RENAME TO id_generator")
		expect.Equal(t, "jumped", reserve(a) > 1e6, true)
	}, servers...)
}

func TestWhereAuroraSaysItIsEachStartIsAFailover(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, testdb.Postgres)
	db := server.NewDB(t)
	db.MustExec(t, "CREATE FUNCTION aurora_version() RETURNS text LANGUAGE sql AS 'SELECT 1::text'")
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	expect.Equal(t, "failovers at first", open(t, db).Stats().Failovers, 0)
	server.Stop()
	server.Restart()
	expect.Equal(t, "failovers after a clean restart", open(t, db).Stats().Failovers, 1)
}

func TestAServerThatMayLoseCommitsJumpsAtARestartAndOnlyThen(t *testing.T) {
	t.Parallel()
	for _, kind := range mysqlFamily {
		t.Run(string(kind), func(t *testing.T) {
			server := testdb.Start(t, kind, "--innodb-flush-log-at-trx-commit=2")
			db := server.NewDB(t)
			expect.NoError(t, migrations.Up(t.Context(), db.DB))
			run := func() int64 {
				a := open(t, db)
				defer a.Close()
				expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "t"}))
				return next(t, a, "t")
			}
			run()
			db.MustExec(t, "DO BENCHMARK(1 << 24, UUID_SHORT()), SLEEP(1.1)") // changes the fingerprint
			expect.Equal(t, "ID with no restart", run(), 2)
			server.Restart()
			expect.Equal(t, "jumped after a restart", run() > 1e6, true)
		})
	}
}

func TestATableThatCannotKeepIDsUniqueIsRefusedAtStart(t *testing.T) {
	for name, c := range map[string]struct {
		kinds       []testdb.Kind
		sql, remedy string
	}{
		"narrow on MySQL":       {mysqlFamily, "ALTER TABLE id_generator MODIFY max_id INT NOT NULL", "BIGINT"},
		"narrow on PostgreSQL":  {servers[2:], "ALTER TABLE id_generator ALTER max_id TYPE INT", "BIGINT"},
		"MyISAM":                {mysqlFamily, "ALTER TABLE id_generator ENGINE = MyISAM", "InnoDB"},
		"unlogged":              {servers[2:], "ALTER TABLE id_generator SET UNLOGGED", "SET LOGGED"},
		"keyless on MySQL":      {mysqlFamily, "ALTER TABLE id_generator DROP PRIMARY KEY", "ADD PRIMARY KEY"},
		"keyless on PostgreSQL": {servers[2:], "ALTER TABLE id_generator DROP CONSTRAINT id_generator_pkey", "ADD PRIMARY KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, db *testdb.DB) {
				db.MustExec(t, c.sql)
				_, err := allocator.Open(t.Context(), db.Driver, db.DSN, quiet)
				expect.Error(t, err, allot.ErrUnsafe, c.remedy)
			}, c.kinds...)
		})
	}
}

func TestAnUnmigratedDatabaseIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for range 2 {
			_, err := allocator.New(t.Context(), db.DB, quiet)
			expect.Error(t, err, allot.ErrSchema, "migrate up")
			db.MustExec(t, "CREATE TABLE IF NOT EXISTS id_generator (biz_tag VARCHAR(64) PRIMARY KEY, max_id BIGINT NOT NULL, step INT)")
		}
		expect.Equal(t, "connections kept", db.Stats().InUse, 0)
	})
}
