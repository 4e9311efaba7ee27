package allocator_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// These tests edit the row to look as it would after a loss. Package faults
// causes the losses for real.

func moveToAnotherServer(t *testing.T, db *testdb.DB) {
	db.MustExec(t, "UPDATE id_generator SET server_identity = 'elsewhere', max_id = 0")
}

func TestARowFromAnotherServerJumpsOnce(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		old := open(t, db)
		next(t, old, "t")
		must(t, old.Close())
		moveToAnotherServer(t, db)

		a, b := open(t, db), open(t, db)
		id := next(t, a, "t")
		equal(t, "jumped about a million", id > 1e6 && id < 1.1e6, true)
		equal(t, "the next segment follows on", next(t, b, "t"), id+10)
		equal(t, "jumps", a.Stats().Jumps+b.Stats().Jumps, 1)
		info, err := a.Tag(t.Context(), "t")
		must(t, err)
		equal(t, "the jump is dated", info.LastJump.IsZero(), false)
	})
}

func TestAJumpPastTheLimitStopsUntilTheOperatorActs(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		must(t, a.SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(5000))}))
		moveToAnotherServer(t, db)
		fails(t, nextErr(t, a, "t"), allot.ErrUnsafe, "allot tag resume", "--limit")
		fails(t, a.AdvanceTag(t.Context(), "t", 100), allot.ErrUnsafe)
		must(t, a.ResumeTag(t.Context(), "t", 100))
		equal(t, "ID after resuming", next(t, a, "t"), 101)
		fails(t, a.ResumeTag(t.Context(), "t", 100), allot.ErrUnsafe, "this process")
		must(t, a.Close())

		moveToAnotherServer(t, db)
		a = open(t, db)
		must(t, a.SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(math.MaxInt32))}))
		equal(t, "jumped under the new limit", next(t, a, "t") > 1e6, true)
	})
}

func TestAMaxRateJumpsToItsLineAndThenWaitsForIt(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		must(t, a.SetTag(t.Context(), "t", allocator.TagChange{MaxRate: new(int64(100))}))
		line := db.Int(t, "SELECT ceiling_id FROM id_generator")
		moveToAnotherServer(t, db)
		ids := make([]int64, 30)
		must(t, a.Fill(t.Context(), "t", ids))
		equal(t, "past the line", ids[0] > line, true)
		equal(t, "the line is where it was", db.Int(t, "SELECT ceiling_id FROM id_generator"), line)
		equal(t, "under the line at each write", db.Int(t, "SELECT COUNT(*) FROM id_generator WHERE max_id <= ceiling_id + (usage_ms - ceiling_ms) / 10"), 1)
	})
}

func TestAnIdleProcessRepairsARewindAndDropsItsBuffer(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		next(t, a, "t")
		db.MustExec(t, "UPDATE id_generator SET max_id = 0")
		eventually(t, "a repair", func() bool { return a.Stats().Repairs == 1 })
		eventually(t, "the buffer is dropped", func() bool { return a.Stats().Tags[0].Reservations == 2 })
		equal(t, "well past", next(t, a, "t") > 1e6, true)
	})
}

func TestATagThatIsDeletedAndMadeAgainDoesNotRestartInALivingProcess(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		_, err := a.Reserve(t.Context(), "t", 0)
		must(t, err)
		db.MustExec(t, "DELETE FROM id_generator")
		must(t, a.CreateTag(t.Context(), allocator.Tag{Name: "t"}))
		equal(t, "well past", next(t, a, "t") > 1e6, true)
	})
}

func TestAnAdvanceReachesOtherProcessesBuffers(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		operator, app := open(t, db), open(t, db)
		next(t, operator, "t")
		next(t, app, "t")
		must(t, operator.AdvanceTag(t.Context(), "t", 5000))
		equal(t, "the operator's own ID", next(t, operator, "t"), 5001)
		eventually(t, "the app reloads", func() bool { return app.Stats().Tags[0].Reservations == 2 })
		equal(t, "the app's ID", next(t, app, "t"), 5011)
	})
}

