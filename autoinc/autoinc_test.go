package autoinc_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/internal/core/coalesce/ordertest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var (
	mysqlFamily = []testdb.Kind{testdb.MySQL, testdb.MariaDB}
	servers     = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}
)

func eachDatabase(t *testing.T, f func(*testing.T, *testdb.DB), kinds ...testdb.Kind) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) { f(t, migrated(t, db)) }, kinds...)
}

func migrated(t *testing.T, db *testdb.DB) *testdb.DB {
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	return db
}

func openAllocator(t *testing.T, db *testdb.DB, dsn string) *allocator.Allocator {
	t.Helper()
	a, err := allocator.Open(t.Context(), db.Driver, dsn, allocator.Config{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func ticketsOf(t *testing.T, a *allocator.Allocator) *autoinc.Generator {
	t.Helper()
	gen, err := autoinc.New(t.Context(), a, autoinc.Config{})
	expect.NoError(t, err)
	return gen
}

// newProcess returns a generator that remembers nothing, as in a new process.
func newProcess(t *testing.T, db *testdb.DB) *autoinc.Generator {
	t.Helper()
	return ticketsOf(t, openAllocator(t, db, db.DSN))
}

func byKind(db *testdb.DB, mysql, postgres, sqlite string) string {
	return map[testdb.Kind]string{testdb.MySQL: mysql, testdb.MariaDB: mysql, testdb.Postgres: postgres, testdb.SQLite: sqlite}[db.Kind]
}

func truncate(t *testing.T, db *testdb.DB) {
	db.MustExec(t, byKind(db, "TRUNCATE allot_tickets", "TRUNCATE allot_tickets RESTART IDENTITY",
		"PRAGMA busy_timeout = 60000; DELETE FROM allot_tickets; DELETE FROM sqlite_sequence"))
}

func setCounter(t *testing.T, db *testdb.DB, next int64) {
	db.MustExec(t, fmt.Sprintf(byKind(db, "ALTER TABLE allot_tickets AUTO_INCREMENT = %d", "ALTER SEQUENCE allot_tickets_id_seq RESTART %d",
		"UPDATE sqlite_sequence SET seq = %d - 1"), next))
}

func TestTicketsAreConsecutiveAcrossGeneratorsAndRanges(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		a, b := newProcess(t, db), newProcess(t, db)
		ordertest.Gives(t, a, 1)
		ordertest.Gives(t, b, 2, 3)
		if last := ordertest.Above(t, a, 6000, 3); last != 6003 {
			t.Fatalf("6000 tickets after 3 ended at %d", last)
		}
		ordertest.Gives(t, newProcess(t, db), 6004)
		if rows := db.Int(t, "SELECT COUNT(*) FROM allot_tickets"); rows > 3 {
			t.Fatalf("%d rows are left", rows)
		}
	})
}

func TestThirtyTwoClientsNeitherDeadlockNorGrowTheTable(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		first := newProcess(t, db)
		var allocators []*allocator.Allocator
		var gens []allot.Generator
		for i := range 32 {
			allocators = append(allocators, openAllocator(t, db, db.DSN))
			gens = append(gens, ticketsOf(t, allocators[i]))
		}
		calls, err := ordertest.Record(t.Context(), new(atomic.Int64), 1, func(made int) bool { return made < 20 }, gens...)
		expect.NoError(t, errors.Join(err, ordertest.Check(calls)))
		for _, a := range allocators {
			if retries := a.Stats().Retries; retries > 0 {
				t.Fatalf("a client had to repeat %d transactions", retries)
			}
		}
		ordertest.Above(t, first, 1, 0)
		if rows := db.Int(t, "SELECT COUNT(*) FROM allot_tickets"); rows > 3 {
			t.Fatalf("%d rows are left", rows)
		}
	}, servers...)
}

func TestALoneCallerDoesNotGrowTheTable(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		gen := newProcess(t, db)
		for i := range int64(150) {
			ordertest.Gives(t, gen, i+1)
		}
		if rows := db.Int(t, "SELECT COUNT(*) FROM allot_tickets"); rows > 66 {
			t.Fatalf("%d rows are left", rows)
		}
	}, testdb.MariaDB)
}

func TestTicketsAreTheRowsTrueIDsUnderAnIncrement(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		bySevens := ticketsOf(t, openAllocator(t, db, db.With("auto_increment_increment=7&auto_increment_offset=3")))
		ordertest.Gives(t, bySevens, 3, 10, 17)
		last := ordertest.Above(t, newProcess(t, db), 2, 17)
		if last = ordertest.Above(t, bySevens, 2000, last); last%7 != 3 {
			t.Fatalf("ticket %d is off the increment", last)
		}
		ordertest.Above(t, ticketsOf(t, openAllocator(t, db, db.With("auto_increment_increment=65535"))), 40, last)
	}, mysqlFamily...)
}

