package doctor_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/ops/doctor"
	"github.com/allot/allot/internal/ops/importer"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/snowflake"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var servers = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}

func migrated(t *testing.T, db *testdb.DB) *counter.Store {
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	s, err := counter.Open(t.Context(), db.DB, counter.Config{Conns: 1, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// finds checks that doctor's warnings and errors are exactly those wanted, each
// written "level check: part of its text".
func finds(t *testing.T, db *testdb.DB, want ...string) {
	t.Helper()
	for _, f := range doctor.Examine(t.Context(), db.DB, time.Minute, nil) {
		if f.Level == doctor.OK {
			continue
		}
		i := slices.IndexFunc(want, func(w string) bool {
			text, ok := strings.CutPrefix(w, string(f.Level)+" "+f.Check+": ")
			return ok && strings.Contains(f.Subject+" "+f.Detail+" "+f.Remedy, text)
		})
		if i < 0 || f.Remedy == "" {
			t.Errorf("unexpected, or without a remedy: %+v", f)
			continue
		}
		want = slices.Delete(want, i, i+1)
	}
	if len(want) > 0 {
		t.Errorf("not found: %q", want)
	}
}

func pick(db *testdb.DB, mysql, postgres string) string {
	if db.Kind == testdb.Postgres {
		return postgres
	}
	return mysql
}

func TestSchemaAndTags(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		finds(t, db, "error schema: allot migrate up")
		s := migrated(t, db)
		for _, tag := range []string{"fine", "full", "nearly", "soon", "damaged", "tight"} {
			_, err := s.Create(t.Context(), counter.NewTag{Name: tag, Settings: counter.Settings{Step: 10, Limit: 1e9}})
			expect.NoError(t, err)
		}
		finds(t, db)

		set := func(tag, columns string) {
			db.MustExec(t, "UPDATE id_generator SET "+columns+" WHERE biz_tag = ?", tag)
		}
		set("full", "max_id = 1000000000")
		set("nearly", "max_id = 850000000")
		set("soon", "usage_ms = budget_ms, usage_seconds = 86400, usage_reservations = 100, usage_reserved = 50000000")
		set("damaged", "step = 0")
		set("tight", "id_limit = 5000")
		db.MustExec(t, "UPDATE allot_history SET heartbeat_ms = heartbeat_ms + 7200000")
		db.MustExec(t, "DELETE FROM allot_schema_version WHERE version_id = 5")
		want := []string{
			"error tags: full it has reached", "warning tags: nearly it has used 85%", "warning tags: soon at its present pace", "error tags: damaged the row",
			"warning clock: behind a time", "warning schema: migration 5",
		}
		if db.Kind != testdb.SQLite {
			want = append(want, "warning tags: tight a failover now")
		}
		finds(t, db, want...)
	})
}

func TestTheHistory(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := migrated(t, db)
		_, err := s.Create(t.Context(), counter.NewTag{Name: "stuck", Settings: counter.Settings{Step: 10, Limit: 5000}})
		expect.NoError(t, err)
		db.PretendFailover(t)
		finds(t, db, "warning history: another server took over", "error tags: allot tag resume")
		expect.NoError(t, s.Resume(t.Context(), "stuck", 0))
		expect.NoError(t, s.Retire(t.Context(), "stuck", true))
		finds(t, db)
		expect.NoError(t, s.History.Seal(t.Context()))
		finds(t, db, "error history: allot db unseal")
		db.MustExec(t, "DELETE FROM allot_history")
		finds(t, db, "error history: allot db restored")
	})
}

func TestASnowflakeLayoutThatRunsOut(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	migrated(t, db)
	db.MustExec(t, "INSERT INTO allot_snowflake (id, layout, since_ms, fence_ms, spare_fence_ms, revision) VALUES (1, ?, 0, 0, 0, 0)", snowflake.Default().String())
	finds(t, db)
	for left, level := range map[time.Duration]string{time.Hour: "warning", -time.Hour: "error"} {
		layout := snowflake.Default()
		layout.TimeBits = 36
		layout.Epoch = time.Now().Add(left - 1<<36*time.Millisecond).Truncate(time.Second)
		db.MustExec(t, "UPDATE allot_snowflake SET layout = ?", layout.String())
		finds(t, db, level+" snowflake: time ends on")
	}
}

func TestGrantsAndATableThatAnAllocatorWouldRefuse(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		d := migrated(t, db).Dialect
		user, password := db.NewUser(t)
		db.MustExec(t, "GRANT SELECT ON allot_tickets TO "+user)
		app := db.As(t, user, password)
		finds(t, app, "error schema: allot sql grants")
		for _, g := range d.Grants(false) {
			db.MustExec(t, d.GrantTo(g, user))
		}
		finds(t, app)
		db.MustExec(t, "REVOKE UPDATE ON id_generator FROM "+user)
		db.MustExec(t, "REVOKE INSERT, DELETE ON allot_tickets FROM "+user)
		db.MustExec(t, "REVOKE SELECT ON allot_imports FROM "+user)
		finds(t, app, "error grants: id_generator the user lacks UPDATE", "warning grants: lacks INSERT, DELETE on allot_tickets (tickets)", "warning grants: allot_imports")

		db.MustExec(t, "ALTER TABLE id_generator "+pick(db, "ENGINE = MyISAM", "SET UNLOGGED"))
		finds(t, db, "error durability: "+pick(db, "ENGINE = InnoDB", "SET LOGGED"))
	}, servers...)
}

