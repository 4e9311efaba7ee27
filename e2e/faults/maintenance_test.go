package faults

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/serial"
)

func TestMaintenanceAndACleanRestartAreNoFailover(t *testing.T) {
	const tables = "id_generator, allot_history, allot_failovers, allot_serials, allot_tickets, allot_snowflake, allot_leases"
	everywhere := []string{"ALTER TABLE id_generator ADD COLUMN note VARCHAR(20)", "CREATE INDEX by_step ON id_generator (step)"}
	mysql := []string{
		"ALTER TABLE id_generator ENGINE = InnoDB, ALGORITHM = COPY", "OPTIMIZE TABLE " + tables, "ANALYZE TABLE " + tables, "FLUSH TABLES",
		"SET GLOBAL sync_binlog = 0", "SET GLOBAL sync_binlog = 1",
	}
	statements := map[testdb.Kind][]string{
		testdb.MySQL:    mysql,
		testdb.MariaDB:  mysql,
		testdb.Postgres: {"VACUUM FULL " + tables, "VACUUM FULL", "REINDEX SCHEMA public", "ANALYZE", "CHECKPOINT"},
		testdb.SQLite:   {"VACUUM", "REINDEX", "ANALYZE"},
	}
	onEach(t, databases, func(t *testing.T, k testdb.Kind) {
		var flags []string
		if k == testdb.MySQL || k == testdb.MariaDB {
			flags = []string{"--log-bin=binlog", "--sync-binlog=1"}
		}
		server, newDB := startHost(t, k, flags...)
		f := newFleet(t, newDB(t), allSchemes...)
		c := f.start()
		f.take(c)
		if server != nil {
			server.awaitNextSecond()
		}
		check := func(event string) {
			f.take(c)
			if f.requireNoJump(); t.Failed() { // its new allocator looks at the server afresh
				t.Fatal("after", event)
			}
		}
		for _, statement := range append(everywhere, statements[k]...) {
			f.db.MustExec(t, statement)
			check(statement)
		}
		if server != nil {
			traffic := f.load(c)
			server.Stop()
			time.Sleep(byPass(requestInterval, 30*time.Second))
			server.Restart()
			_ = traffic.stop() // callers may see errors while the server is down
			f.requireRecovery(c)
			check("a clean restart")
		}
		f.runShortLivedClient()
		f.requireNoJump()
	})
}

func TestASealedMoveSkipsNothing(t *testing.T) {
	onEach(t, byPass([]testdb.Kind{testdb.MySQL, testdb.Postgres}, servers), func(t *testing.T, k testdb.Kind) {
		from, to := startServer(t, k), startServer(t, k)
		address := testdb.Proxy(t, from.Addr)
		f := newFleet(t, from.NewDB(t), allSchemes...)
		running := f.startAt(address.Addr)
		f.take(running)

		old := f.db
		withAllocator(t, old, (*allocator.Allocator).Seal)
		expect.NoError(t, running.take(buffered, 2)) // buffers keep serving
		f.inParallel([]*client{running}, func(c *client, s *scheme) error {
			if s == ordered || s == tickets || s == serials {
				if id, _ := c.takeWithin(s, 1, time.Second); id != 0 {
					t.Errorf("%s issued %d on a sealed database", s.name, id)
				}
			}
			return nil
		})
		marks := f.marks(old)
		to.load(from.dump(old.Name))
		f.moveTo(to)
		requireSealed(t, f.db)
		withAllocator(t, f.db, (*allocator.Allocator).Unseal)
		countFault(t, "sealed move to a new server")

		f.requireResumesAt(marks, f.start())
		address.Point(to.Addr)
		f.requireRecovery(running)
		f.requireNoJump()
		requireNewOnesStartAtOne(t, f.db)
		requireSealed(t, old)
	})
}

func requireSealed(t *testing.T, db *testdb.DB) {
	t.Helper()
	// The short timeout ends the wait for the seal to be lifted. A slow machine may need
	// several tries to connect within it.
	var a *allocator.Allocator
	expect.Eventually(t, "an allocator to open on the sealed database", func() bool {
		var err error
		if a, err = allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Timeout: time.Second}); !errors.Is(err, allot.ErrUnavailable) {
			expect.NoError(t, err)
		}
		return err == nil
	})
	defer func() { _ = a.Close() }()
	if segment, err := a.Reserve(t.Context(), fixed.name, 1); !errors.Is(err, allot.ErrUnavailable) {
		t.Errorf("a sealed database gave %+v and %v, want ErrUnavailable", segment, err)
	}
	withAllocator(t, db, func(a *allocator.Allocator, ctx context.Context) error {
		history, err := a.History(ctx)
		if err == nil && !history.Sealed {
			t.Error("the history does not say that the database is sealed")
		}
		return err
	})
}

func requireNewOnesStartAtOne(t *testing.T, db *testdb.DB) {
	t.Helper()
	a, ctx := openAllocator(t, db), t.Context()
	expect.NoError(t, a.CreateTag(ctx, allocator.Tag{Name: "later"}))
	if id, err := a.Next(ctx, "later"); id != 1 || err != nil {
		t.Errorf("a new tag began with %d, %v", id, err)
	}
	series, err := serial.New(ctx, a, serial.Config{Tag: "later", Format: "INV-{yyyy}-{n:6}"})
	expect.NoError(t, err)
	if text, err := series.Next(ctx); !strings.HasSuffix(text, "-000001") || err != nil {
		t.Errorf("a new series began with %q, %v", text, err)
	}
}