func TestAReplyWithoutAnIDIsAnError(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "ALTER TABLE allot_tickets MODIFY id BIGINT NOT NULL DEFAULT 0")
		ordertest.Refuses(t, newProcess(t, db), allot.ErrUnsafe, "LAST_INSERT_ID")
	}, mysqlFamily...)
}

func TestATableThatIsMissingOrHasNoTransactionsIsRefusedAtStart(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		a := openAllocator(t, db, db.DSN)
		refused := func(statement string, want error) {
			db.MustExec(t, statement)
			if _, err := autoinc.New(t.Context(), a, autoinc.Config{}); !errors.Is(err, want) {
				t.Fatalf("after %s: got %v, want %v", statement, err, want)
			}
		}
		if db.Driver == "mysql" {
			refused("ALTER TABLE allot_tickets ENGINE = MyISAM", allot.ErrUnsafe)
		}
		refused("DROP TABLE allot_tickets", allot.ErrSchema)
	})
}

func TestNoTicketRepeatsWhenTheCounterIsSetBack(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		last := ordertest.Above(t, newProcess(t, db), 20, 0)
		emptied := func() {
			db.MustExec(t, "DELETE FROM allot_tickets WHERE id > 0")
			setCounter(t, db, last-10)
		}
		for _, rewind := range []func(){
			emptied,
			func() { truncate(t, db) },
			func() { setCounter(t, db, last-10) },
			emptied,
			func() { db.MustExec(t, "DELETE FROM id_generator") },
		} {
			rewind()
			last = ordertest.Above(t, newProcess(t, db), 20, last)
		}
	})
}

func TestOrderHoldsWhileTheTableIsTruncatedUnderLoad(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		ordertest.During(t, func(progress func()) {
			for range 5 {
				truncate(t, db)
				progress()
			}
		}, newProcess(t, db), newProcess(t, db), ordertest.Singly(newProcess(t, db)), ordertest.Singly(newProcess(t, db)))
	}, servers...)
}

func TestNoTicketRepeatsAfterAnOldDumpOfTheTableIsLoaded(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		gen := newProcess(t, db)
		ordertest.Gives(t, gen, 1, 2)
		time.Sleep(1100 * time.Millisecond) // MySQL dates tables to the second
		db.MustExec(t, byKind(db, "CREATE TABLE dump LIKE allot_tickets", "CREATE TABLE dump (LIKE allot_tickets INCLUDING ALL)", ""))
		db.MustExec(t, "INSERT INTO dump SELECT * FROM allot_tickets")
		ordertest.Gives(t, gen, 3, 4)
		if db.Kind == testdb.Postgres {
			db.MustExec(t, "ALTER SEQUENCE allot_tickets_id_seq RESTART 3 OWNED BY dump.id")
		}
		db.MustExec(t, "DROP TABLE allot_tickets")
		db.MustExec(t, "ALTER TABLE dump RENAME TO allot_tickets")
		ordertest.Above(t, newProcess(t, db), 1, 4)
	}, servers...)
}

func TestALiveGeneratorSeesItsTicketsUndone(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		gen := newProcess(t, db)
		ordertest.Gives(t, gen, 1, 2, 3)
		db.MustExec(t, "DELETE FROM allot_tickets WHERE id > 1")
		setCounter(t, db, 2)
		ordertest.Above(t, gen, 1, 3)
	})
}

func TestACrashAfterARolledBackInsertRepeatsNoTicket(t *testing.T) {
	t.Parallel()
	for _, kind := range servers {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			var flags []string
			if kind == testdb.Postgres {
				flags = []string{"--synchronous_commit=off", "--wal_writer_delay=10s"}
			}
			server := testdb.Start(t, kind, flags...)
			db := migrated(t, server.NewDB(t))
			gen := newProcess(t, db)
			ordertest.Gives(t, gen, 1)
			tx, err := db.Begin()
			expect.NoError(t, err)
			_, err = tx.Exec("INSERT INTO allot_tickets (trip) VALUES (0)")
			expect.NoError(t, errors.Join(err, tx.Rollback()))
			last := ordertest.Above(t, gen, 10, 1)
			for range 40 { // single tickets are taken with no transaction, and must be as durable
				last = ordertest.Above(t, gen, 1, last)
			}
			server.Restart()
			next := ordertest.Above(t, newProcess(t, db), 1, last)
			if next > 1000 && kind != testdb.Postgres { // where a crash counts as a failover
				t.Errorf("a restart that lost nothing jumped from %d to %d", last, next)
			}
			ordertest.Above(t, gen, 1, next)
		})
	}
}

