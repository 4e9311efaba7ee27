package gormid_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/libtnb/sqlite"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/gormid"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

type Order struct {
	gorm.Model
	Code       string `gorm:"size:40;uniqueIndex"`
	Note       string
	CustomerID *int64
	Customer   *Customer
	Items      []Item
	Labels     []Label `gorm:"many2many:order_labels"`
}

type Customer struct {
	ID    int64  `allot:"customer"`
	Email string `gorm:"size:40;unique"`
	Name  string
}

type Item struct {
	ID      int64
	OrderID uint
	Serial  string `gorm:"size:40;uniqueIndex"`
}

type Label struct {
	ID   int32  `allot:"label"`
	Name string `gorm:"size:40;uniqueIndex"`
}

// everyThousandth is a generator that issues 1000, 2000 and so on. MySQL's own counter
// continues after an explicit ID, so with consecutive IDs a row that fell back to that
// counter would look right.
type everyThousandth struct{ last, calls atomic.Int64 }

func (g *everyThousandth) Next(context.Context) (int64, error) {
	g.calls.Add(1)
	return g.last.Add(1000), nil
}

func (g *everyThousandth) Fill(_ context.Context, ids []int64) error {
	g.calls.Add(1)
	for i := range ids {
		ids[i] = g.last.Add(1000)
	}
	return nil
}

func (g *everyThousandth) issued(id int64) bool { return id > 0 && id%1000 == 0 && id <= g.last.Load() }

// A shop is a database with the plugin installed.
type shop struct {
	*gorm.DB
	raw *testdb.DB
	ids *everyThousandth
}

func open(t testing.TB, db *testdb.DB, cfg gorm.Config) *gorm.DB {
	t.Helper()
	dialector := mysql.New(mysql.Config{DSN: db.With("parseTime=true")})
	switch db.Kind {
	case testdb.Postgres:
		dialector = postgres.New(postgres.Config{Conn: db.DB})
	case testdb.SQLite:
		dialector = &sqlite.Dialector{Conn: db.DB}
	}
	// Without foreign keys an orphan is stored, where a test can see it.
	cfg.Logger, cfg.DisableForeignKeyConstraintWhenMigrating = logger.Discard, true
	gdb, err := gorm.Open(dialector, &cfg)
	expect.NoError(t, err)
	if pool, _ := gdb.DB(); pool != db.DB {
		t.Cleanup(func() { _ = pool.Close() })
	}
	return gdb
}

func newShop(t *testing.T, db *testdb.DB, cfg gorm.Config) shop {
	s := shop{open(t, db, cfg), db, &everyThousandth{}}
	expect.NoError(t, s.Use(gormid.New(nil).Define("customer", s.ids).Define("label", s.ids).
		AssignGenerator(&Order{}, s.ids).AssignGenerator(&Item{}, s.ids)))
	return s
}

// A spec is one behaviour, checked on empty tables.
type spec struct {
	name  string
	check func(t *testing.T, s shop)
}

// run checks specs on every database. The specs share their tables, which are slow to
// create.
func run(t *testing.T, specs ...spec) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		base := newShop(t, db, gorm.Config{})
		expect.NoError(t, base.AutoMigrate(&Order{}, &Item{}))
		for _, sp := range specs {
			t.Run(sp.name, func(t *testing.T) {
				for _, table := range []string{"orders", "items", "customers", "labels", "order_labels"} {
					db.MustExec(t, "DELETE FROM "+table)
				}
				sp.check(t, base)
			})
		}
	})
}

func newPool(t testing.TB, tags ...string) *dualbuffer.Pool {
	src := allottest.NewSource()
	for _, tag := range tags {
		src.Add(allottest.Tag{Name: tag})
	}
	pool, err := dualbuffer.New(src, dualbuffer.Config{})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// expectStored checks that the generator issued id, and that it is the ID of the row
// whose column has that value.
func (s shop) expectStored(t *testing.T, table, column, value string, id int64) {
	t.Helper()
	if !s.ids.issued(id) {
		t.Errorf("%s %s has ID %d, which the generator did not issue", table, value, id)
	}
	expect.Equal(t, "the stored ID of "+value, s.raw.Int(t, "SELECT id FROM "+table+" WHERE "+column+" = ?", value), id)
}

// expectOrderStored checks an order and its associations against the tables.
func (s shop) expectOrderStored(t *testing.T, o Order) {
	t.Helper()
	s.expectStored(t, "orders", "code", o.Code, int64(o.ID))
	if o.Customer != nil {
		s.expectStored(t, "customers", "email", o.Customer.Email, o.Customer.ID)
		expect.Equal(t, "customer_id", s.raw.Int(t, "SELECT customer_id FROM orders WHERE id = ?", o.ID), o.Customer.ID)
	}
	for _, item := range o.Items {
		s.expectStored(t, "items", "serial", item.Serial, item.ID)
		expect.Equal(t, "order_id", s.raw.Int(t, "SELECT order_id FROM items WHERE id = ?", item.ID), int64(o.ID))
	}
	for _, label := range o.Labels {
		s.expectStored(t, "labels", "name", label.Name, int64(label.ID))
		expect.Equal(t, "links", s.raw.Int(t, "SELECT COUNT(*) FROM order_labels WHERE order_id = ? AND label_id = ?", o.ID, label.ID), 1)
	}
}

func (s shop) count(t *testing.T, table string) int64 {
	t.Helper()
	return s.raw.Int(t, "SELECT COUNT(*) FROM "+table)
}

func (s shop) withoutTransactions() shop {
	s.DB = s.Session(&gorm.Session{SkipDefaultTransaction: true})
	return s
}

// addBystander stores a customer with the email "taken", whose row no test may
// overwrite.
func (s shop) addBystander(t *testing.T) Customer {
	t.Helper()
	c := Customer{Email: "taken", Name: "first"}
	expect.NoError(t, s.Create(&c).Error)
	return c
}

func (s shop) expectBystanderUnchanged(t *testing.T) {
	t.Helper()
	expect.Equal(t, "the first customer's name", s.raw.Text(t, "SELECT name FROM customers WHERE email = 'taken'"), "first")
}
