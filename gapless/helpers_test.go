package gapless_test

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"os"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) {
	if driver := os.Getenv(clientDriver); driver != "" {
		runClient(driver, os.Getenv(clientDSN))
	}
	testdb.Main(m)
}

// A shop is an application that stores invoices.
type shop struct {
	*sqlx.DB
	invoices *gapless.Series
}

// install adds Allot's tables and the shop's. The invoices have no unique key, so
// that a repeated number would be stored and found.
func install(t testing.TB, db *testdb.DB) {
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	db.MustExec(t, "CREATE TABLE invoices (tenant VARCHAR(64) NOT NULL, n BIGINT NOT NULL)")
}

// appDSN returns the DSN that the manual advises.
func appDSN(db *testdb.DB) string {
	if db.Kind == testdb.SQLite {
		return db.With("_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)")
	}
	return db.DSN
}

func connect(ctx context.Context, driver, dsn string, cfg gapless.Config) (*shop, error) {
	db, err := sqlx.Open(driver, dsn)
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(64)
	invoices, err := gapless.New(ctx, db.DB, cfg)
	return &shop{db, invoices}, err
}

func open(t testing.TB, driver, dsn string, cfg gapless.Config) *shop {
	t.Helper()
	cfg.Name = "invoice"
	s, err := connect(t.Context(), driver, dsn, cfg)
	expect.NoError(t, err)
	s.invoices.SetCreateTimeout(time.Minute)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func newShop(t testing.TB, db *testdb.DB, cfg gapless.Config) *shop {
	t.Helper()
	install(t, db)
	return open(t, db.Driver, appDSN(db), cfg)
}

// begin starts a transaction that is rolled back, at the latest, when the test ends.
func (s *shop) begin(t testing.TB, level sql.IsolationLevel) *sql.Tx {
	t.Helper()
	tx, err := s.BeginTx(context.Background(), &sql.TxOptions{Isolation: level})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

// commit runs f in a transaction, and commits even if f fails.
func (s *shop) commit(t testing.TB, f func(*sql.Tx) error) error {
	t.Helper()
	tx := s.begin(t, sql.LevelDefault)
	err := f(tx)
	expect.NoError(t, tx.Commit())
	return err
}

// wantNext commits the next number of a date, which must have the given text.
func (s *shop) wantNext(t testing.TB, scope string, date time.Time, want string) {
	t.Helper()
	var got gapless.Number
	expect.NoError(t, s.commit(t, func(tx *sql.Tx) (err error) {
		got, err = s.invoices.NextAt(t.Context(), tx, scope, date)
		return err
	}))
	if got.Text != want {
		t.Errorf("scope %q got %q, want %q", scope, got, want)
	}
}

// sell stores an invoice in a transaction of its own, or rolls it back if not keep.
func (s *shop) sell(ctx context.Context, level sql.IsolationLevel, tenant string, keep bool) error {
	tx, err := s.BeginTxx(ctx, &sql.TxOptions{Isolation: level})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	number, err := s.invoices.Next(ctx, tx, tenant)
	if err != nil {
		return err
	}
	if _, err = tx.ExecContext(ctx, tx.Rebind("INSERT INTO invoices VALUES (?, ?)"), tenant, number.N); err != nil || !keep {
		return err
	}
	return tx.Commit()
}

// wantOneToN checks that each tenant's invoices are exactly 1 to N, and that its
// counter says N. It returns how many tenants and invoices there are.
func (s *shop) wantOneToN(t testing.TB) (tenants int, invoices int64) {
	t.Helper()
	var stored []struct {
		Tenant                         string
		Total, Different, First, Final int64
	}
	expect.NoError(t, s.Select(&stored, "SELECT tenant, COUNT(*) AS total, COUNT(DISTINCT n) AS different, MIN(n) AS first, MAX(n) AS final FROM invoices GROUP BY tenant"))
	counted := map[string]int64{}
	for c, err := range s.invoices.List(t.Context()) {
		expect.NoError(t, err)
		counted[c.Scope] = c.Last
	}
	for _, r := range stored {
		if r.First != 1 || r.Final != r.Total || r.Different != r.Total || counted[r.Tenant] != r.Total {
			t.Fatalf("the invoices are %+v, and the counter is at %d", r, counted[r.Tenant])
		}
		invoices += r.Total
	}
	if len(counted) != len(stored) {
		t.Fatalf("%d tenants have a counter, and %d have invoices", len(counted), len(stored))
	}
	return len(stored), invoices
}

func wantList(t testing.TB, list iter.Seq2[gapless.Counter, error], want string) {
	t.Helper()
	var got []gapless.Counter
	for c, err := range list {
		expect.NoError(t, err)
		got = append(got, c)
	}
	if fmt.Sprint(got) != want {
		t.Errorf("listed %v, want %s", got, want)
	}
}

func day(year int, month time.Month, d int) time.Time {
	return time.Date(year, month, d, 12, 0, 0, 0, time.UTC)
}