func TestNoTicketRepeatsWhenALaggingStandbyIsPromoted(t *testing.T) {
	t.Parallel()
	primary := testdb.Start(t, testdb.Postgres)
	db := migrated(t, primary.NewDB(t))
	address := testdb.Proxy(t, primary.Addr)
	gen := newProcess(t, db.Via(t, address.Addr))
	ordertest.Gives(t, gen, 1)
	standby := primary.StartStandby("--primary_conninfo=") // it hears of nothing after its base backup
	last := ordertest.Above(t, gen, 3000, 1)
	primary.Kill()
	standby.Admin(t).MustExec(t, "SELECT pg_promote()")
	promoted := db.Via(t, standby.Addr)
	if highest := promoted.Int(t, "SELECT MAX(id) FROM allot_tickets"); highest != 1 {
		t.Fatalf("the standby did not lag: it has ticket %d", highest)
	}
	last = ordertest.Above(t, newProcess(t, promoted), 1, last)
	address.Point(standby.Addr)
	ordertest.Above(t, gen, 1, last)
}

func TestTicketsOfACommitInDoubtAreDropped(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		network := testdb.Proxy(t, db.Addr)
		gen := newProcess(t, db.Via(t, network.Addr))
		ordertest.Gives(t, gen, 1)
		// The allocator's background work commits too, and the dropped reply may be one of those.
		for last := int64(1); last < 40; last += 2 {
			network.DropReply(testdb.Commit)
			if ordertest.Above(t, gen, 2, last) > last+2 {
				return
			}
		}
		t.Fatal("no ticket was dropped")
	}, servers...)
}

func TestAdvanceAndLimitApplyAtOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		operator := openAllocator(t, db, db.DSN)
		gen, err := autoinc.New(t.Context(), openAllocator(t, db, db.DSN), autoinc.Config{Start: 70})
		expect.NoError(t, err)
		ordertest.Gives(t, gen, 70)
		expect.NoError(t, operator.AdvanceTag(t.Context(), autoinc.Tag, 500))
		ordertest.Above(t, gen, 1, 500)

		expect.NoError(t, operator.AdvanceTag(t.Context(), autoinc.Tag, 9000))
		expect.NoError(t, operator.SetTag(t.Context(), autoinc.Tag, allocator.TagChange{Limit: new(int64(9002))}))
		ordertest.Gives(t, gen, 9001, 9002)
		ordertest.Refuses(t, gen, allot.ErrExhausted)

		expect.NoError(t, operator.SetTag(t.Context(), autoinc.Tag, allocator.TagChange{Limit: new(int64(0))}))
		ordertest.Gives(t, gen, 9003)
		expect.NoError(t, operator.AdvanceTag(t.Context(), autoinc.Tag, math.MaxInt64-3))
		ordertest.Gives(t, gen, math.MaxInt64-2, math.MaxInt64-1, math.MaxInt64)
		ordertest.Refuses(t, gen, allot.ErrExhausted)
	})
}

func TestTheTagFollowsACounterThatWasRaisedByHand(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		a := openAllocator(t, db, db.DSN)
		gen := ticketsOf(t, a)
		ordertest.Gives(t, gen, 1)
		for _, next := range []int64{50_000, 1 << 50} {
			setCounter(t, db, next)
			id := ordertest.Above(t, gen, 1, next-1)
			if tag, err := a.Tag(t.Context(), autoinc.Tag); err != nil || tag.MaxID < id || id > next+10 {
				t.Fatalf("from %d came ticket %d, with the tag at %+v, %v", next, id, tag, err)
			}
		}
		expect.NoError(t, a.Close())
		ordertest.Refuses(t, gen, allot.ErrClosed)
	})
}

func TestTicketsNeedOnlyTheDocumentedGrants(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		user, password := db.NewUser(t)
		db.MustExec(t, "GRANT SELECT, INSERT, UPDATE ON id_generator TO "+user)
		db.GrantRequired(t, user)
		db.MustExec(t, "GRANT SELECT, INSERT, UPDATE, DELETE ON allot_tickets TO "+user)
		if db.Kind == testdb.Postgres {
			db.MustExec(t, "GRANT UPDATE ON SEQUENCE allot_tickets_id_seq TO "+user)
		}
		gen := newProcess(t, db.As(t, user, password))
		last := ordertest.Above(t, gen, 1500, 0)
		truncate(t, db)
		ordertest.Above(t, gen, 1, last)
	}, servers...)
}

func TestTicketsWorkBehindPgBouncer(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testdb.DB) {
		pooled := testdb.StartPgBouncer(t, db)
		ordertest.During(t, func(func()) { truncate(t, db) }, newProcess(t, pooled), newProcess(t, pooled))
	}, testdb.Postgres)
}

func TestOrderHoldsWithWritersOnTwoGaleraNodes(t *testing.T) {
	t.Parallel()
	first, addr := testdb.StartGalera(t)
	db := migrated(t, first.NewDB(t))
	a := newProcess(t, db)
	ordertest.Gives(t, a, 1, 2)
	second, _ := testdb.StartGalera(t, addr) // its joining changes the increment
	b := newProcess(t, db.Via(t, second.Addr))
	ordertest.During(t, func(progress func()) { progress() }, a, b)
	// The other node is still applying a large batch when it is asked.
	for last, i := int64(0), 0; i < 10; i++ {
		last = ordertest.Above(t, b, 1, ordertest.Above(t, a, 1000, last))
	}
}
