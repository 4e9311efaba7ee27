package diagnosis_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// open migrates the database, and returns an allocator that reaches it as via does.
func open(t *testing.T, db, via *testdb.DB) *allocator.Allocator {
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	return openFor(t, via, time.Minute)
}

func openFor(t *testing.T, db *testdb.DB, timeout time.Duration) *allocator.Allocator {
	a, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Timeout: timeout, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

// awaitSurvey waits until a survey reads "tags errors warnings retired [database] tag: findings; …".
func awaitSurvey(t *testing.T, m *diagnosis.Monitor, want string) (s diagnosis.Survey) {
	t.Helper()
	var got string
	defer func() {
		if t.Failed() {
			t.Log("the last survey:", got)
		}
	}()
	expect.Eventually(t, want, func() bool {
		s = m.Survey(t.Context())
		got = fmt.Sprintf("%d %d %d %d [%s]", s.Tags, s.Errors, s.Warnings, s.Retired, verdict(s.Database))
		for _, tag := range s.Attention[:min(len(s.Attention), 3)] {
			got += fmt.Sprintf(" %s: %s;", tag.Name, verdict(tag.Findings))
		}
		return got == want
	})
	return s
}

func TestASurveyFollowsTagsThroughTroubleAndItsRemedies(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		a, ctx := open(t, db, db), t.Context()
		m := diagnosis.NewMonitor(a)
		awaitSurvey(t, m, "0 0 0 0 []")
		expect.NoError(t, a.CreateTag(ctx, allocator.Tag{Name: "high", Start: 4e15, Limit: 1<<53 - 1}))
		expect.NoError(t, a.CreateTag(ctx, allocator.Tag{Name: "small", Step: 100, Limit: 100}))
		expect.NoError(t, a.Fill(ctx, "small", make([]int64, 40)))
		s := awaitSurvey(t, m, "2 0 1 0 [] small: warning near-limit;")
		expect.Equal(t, "IDs left", s.Attention[0].Left, 60)
		expect.Equal(t, "the tags that have used any IDs", names(s.Fullest), "small")

		expect.Error(t, a.Fill(ctx, "small", make([]int64, 61)), allot.ErrExhausted)
		awaitSurvey(t, m, "2 1 0 0 [] small: error exhausted;")
		expect.NoError(t, a.SetTag(ctx, "small", allocator.TagChange{Limit: new(int64(1e9))}))
		awaitSurvey(t, m, "2 0 0 0 []")

		expect.NoError(t, a.CreateTag(ctx, allocator.Tag{Name: "tight", Limit: 5000}))
		expect.NoError(t, a.Restored(ctx))
		s = awaitSurvey(t, m, "3 1 0 0 [] tight: error stopped;")
		expect.Equal(t, "the tags that jumped", fmt.Sprint(s.Jumps[0].Count, s.Jumps[0].Tags[0].Name), "1small")
		page, next, err := m.Page(ctx, allocator.TagQuery{After: "high", Limit: 1})
		expect.NoError(t, err)
		expect.Equal(t, "a page", names(page)+" "+next, "small small")
		expect.Equal(t, "tags by name", names(expect.Value(m.Tags(ctx, "tight", "typo", "\x00", "high"))), "tight high")

		expect.NoError(t, a.ResumeTag(ctx, "tight", 0))
		expect.NoError(t, a.RetireTag(ctx, "tight"))
		expect.NoError(t, a.Seal(ctx))
		awaitSurvey(t, m, "3 0 0 1 [error sealed]")
	}, testdb.MySQL, testdb.Postgres, testdb.SQLite)
}

func TestATagFirstUsedInAnOutageIsAnError(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	expect.NoError(t, open(t, db, db).CreateTag(t.Context(), allocator.Tag{Name: "order"}))
	network := testdb.Proxy(t, db.Addr)
	a := openFor(t, db.Via(t, network.Addr), 5*time.Second)
	m := diagnosis.NewMonitor(a)
	awaitSurvey(t, m, "1 0 0 0 []")

	network.Cut()
	_, err := a.Next(t.Context(), "order")
	expect.Error(t, err, allot.ErrUnavailable)
	s := awaitSurvey(t, m, "1 1 0 0 [error unreachable] order: error failing;")
	if text := s.Database[0].Message + s.Attention[0].Findings[0].Message; !s.Outdated || strings.Contains(text, network.Addr) {
		t.Errorf("outdated is %v, and the messages are %q", s.Outdated, text)
	}

	network.Heal()
	expect.Eventually(t, "an ID", func() bool { _, err := a.Next(t.Context(), "order"); return err == nil })
	awaitSurvey(t, m, "1 0 0 0 []")
}