func TestACounterSetBackBelowAnAdvanceIsRepaired(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		must(t, open(t, db).AdvanceTag(t.Context(), "t", 1e15))
		db.MustExec(t, "UPDATE id_generator SET max_id = 0")
		equal(t, "past the advance", next(t, open(t, db), "t") > 1e15, true)
	})
}

func TestAnAdvanceIsHeardWhileLoadsWaitForLockedRows(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		app, err := allocator.New(t.Context(), db.DB, allocator.Config{Timeout: time.Minute, Logger: quiet.Logger})
		must(t, err)
		defer app.Close()
		next(t, app, "t")
		holding, release := make(chan struct{}), make(chan struct{})
		defer close(release)
		go counter.Of(app).Do(t.Context(), sqltx.Read, func(context.Context, *sqltx.Tx) error { //nolint:errcheck // it only takes up the connection
			holding <- struct{}{}
			<-release
			return nil
		})
		<-holding
		must(t, open(t, db).AdvanceTag(t.Context(), "t", 5000))
		eventually(t, "the buffer is dropped", func() bool { return app.TagStats("t").Current == 0 })
	}, servers...)
}

func TestATableReloadedUnderARunningProcessIsNoticedAtOnce(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		time.Sleep(time.Second) // creation times count whole seconds
		a := open(t, db)
		reserve := func(a *allocator.Allocator) int64 {
			seg, err := a.Reserve(t.Context(), "t", 0)
			must(t, err)
			return seg.First
		}
		reserve(a)
		db.MustExec(t, map[string]string{"mysql": "CREATE TABLE dump LIKE id_generator", "pgx": "CREATE TABLE dump (LIKE id_generator INCLUDING ALL)"}[db.Driver])
		const columns = "biz_tag, max_id, step, server_identity, ceiling_id, ceiling_ms, ceiling_rate"
		db.MustExec(t, "INSERT INTO dump ("+columns+") SELECT "+columns+" FROM id_generator")
		reserve(open(t, db))
		db.MustExec(t, "DROP TABLE id_generator")
		db.MustExec(t, "ALTER TABLE dump RENAME TO id_generator")
		equal(t, "jumped", reserve(a) > 1e6, true)
	}, servers...)
}

func TestWhereAuroraSaysItIsTheIdentityIsTheStartTime(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "CREATE FUNCTION aurora_version() RETURNS text LANGUAGE sql AS 'SELECT 1::text'")
		next(t, open(t, db), "t")
		equal(t, "rows signed so", db.Int(t, "SELECT COUNT(*) FROM id_generator WHERE strpos(server_identity, ':' || extract(epoch FROM pg_postmaster_start_time())) > 0"), 1)
	}, testdb.Postgres)
}

func TestAServerThatMayLoseCommitsJumpsAtARestartAndOnlyThen(t *testing.T) {
	t.Parallel()
	for _, kind := range mysqlFamily {
		t.Run(string(kind), func(t *testing.T) {
			server := testdb.Start(t, kind, "--innodb-flush-log-at-trx-commit=2")
			db := server.NewDB(t)
			must(t, migrations.Up(t.Context(), db.DB))
			run := func() int64 {
				a := open(t, db)
				defer a.Close()
				must(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "t"}))
				return next(t, a, "t")
			}
			run()
			db.MustExec(t, "DO BENCHMARK(1 << 24, UUID_SHORT()), SLEEP(1.1)") // changes the fingerprint
			equal(t, "ID with no restart", run(), 2)
			server.Restart()
			equal(t, "jumped after a restart", run() > 1e6, true)
		})
	}
}

func TestATableThatCannotKeepThePromiseIsRefusedAtStart(t *testing.T) {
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
				fails(t, err, allot.ErrUnsafe, c.remedy)
			}, c.kinds...)
		})
	}
}

func TestAnUnmigratedDatabaseIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for range 2 {
			_, err := allocator.New(t.Context(), db.DB, quiet)
			fails(t, err, allot.ErrSchema, "migrate up")
			db.MustExec(t, "CREATE TABLE IF NOT EXISTS id_generator (biz_tag VARCHAR(64) PRIMARY KEY, max_id BIGINT NOT NULL, step INT)")
		}
		equal(t, "connections kept", db.Stats().InUse, 0)
	})
}
