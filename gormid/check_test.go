package gormid_test

import (
	"context"
	"database/sql"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/gormid"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

type Note struct{ ID int64 }

// A deployment is an application's database, and an allocator on the same or another.
type deployment struct {
	t  *testing.T
	db *testdb.DB
	a  *allocator.Allocator
}

func newDeployment(t *testing.T, db, counters *testdb.DB) deployment {
	expect.NoError(t, migrations.Up(t.Context(), counters.DB))
	a, err := allocator.Open(t.Context(), counters.Driver, counters.DSN, allocator.Config{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return deployment{t, db, a}
}

func eachDeployment(t *testing.T, f func(*testing.T, deployment), kinds ...testdb.Kind) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		if db.Kind == testdb.SQLite {
			db.DB = reopen(t, db, "_pragma=busy_timeout(60000)")
		}
		f(t, newDeployment(t, db, db))
	}, kinds...)
}

func reopen(t *testing.T, db *testdb.DB, params string) *sql.DB {
	pool, err := sql.Open(db.Driver, db.With(params))
	expect.NoError(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// start acts as a new process of the application: it creates a tag if need be, and
// installs a new plugin that assigns it to model.
func (s deployment) start(model any, tag allocator.Tag) *gorm.DB {
	expect.NoError(s.t, s.a.EnsureTag(s.t.Context(), tag))
	gdb := open(s.t, s.db, gorm.Config{})
	expect.NoError(s.t, gdb.Use(gormid.New(s.a).Assign(model, tag.Name)))
	return gdb
}

func (s deployment) limit(tag string) int64 {
	info, err := s.a.Tag(s.t.Context(), tag)
	expect.NoError(s.t, err)
	return info.Limit
}

func TestTheFirstInsertLowersTheLimitToTheColumn(t *testing.T) {
	eachDeployment(t, func(t *testing.T, s deployment) {
		cases := []struct {
			table, column string
			limit, want   int64
		}{
			{"ints", "INT", 0, math.MaxInt32},
			{"smalls", "SMALLINT", 1<<53 - 1, math.MaxInt16},
			{"digits", "DECIMAL(6,0)", 0, 999_999},
			{"bigs", "BIGINT", 0, 0},
			{"capped", "INT", 5000, 5000},
		}
		for _, c := range cases {
			s.db.MustExec(t, "CREATE TABLE "+c.table+" (id "+c.column+" PRIMARY KEY)")
			gdb := s.start(&Note{}, allocator.Tag{Name: c.table, Limit: c.limit})
			expect.NoError(t, gdb.Session(&gorm.Session{DryRun: true}).Table(c.table).Create(&Note{}).Error)
			expect.Equal(t, "the limit after a dry run", s.limit(c.table), c.limit)
			expect.NoError(t, gdb.Table(c.table).Create(&Note{}).Error)
			expect.Equal(t, "the limit for "+c.column, s.limit(c.table), c.want)
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestTheGoFieldAndTheAssociationsCountToo(t *testing.T) {
	type Page struct {
		ID     sql.NullInt16
		BookID int64
	}
	type Book struct {
		ID    int64
		Pages []Page
	}
	eachDeployment(t, func(t *testing.T, s deployment) {
		s.db.MustExec(t, "CREATE TABLE books (id BIGINT PRIMARY KEY)")
		s.db.MustExec(t, "CREATE TABLE pages (id BIGINT PRIMARY KEY, book_id INT)")
		for _, tag := range []string{"book", "page"} {
			expect.NoError(t, s.a.CreateTag(t.Context(), allocator.Tag{Name: tag}))
		}
		gdb := open(t, s.db, gorm.Config{})
		expect.NoError(t, gdb.Use(gormid.New(s.a).Assign(&Book{}, "book").AssignGenerator(&Page{}, s.a.Ordered("page"))))
		expect.NoError(t, gdb.Create(&Book{Pages: []Page{{}, {}}}).Error)
		expect.Equal(t, "the limit of a 16-bit field", s.limit("page"), math.MaxInt16)
		if s.db.Kind != testdb.SQLite { // whose INT has 64 bits
			expect.Equal(t, "the limit under an INT reference", s.limit("book"), math.MaxInt32)
		}
	})
}

func TestATagThatWouldRepeatTheTablesIDsIsRefused(t *testing.T) {
	eachDeployment(t, func(t *testing.T, s deployment) {
		s.db.MustExec(t, "CREATE TABLE notes (id BIGINT PRIMARY KEY)")
		s.db.MustExec(t, "INSERT INTO notes VALUES (2), (3), (5000)")
		// The warm tag's counter is past the table, but its buffer is not.
		for _, tag := range []allocator.Tag{{Name: "cold"}, {Name: "warm", Step: 10_000}} {
			gdb := s.start(&Note{}, tag)
			if tag.Name == "warm" {
				expect.NoError(t, s.a.Warm(t.Context(), tag.Name))
			}
			for range 4 {
				err := gdb.Create(&Note{}).Error
				expect.Error(t, err, allot.ErrUnsafe, "`allot adopt")
				expect.Error(t, err, allot.ErrUnsafe, "allot tag advance "+tag.Name+" --past 5000")
			}
			expect.NoError(t, s.a.AdvanceTag(t.Context(), tag.Name, 5000))
			var note Note
			expect.NoError(t, gdb.Create(&note).Error)
			expect.Equal(t, "the first ID", note.ID, 5001)
			expect.NoError(t, gdb.Delete(&note).Error)
		}
	})
}

func TestRowsOfAnotherProcessAreNotMistakenForForeignOnes(t *testing.T) {
	eachDeployment(t, func(t *testing.T, s deployment) {
		s.db.MustExec(t, "CREATE TABLE notes (id BIGINT PRIMARY KEY)")
		gdb := s.start(&Note{}, allocator.Tag{Name: "note"})
		own, err := s.a.Next(t.Context(), "note")
		expect.NoError(t, err)
		theirs, err := s.a.Reserve(t.Context(), "note", 1)
		expect.NoError(t, err)
		s.db.MustExec(t, "INSERT INTO notes VALUES (?), (?)", own, theirs.Last)
		var note Note
		expect.NoError(t, gdb.Create(&note).Error)
		expect.Equal(t, "the next buffered ID", note.ID, own+1)
	})
}

func TestAFailoverStaysInsideAColumnThatThePluginHasSeen(t *testing.T) {
	eachDeployment(t, func(t *testing.T, s deployment) {
		s.db.MustExec(t, "CREATE TABLE notes (id INT PRIMARY KEY)")
		gdb := s.start(&Note{}, allocator.Tag{Name: "note"})
		expect.NoError(t, s.a.CreateTag(t.Context(), allocator.Tag{Name: "unseen"}))
		expect.NoError(t, gdb.Create(&Note{}).Error)
		expect.NoError(t, s.a.Restored(t.Context()))

		var note Note
		expect.NoError(t, gdb.Create(&note).Error)
		unseen, err := s.a.Next(t.Context(), "unseen")
		if note.ID < 1e6 || note.ID > math.MaxInt32/100 || unseen <= math.MaxInt32 {
			t.Errorf("the failover took the tag to %d, and one with no limit to %d (%v)", note.ID, unseen, err)
		}

		// A tag that is created now may be one that was lost, and starts as if it had jumped.
		s.db.MustExec(t, "DELETE FROM notes")
		expect.Error(t, s.start(&Note{}, allocator.Tag{Name: "late"}).Create(&Note{}).Error, allot.ErrExhausted, "created with a limit of 2147483647")
		expect.Equal(t, "the refused tag's limit", s.limit("late"), 0)
		expect.NoError(t, s.start(&Note{}, allocator.Tag{Name: "limited", Limit: math.MaxInt32}).Create(&Note{}).Error)
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestAJumpThatIsDueCoversRowsWhoseReservationWasLost(t *testing.T) {
	eachDeployment(t, func(t *testing.T, s deployment) {
		s.db.MustExec(t, "CREATE TABLE notes (id BIGINT PRIMARY KEY)")
		gdb := s.start(&Note{}, allocator.Tag{Name: "note"})
		s.db.MustExec(t, "INSERT INTO notes VALUES (5000)")
		s.db.PretendFailover(t)
		var note Note
		expect.NoError(t, gdb.Create(&note).Error)
		expect.Equal(t, "the ID is past the table's", note.ID > 5000, true)
	}, testdb.MariaDB, testdb.Postgres)
}

func TestTheFenceOfAnAdoptionIsLeftAlone(t *testing.T) {
	eachDeployment(t, func(t *testing.T, s deployment) {
		old := open(t, s.db, gorm.Config{})
		expect.NoError(t, old.AutoMigrate(&Note{}))
		mover, req := adopt.Mover{Store: s.a.Store(), DB: s.db.DB}, adopt.Request{Table: "notes"}
		for _, step := range []func(context.Context, ...adopt.Request) ([]adopt.Status, error){mover.Begin, mover.Undo} {
			_, err := step(t.Context(), req)
			expect.NoError(t, err)
			limit := s.limit("notes")
			expect.NoError(t, old.Create(&Note{}).Error)
			expect.NoError(t, s.start(&Note{}, allocator.Tag{Name: "notes"}).Create(&Note{}).Error)
			expect.Equal(t, "the limit", s.limit("notes"), limit)
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestABurstOfFirstInsertsDoesNotDeadlockASmallPool(t *testing.T) {
	type Tiny struct{ ID int32 }
	eachDeployment(t, func(t *testing.T, s deployment) {
		s.db.MustExec(t, "CREATE TABLE tinies (id INT PRIMARY KEY)")
		gdb := s.start(&Tiny{}, allocator.Tag{Name: "tiny"})
		pool, err := gdb.DB()
		expect.NoError(t, err)
		pool.SetMaxOpenConns(1)

		// The transaction has the only connection, and the others want it for their checks.
		tx := gdb.Begin()
		var others sync.WaitGroup
		for range 8 {
			others.Go(func() {
				if err := gdb.Create(&Tiny{}).Error; err != nil {
					t.Error(err)
				}
			})
		}
		expect.Eventually(t, "a check to wait for the connection", func() bool { return pool.Stats().WaitCount > 0 })
		expect.NoError(t, tx.Create(&Tiny{}).Error)
		expect.NoError(t, tx.Commit().Error)
		others.Wait()
		expect.Equal(t, "rows", s.db.Int(t, "SELECT COUNT(*) FROM tinies"), 9)
		expect.Equal(t, "the limit", s.limit("tiny"), math.MaxInt32)
	})
}

func TestOnSQLiteTheLimitIsSetOnceTheCallersTransactionEnds(t *testing.T) {
	type Tiny struct{ ID int32 }
	eachDeployment(t, func(t *testing.T, s deployment) {
		gdb := s.start(&Tiny{}, allocator.Tag{Name: "tiny"})
		expect.NoError(t, gdb.AutoMigrate(&Tiny{}, &Note{}))
		expect.NoError(t, s.a.Warm(t.Context(), "tiny"))
		expect.NoError(t, gdb.Transaction(func(tx *gorm.DB) error {
			expect.NoError(t, tx.Create(&Note{}).Error) // takes the file's write lock
			return tx.Create(&Tiny{}).Error
		}))
		expect.Eventually(t, "the limit", func() bool { return s.limit("tiny") == math.MaxInt32 })
	}, testdb.SQLite)
}

// countingPool counts the statements that reach a transaction as queries.
type countingPool struct {
	gorm.ConnPool
	queries *atomic.Int64
}

func (p countingPool) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	p.queries.Add(1)
	return p.ConnPool.QueryContext(ctx, query, args...)
}

func TestOnlyTheFirstInsertPaysEvenIfTheCatalogLacksTheTable(t *testing.T) {
	eachDeployment(t, func(t *testing.T, s deployment) {
		var queries atomic.Int64
		tx := s.start(&Note{}, allocator.Tag{Name: "note"}).Begin()
		defer tx.Rollback()
		expect.NoError(t, tx.Exec("CREATE TABLE notes (id BIGINT PRIMARY KEY)").Error)
		expect.NoError(t, tx.Exec("CREATE TEMPORARY TABLE drafts (id BIGINT PRIMARY KEY)").Error)
		tx.Statement.ConnPool = countingPool{tx.Statement.ConnPool, &queries}
		for _, table := range []string{"notes", "drafts"} {
			expect.NoError(t, tx.Table(table).Create(&Note{}).Error)
			expect.Equal(t, "the first insert into "+table+" checks", queries.Swap(0) > 0, true)
			expect.NoError(t, tx.Table(table).Create(&Note{}).Error)
			expect.Equal(t, "queries of the second", queries.Load(), 0)
		}
	}, testdb.MySQL)
}

func TestAUserWhoMayOnlyInsertKeepsItsTransaction(t *testing.T) {
	type Event struct {
		ID int64 `gorm:"autoIncrement:false"`
	}
	eachDeployment(t, func(t *testing.T, s deployment) {
		s.db.MustExec(t, "CREATE TABLE events (id INT PRIMARY KEY)")
		user, password := s.db.NewUser(t)
		s.db.MustExec(t, "GRANT INSERT ON events TO "+user)
		s.db = s.db.As(t, user, password)
		gdb := s.start(&Event{}, allocator.Tag{Name: "event"})
		expect.NoError(t, gdb.Transaction(func(tx *gorm.DB) error { return tx.Create(&Event{}).Error }))
		expect.Equal(t, "the limit", s.limit("event"), math.MaxInt32)
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestBufferedIDsAreServedWhileTheCountersAreUnavailable(t *testing.T) {
	t.Parallel()
	counters := testdb.New(t, testdb.Postgres)
	proxy := testdb.Proxy(t, counters.Addr)
	s := newDeployment(t, testdb.New(t, testdb.SQLite), counters.Via(t, proxy.Addr))
	gdb := s.start(&Note{}, allocator.Tag{Name: "note"})
	expect.NoError(t, gdb.AutoMigrate(&Note{}))
	expect.NoError(t, s.a.Warm(t.Context(), "note"))
	proxy.Cut()
	defer proxy.Heal()
	for range 50 {
		expect.NoError(t, gdb.Create(&Note{}).Error)
	}
}