func TestAMissingGrantOrTableIsNamedAsThat(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		owner := open(t, db, db)
		user, password := db.NewUser(t)
		d := owner.Store().Dialect
		for _, g := range d.Grants(false) {
			db.MustExec(t, d.GrantTo(g, user))
		}
		m := diagnosis.NewMonitor(openFor(t, db.As(t, user, password), time.Minute))
		awaitSurvey(t, m, "0 0 0 0 []")
		db.MustExec(t, "REVOKE UPDATE ON id_generator FROM "+user)
		expect.Equal(t, "without UPDATE", verdict(m.Database(t.Context())), "error missing-grant")
		db.MustExec(t, "REVOKE SELECT ON allot_history FROM "+user)
		expect.Equal(t, "without SELECT", verdict(m.Database(t.Context())), "error missing-grant")
		db.MustExec(t, "DROP TABLE allot_failovers")
		expect.Equal(t, "without a table", verdict(diagnosis.NewMonitor(owner).Database(t.Context())), "error not-migrated")
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestADatabaseThatTurnsReadOnlyIsNamedAsThatAndStillListed(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	a := open(t, db, db)
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "order"}))
	db.MustExec(t, "ALTER DATABASE "+db.Name+" SET default_transaction_read_only = on")
	// Only new connections get the setting.
	db.MustExec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
	awaitSurvey(t, diagnosis.NewMonitor(a), "1 0 0 0 [error read-only]")
}

func TestALargeTableIsScannedInTheBackgroundAndItsListsStayCurrent(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	a := open(t, db, db)
	const n = diagnosis.SmallTable + 1
	db.MustExec(t, fmt.Sprintf("INSERT INTO id_generator (biz_tag, max_id, step) SELECT 't' || (10000 + i), 0, (i > 150)::int FROM generate_series(1, %d) i", n))
	m := diagnosis.NewMonitor(a)
	s := awaitSurvey(t, m, "2001 150 0 0 [] t10001: error damaged; t10002: error damaged; t10003: error damaged;")
	expect.Equal(t, "tags listed", len(s.Attention), diagnosis.MaxAttention)

	expect.NoError(t, a.SetTag(t.Context(), "t10002", allocator.TagChange{Step: new(int64(1))}))
	awaitSurvey(t, m, "2001 149 0 0 [] t10001: error damaged; t10003: error damaged; t10004: error damaged;")
	db.MustExec(t, "UPDATE id_generator SET step = (biz_tag <> 't12001')::int")
	m.Expire()
	awaitSurvey(t, m, "2001 1 0 0 [] t12001: error damaged;")
}

func TestADistantDatabaseIsNotTakenForAnUnreachableOne(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	network := testdb.Proxy(t, db.Addr)
	a := open(t, db, db.Via(t, network.Addr))
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "order"}))
	expect.Value(a.Next(t.Context(), "order"))
	m := diagnosis.NewMonitor(a)
	awaitSurvey(t, m, "1 0 0 0 []")
	network.Latency(250 * time.Millisecond)
	awaitSurvey(t, m, "1 0 0 0 []")
	network.Latency(0)
}

func TestATagThatOutrunsItsBudgetIsHeldBack(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.SQLite)
	a := open(t, db, db)
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "fast", Step: 1, MaxRate: 1}))
	m := diagnosis.NewMonitor(a)
	expect.NoError(t, a.Fill(t.Context(), "fast", make([]int64, 580))) // of a burst of 600
	expect.Eventually(t, "the finding", func() bool {
		expect.NoError(t, a.Fill(t.Context(), "fast", make([]int64, 5)))
		return m.Survey(t.Context()).ByCode[diagnosis.OverBudget] == 1
	})
	expect.NoError(t, a.SetTag(t.Context(), "fast", allocator.TagChange{MaxRate: new(int64(1000))}))
	expect.Value(a.Next(t.Context(), "fast"))
	awaitSurvey(t, m, "1 0 0 0 []")
}