func TestServerSettings(t *testing.T) {
	t.Parallel()
	t.Run("mariadb", func(t *testing.T) {
		t.Parallel()
		db := testdb.Start(t, testdb.MariaDB, "--log-bin=binlog", "--sync-binlog=0", "--server-id=1").NewDB(t)
		migrated(t, db)
		db.MustExec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 2, auto_increment_increment = 2")
		finds(t, db, "warning durability: sync_binlog is not 1", "warning durability: is 2, so a power cut can lose commits, and every restart",
			"warning replication: server_id", "warning replication: several primaries")
		db.MustExec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 0, auto_increment_increment = 1, sync_binlog = 1, server_id = 7")
		finds(t, db, "error durability: innodb_flush_log_at_trx_commit = 0", "warning history: another server")
		db.MustExec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 1, read_only = 1")
		finds(t, db, "error durability: connect to the primary")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		primary := testdb.Start(t, testdb.Postgres, "--fsync=off", "--full_page_writes=off")
		db := primary.Admin(t)
		migrated(t, db)
		finds(t, db, "warning durability: fsync is off", "warning replication: full_page_writes")
		finds(t, db.Via(t, primary.StartStandby("--fsync=on", "--full_page_writes=on").Addr), "error durability: connect to the primary")
	})
}

func TestAFailedLoginIsAFinding(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	gone := db.As(t, "no_such_user", "secret")
	finds(t, gone, "error connection: check the DSN")
}

func TestAdoptedTables(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s, req := migrated(t, db), adopt.Request{Table: "orders"}
		db.MustExec(t, "CREATE TABLE orders (id "+pick(db, "BIGINT AUTO_INCREMENT", "BIGSERIAL")+" PRIMARY KEY)")
		mover := adopt.Mover{Store: s, DB: db.DB}
		_, err := mover.Begin(t.Context(), req)
		expect.NoError(t, err)
		finds(t, db)

		if db.Kind == testdb.Postgres {
			db.MustExec(t, "INSERT INTO orders VALUES (7)")
			finds(t, db, "error adopted: the sequence is at 0 but the table holds ID 7")
			db.MustExec(t, "SELECT setval('orders_id_seq', 90000000)")
			finds(t, db, "warning adopted: the old writers have only 10000000 IDs left")
		} else {
			db.MustExec(t, "UPDATE id_generator SET id_limit = 0")
			finds(t, db, "error adopted: --limit 99999999")
			db.MustExec(t, "UPDATE id_generator SET id_limit = 99999999, max_id = 90000000")
			finds(t, db, "warning adopted: Allot has only", "warning tags: it has used 89%")
		}
		_, err = mover.Finish(t.Context(), time.Millisecond, req)
		expect.NoError(t, err)
		finds(t, db)

		db.MustExec(t, "INSERT INTO orders VALUES (200000000)")
		db.MustExec(t, "CREATE TABLE items (order_id INT)")
		finds(t, db, "error adopted: allot tag advance --past 200000000", "warning adopted: --limit 2147483647")
		expect.NoError(t, s.Advance(t.Context(), "orders", 3e9))
		finds(t, db, "error adopted: has outgrown")
		db.MustExec(t, "DROP TABLE orders")
		finds(t, db, "warning adopted: the table is gone")
	}, servers...)
}

func TestAnImportedSystemThatStillRuns(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := migrated(t, db)
		db.MustExec(t, "CREATE TABLE leaf_alloc (biz_tag VARCHAR(128), max_id BIGINT, step INT)")
		db.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order', 1, 10)")
		plan, err := importer.Prepare(t.Context(), s.Runner, importer.Request{System: importer.Leaf, Sources: []importer.Source{{Runner: s.Runner}}})
		expect.NoError(t, err)
		expect.NoError(t, plan.Apply(t.Context(), s))
		leafAt := func(maxID int64) { db.MustExec(t, "UPDATE leaf_alloc SET max_id = ?", maxID) }

		leafAt(200_000_000)
		finds(t, db)
		db.MustExec(t, "UPDATE allot_imports SET imported_ms = imported_ms - 86400000")
		finds(t, db, "warning imported: reaches the fence on")
		leafAt(1_000_000_001)
		finds(t, db, "warning imported: has 0 IDs left")
		leafAt(1_000_000_003)
		finds(t, db, "error imported: Allot has reserved nothing yet")
		_, err = s.Reserve(t.Context(), "order", counter.Request{})
		expect.NoError(t, err)
		finds(t, db, "error imported: IDs from 1000000001 to 1000000002 may have been issued twice")
		db.MustExec(t, "DROP TABLE leaf_alloc")
		finds(t, db, "warning imported: --forget")
	})
}

func TestDoctorNamesTheWorstThousandTagsAndCountsTheRest(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	migrated(t, db)
	db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, id_limit) SELECT 't' || i, 900000000, 1000000000 FROM generate_series(1, 1002) i")
	db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step) VALUES ('zz', 0, 0)")
	findings := slices.DeleteFunc(doctor.Examine(t.Context(), db.DB, time.Minute, nil), func(f doctor.Finding) bool { return f.Check != "tags" })
	expect.Equal(t, "findings", len(findings), 1001)
	expect.Equal(t, "the first", findings[0].Subject+" "+string(findings[0].Code), "zz damaged")
	expect.Equal(t, "the last", findings[1000].Detail, "3 more tag(s) need attention; in all, 1 have an error and 1002 a warning")
}
