package gapless_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/libtnb/sqlite"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/allot/allot"
	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var errDeclined = errors.New("the card was declined")

type Invoice struct {
	Tenant string
	N      int64
}

func (s *shop) wantInvoices(t *testing.T, want int64) {
	t.Helper()
	if _, got := s.wantOneToN(t); got != want {
		t.Errorf("%d invoices were stored, want %d", got, want)
	}
}

func TestTheGORMRecipe(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		ctx, s := t.Context(), newShop(t, db, gapless.Config{})
		for _, prepare := range []bool{false, true} {
			dialector := map[string]gorm.Dialector{
				"mysql":  mysql.New(mysql.Config{Conn: s.DB.DB}),
				"pgx":    postgres.New(postgres.Config{Conn: s.DB.DB}),
				"sqlite": &sqlite.Dialector{Conn: s.DB.DB},
			}[db.Driver]
			gdb, err := gorm.Open(dialector, &gorm.Config{PrepareStmt: prepare, Logger: logger.Discard})
			expect.NoError(t, err)
			sell := func(gdb *gorm.DB, outcome error) error {
				return gdb.Transaction(func(tx *gorm.DB) error {
					number, err := s.invoices.Next(ctx, tx.Statement.ConnPool, "café")
					if err != nil {
						return err
					}
					return errors.Join(tx.Create(&Invoice{Tenant: "café", N: number.N}).Error, outcome)
				})
			}
			expect.Error(t, sell(gdb, errDeclined), errDeclined, "")
			expect.NoError(t, gdb.Transaction(func(tx *gorm.DB) error {
				expect.Error(t, sell(tx, errDeclined), errDeclined, "") // rolls back to a savepoint
				return sell(tx, nil)
			}))
			expect.Error(t, expect.ErrorOf(s.invoices.Next(ctx, gdb.Statement.ConnPool, "café")), allot.ErrInvalid, "not a transaction")
		}
		expect.NoError(t, s.sell(ctx, 0, "café", true))
		s.wantInvoices(t, 3)
	})
}

func TestThePgxRecipe(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	ctx, s := t.Context(), newShop(t, db, gapless.Config{})
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		pool, err := pgxpool.New(ctx, db.With("default_query_exec_mode="+mode))
		expect.NoError(t, err)
		defer pool.Close()
		invoices, err := gapless.New(ctx, stdlib.OpenDBFromPool(pool), gapless.Config{Name: "invoice"})
		expect.NoError(t, err)
		sell := func(outcome error) error {
			return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				number, err := invoices.Next(ctx, gapless.Pgx(tx), "acme")
				if err != nil {
					return err
				}
				_, err = tx.Exec(ctx, "INSERT INTO invoices VALUES ($1, $2)", "acme", number.N)
				return errors.Join(err, outcome)
			})
		}
		expect.Error(t, sell(errDeclined), errDeclined, "")
		expect.NoError(t, sell(nil))
		expect.NoError(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			expect.NoError(t, invoices.Start(ctx, gapless.Pgx(tx), "trial", 70))
			if number, err := invoices.Next(ctx, gapless.Pgx(tx), "trial"); number.N != 70 {
				t.Errorf("got %v: %v", number, err)
			}
			return invoices.Delete(ctx, gapless.Pgx(tx), "trial")
		}))
	}
	s.wantInvoices(t, 3)
}

func TestTheRecipeForOtherLanguagesSharesTheCounters(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{Format: "{fy}/{n}", YearStarts: time.April})
		for _, want := range []int64{2, 5} {
			tx := s.begin(t, 0)
			var last int64
			for _, step := range sqltext.Dialect(db.Kind).GaplessRecipe() {
				args := []any{"invoice", "acme", "2026", 2, 2}[:strings.Count(step.SQL, "?")+strings.Count(step.SQL, "$")]
				switch {
				case strings.HasPrefix(step.Purpose, "Optional"):
					db.MustExec(t, step.SQL, args...)
				case strings.Contains(step.SQL, "SELECT") || strings.Contains(step.SQL, "RETURNING"):
					expect.NoError(t, tx.QueryRow(step.SQL, args...).Scan(&last))
				default:
					expect.NoError(t, expect.ErrorOf(tx.Exec(step.SQL, args...)))
				}
			}
			expect.NoError(t, tx.Commit())
			if last != want {
				t.Errorf("the recipe took up to %d, want %d", last, want)
			}
			s.wantNext(t, "acme", day(2027, 1, 2), map[int64]string{2: "2026/3", 5: "2026/6"}[want])
		}
	})
}
