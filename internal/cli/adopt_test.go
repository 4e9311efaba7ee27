package cli

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/gormid"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

var (
	adoptMoves = flag.Int("adopt.moves", 1, "how many times to move the shop's schema")
	adoptQueue = flag.Bool("adopt.queue", false, "move it with --queue, to compare")
)

// A shopRow is what every model of the shop has. Parent is its foreign key.
type shopRow struct {
	ID     int64
	Parent *int64
}

// The shop's twelve models form one tree of foreign keys.
type (
	Region struct {
		Row        shopRow     `gorm:"embedded"`
		Customers  []Customer  `gorm:"foreignKey:Parent"`
		Warehouses []Warehouse `gorm:"foreignKey:Parent"`
	}
	Customer struct {
		Row       shopRow   `gorm:"embedded"`
		Addresses []Address `gorm:"foreignKey:Parent"`
		Orders    []Order   `gorm:"foreignKey:Parent"`
	}
	Order struct {
		Row       shopRow    `gorm:"embedded"`
		Items     []Item     `gorm:"foreignKey:Parent"`
		Payments  []Payment  `gorm:"foreignKey:Parent"`
		Shipments []Shipment `gorm:"foreignKey:Parent"`
	}
	Payment struct {
		Row     shopRow  `gorm:"embedded"`
		Refunds []Refund `gorm:"foreignKey:Parent"`
	}
	Warehouse struct {
		Row      shopRow   `gorm:"embedded"`
		Products []Product `gorm:"foreignKey:Parent"`
	}
	Product struct {
		Row     shopRow  `gorm:"embedded"`
		Reviews []Review `gorm:"foreignKey:Parent"`
		Prices  []Price  `gorm:"foreignKey:Parent"`
	}
	Address struct {
		Row shopRow `gorm:"embedded"`
	}
	Item     Address
	Shipment Address
	Refund   Address
	Review   Address
	Price    Address
)

// shopModels returns a new row of each model, parents first.
func shopModels() []any {
	return []any{&Region{}, &Customer{}, &Warehouse{}, &Address{}, &Order{}, &Product{}, &Item{}, &Payment{}, &Shipment{}, &Refund{}, &Review{}, &Price{}}
}

// traffic counts the shop's transactions.
type traffic struct {
	committed, failed atomic.Int64

	// The time that the commands took, and the transactions that committed in it.
	moving      time.Duration
	whileMoving int64
}

// serve runs four workers until stop is called. Each transaction reads a row, pauses
// for up to 3 ms, and inserts into the same table. A worker starts its next one about
// 10 ms later.
func (tr *traffic) serve(t *testing.T, gdb *gorm.DB, mayDeadlock bool) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, uint64(tr.committed.Load())))
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond) {
				models := shopModels()
				row := models[random.IntN(len(models))]
				err := gdb.Transaction(func(tx *gorm.DB) error {
					if err := tx.First(row).Error; err != nil {
						return err
					}
					time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
					reflect.ValueOf(row).Elem().Field(0).Set(reflect.ValueOf(shopRow{Parent: new(int64(1))}))
					return tx.Create(row).Error
				})
				if err == nil {
					tr.committed.Add(1)
					continue
				}
				tr.failed.Add(1)
				if !mayDeadlock || !strings.Contains(err.Error(), "Error 1213") {
					t.Errorf("a transaction on %T failed: %v", row, err)
					return
				}
			}
		})
	}
	stop = func() { cancel(); workers.Wait() }
	t.Cleanup(stop)
	return stop
}

// await waits until n more transactions have committed.
func (tr *traffic) await(t *testing.T, n int64) {
	for goal := tr.committed.Load() + n; tr.committed.Load() < goal; time.Sleep(time.Millisecond) {
		if t.Failed() {
			t.FailNow()
		}
	}
}

func TestATwelveTableSchemaMovesWithTwoCommandsUnderLiveTransactions(t *testing.T) {
	t.Parallel()
	for _, kind := range []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres} {
		t.Run(string(kind), func(t *testing.T) {
			var total traffic
			for range *adoptMoves {
				t.Run("move", func(t *testing.T) { moveShop(t, testdb.New(t, kind), &total) })
			}
			// A move has 24 DDL statements, and a table gets a twelfth of the transactions.
			perTable := float64(total.whileMoving) / total.moving.Seconds() / 12
			window := float64(total.failed.Load()) / float64(24**adoptMoves) / perTable
			t.Logf("%d move(s): %d transactions committed while the commands ran, at %.0f a second; %d failed, which is %.1f ms of a table's traffic for each DDL statement",
				*adoptMoves, total.whileMoving, 12*perTable, total.failed.Load(), 1000*window)
		})
	}
}

// moveShop creates the shop in db, and moves all its tables while old and new code
// run.
func moveShop(t *testing.T, db *testdb.DB, tr *traffic) {
	open := func() *gorm.DB {
		dialector := mysql.New(mysql.Config{Conn: db.DB})
		if db.Kind == testdb.Postgres {
			dialector = postgres.New(postgres.Config{Conn: db.DB})
		}
		gdb, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
		expect.NoError(t, err)
		return gdb
	}
	adopt := func(stage string, args ...string) {
		var out strings.Builder
		a := newApp()
		a.dsnFlag = db.URL
		c := a.adoptCommand()
		c.SetArgs(append(args, fmt.Sprint("--queue=", *adoptQueue)))
		c.SetOut(&out)
		c.SetErr(&out)
		start, committed := time.Now(), tr.committed.Load()
		expect.NoError(t, c.ExecuteContext(t.Context()))
		tr.moving += time.Since(start)
		tr.whileMoving += tr.committed.Load() - committed
		if n := strings.Count(out.String(), " "+stage+" "); n != 12 {
			t.Fatalf("%d tables are %s:\n%s", n, stage, &out)
		}
	}
	db.SetMaxIdleConns(8)
	oldCode, newCode, before := open(), open(), tr.committed.Load()
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	expect.NoError(t, oldCode.AutoMigrate(shopModels()...))
	ids, err := allocator.New(t.Context(), db.DB, allocator.Config{Timeout: time.Minute})
	expect.NoError(t, err)
	defer ids.Close()
	var tables []string
	plugin := gormid.New(ids)
	for _, model := range shopModels() {
		created := oldCode.Create(model)
		expect.NoError(t, created.Error)
		tables = append(tables, created.Statement.Table)
		plugin.Assign(model, created.Statement.Table)
	}
	expect.NoError(t, newCode.Use(plugin))

	mayDeadlock := db.Kind == testdb.MySQL || *adoptQueue
	stopOld := tr.serve(t, oldCode, mayDeadlock)
	tr.await(t, 20)
	adopt("begun", "begin", "--all")
	stopNew := tr.serve(t, newCode, mayDeadlock)
	tr.await(t, 60)
	stopOld()
	adopt("finished", "finish", "--all", "--quiet-for", "200ms")
	tr.await(t, 20)
	stopNew()

	expect.NoError(t, newCode.AutoMigrate(shopModels()...)) // as at the application's next start; it must not bring the native counters back

	var rows int64
	for i, table := range tables {
		rows += db.Int(t, "SELECT COUNT(*) - 1 FROM "+table)
		if oldCode.Create(shopModels()[i]).Error == nil {
			t.Errorf("old code can still insert into %s", table)
		}
	}
	if committed := tr.committed.Load() - before; rows != committed {
		t.Errorf("%d transactions committed, and the tables gained %d rows", committed, rows)
	}
}
