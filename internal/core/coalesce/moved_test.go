//go:build unix

package coalesce_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/internal/core/coalesce/ordertest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// A router does what a statement-level proxy does in a failover: it sends a
// client's next statement to another server, and the client sees no error.
type router struct {
	driver.Driver
	dsn         atomic.Pointer[string]
	beforeWrite func() // called before each write outside a transaction
}

type connector struct{ *router }

func (c connector) Driver() driver.Driver { return c.router.Driver }
func (c connector) Connect(context.Context) (driver.Conn, error) {
	conn := &routed{router: c.router}
	return conn, conn.route("")
}

type routed struct {
	*stdlib.Conn
	router *router
	dsn    string
}

func (c *routed) route(query string) error {
	if c.Conn != nil && c.Conn.Conn().PgConn().TxStatus() != 'I' {
		return nil
	}
	if strings.HasPrefix(query, "UPDATE") || strings.Contains(query, "INSERT") {
		c.router.beforeWrite()
	}
	if dsn := *c.router.dsn.Load(); dsn != c.dsn {
		conn, err := c.router.Open(dsn)
		if err != nil {
			return err
		}
		if c.Conn != nil {
			_ = c.Close()
		}
		c.Conn, c.dsn = conn.(*stdlib.Conn), dsn
	}
	return nil
}

func (c *routed) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if err := c.route(query); err != nil {
		return nil, err
	}
	return c.Conn.ExecContext(ctx, query, args)
}

func (c *routed) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := c.route(query); err != nil {
		return nil, err
	}
	return c.Conn.QueryContext(ctx, query, args)
}

func TestAFailoverBetweenAReadAndAWriteWithNoTransactionRepeatsNoID(t *testing.T) {
	for name, open := range map[string]func(*testing.T, *allocator.Allocator) allot.Generator{
		"ordered": func(_ *testing.T, a *allocator.Allocator) allot.Generator { return a.Ordered("t") },
		"ticket": func(t *testing.T, a *allocator.Allocator) allot.Generator {
			gen, err := autoinc.New(t.Context(), a, autoinc.Config{})
			expect.NoError(t, err)
			return gen
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := testdb.Start(t, testdb.Postgres)
			db := primary.NewDB(t)
			expect.NoError(t, migrations.Up(t.Context(), db.DB))
			db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) VALUES ('t', 0)")
			on := func(pool *sql.DB) allot.Generator {
				a, err := allocator.New(t.Context(), pool, allocator.Config{Timeout: 5 * time.Minute, Logger: slog.New(slog.DiscardHandler)})
				expect.NoError(t, err)
				t.Cleanup(func() { _ = a.Close() })
				return open(t, a)
			}
			other := on(db.DB)
			ordertest.Gives(t, other, 1)

			var lost int64
			r := &router{Driver: stdlib.GetDefaultDriver()}
			r.dsn.Store(&db.DSN)
			r.beforeWrite = func() {
				if lost == 0 {
					standby := primary.StartStandby("--primary_conninfo=") // it hears of nothing after its base backup
					lost = ordertest.Above(t, other, 100, 0)
					standby.Admin(t).MustExec(t, "SELECT pg_promote()")
					r.dsn.Store(&db.Via(t, standby.Addr).DSN)
				}
			}
			pool := sql.OpenDB(connector{r})
			t.Cleanup(func() { _ = pool.Close() })
			gen := on(pool)
			for range 100 {
				id, err := gen.Next(context.Background())
				if err != nil || id <= lost {
					t.Fatalf("got %d, %v after the old primary gave %d", id, err, lost)
				}
				if lost > 0 {
					return
				}
			}
			t.Fatal("every write was in a transaction")
		})
	}
}
