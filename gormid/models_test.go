package gormid_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/libtnb/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/utils/tests"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/gormid"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/uuids"
)

type keyed[K any] struct {
	ID   K      `gorm:"primaryKey;autoIncrement:false;size:64" allot:"key"`
	Name string `gorm:"size:40;unique"`
}

type Base struct{ ID int64 }

type hooked struct {
	ID   int64 `allot:"key"`
	Name string
	hook func(*hooked) error
}

func (h *hooked) BeforeCreate(*gorm.DB) error { return h.hook(h) }

// roundTrip checks that a key of type K is filled, stored, found by an upsert, and cleared on failure.
func roundTrip[K any](t *testing.T, db *gorm.DB, table string) K {
	t.Helper()
	db = db.Table(table).Session(&gorm.Session{})
	rows := []keyed[K]{{Name: "a"}, {Name: "b"}}
	expect.NoError(t, db.Create(&rows).Error)
	var stored []keyed[K]
	expect.NoError(t, db.Order("name").Find(&stored).Error)
	again, failed := keyed[K]{Name: "b"}, keyed[K]{Name: "b"}
	expect.NoError(t, db.Clauses(clause.OnConflict{Columns: []clause.Column{{Name: "name"}}, UpdateAll: true}).Create(&again).Error)
	expect.AnyError(t, db.Create(&failed).Error)
	expect.NoError(t, db.Save(&rows).Error)
	expect.AnyError(t, db.Save([]keyed[K]{{ID: rows[0].ID, Name: "a"}, {Name: "b"}}).Error)
	if reflect.ValueOf(rows[0].ID).IsZero() || !reflect.DeepEqual(stored, rows) || !reflect.DeepEqual(again, rows[1]) || !reflect.ValueOf(failed.ID).IsZero() {
		t.Errorf("%T: created %v, stored %v, upserted %v, failed %v", again.ID, rows, stored, again, failed)
	}
	expect.NoError(t, db.Exec("DELETE FROM "+table).Error)
	return rows[0].ID
}

func TestKeysOfEveryType(t *testing.T) {
	t.Parallel()
	type named uint32
	testdb.Each(t, func(t *testing.T, raw *testdb.DB) {
		db, ids := open(t, raw, gorm.Config{}), &everyThousandth{}
		expect.NoError(t, db.Use(gormid.New(nil).Define("key", ids).
			AssignUUID(&keyed[uuids.UUID]{}, uuids.NewV7).AssignUUID(&keyed[uuids.Binary]{}, uuids.NewV7).
			AssignUUID(&keyed[*uuid.UUID]{}, uuids.NewV4).AssignUUID(&keyed[string]{}, uuids.NewV4)))
		create := func(table, key string) {
			raw.MustExec(t, "CREATE TABLE "+table+" (id "+key+" PRIMARY KEY, name VARCHAR(40) UNIQUE)")
		}
		create("ints", "BIGINT")
		expect.Equal(t, "first ID", roundTrip[int](t, db, "ints"), 1000)
		roundTrip[uint64](t, db, "ints")
		roundTrip[named](t, db, "ints")
		roundTrip[*int32](t, db, "ints")
		roundTrip[sql.NullInt64](t, db, "ints")

		create("uuids", map[testdb.Kind]string{testdb.MySQL: "CHAR(36)", testdb.MariaDB: "UUID", testdb.Postgres: "UUID", testdb.SQLite: "TEXT"}[raw.Kind])
		expect.Equal(t, "version", uuid.UUID(roundTrip[uuids.UUID](t, db, "uuids")).Version(), 7)
		expect.Equal(t, "version", roundTrip[*uuid.UUID](t, db, "uuids").Version(), 4)
		expect.NoError(t, uuid.Validate(roundTrip[string](t, db, "uuids")))
		if db.Name() == "mysql" {
			create("binaries", "BINARY(16)")
			roundTrip[uuids.Binary](t, db, "binaries")
		}
	})
}

func TestStructTagsAndHooks(t *testing.T) {
	t.Parallel()
	type embedded struct {
		*Base `allot:" key "`
		Name  string
	}
	type composite struct {
		Name string `gorm:"primaryKey"`
		ID   int64  `gorm:"primaryKey" allot:"key"`
	}
	testdb.Each(t, func(t *testing.T, raw *testdb.DB) {
		s := shop{open(t, raw, gorm.Config{}), raw, &everyThousandth{}}
		expect.NoError(t, s.Use(gormid.New(nil).Define("key", s.ids).Register(&hooked{})))
		raw.MustExec(t, "CREATE TABLE hookeds (id BIGINT PRIMARY KEY, name VARCHAR(40))")
		m, e, c := map[string]any{"name": "m"}, embedded{Name: "e"}, composite{Name: "c"}
		expect.NoError(t, errors.Join(s.Table("hookeds").Create(m).Error, s.Table("hookeds").Create(&e).Error, s.Table("hookeds").Create(&c).Error))
		s.expectStored(t, "hookeds", "name", "m", m["id"].(int64))
		s.expectStored(t, "hookeds", "name", "e", e.ID)
		s.expectStored(t, "hookeds", "name", "c", c.ID)

		sees := hooked{hook: func(h *hooked) error { h.Name = fmt.Sprint("n", h.ID); return nil }}
		zeroes := hooked{Name: "z", hook: func(h *hooked) error { h.ID = 0; return nil }}
		expect.NoError(t, errors.Join(s.Create(&sees).Error, s.Create(&zeroes).Error))
		s.expectStored(t, "hookeds", "name", fmt.Sprint("n", sees.ID), sees.ID)
		s.expectStored(t, "hookeds", "name", "z", zeroes.ID)

		chooses := []hooked{{Name: "updated", hook: func(h *hooked) error { h.ID = sees.ID; return nil }}}
		expect.NoError(t, s.Save(&chooses).Error)
		s.expectStored(t, "hookeds", "name", "updated", sees.ID)

		vetoes := hooked{hook: func(*hooked) error { return errors.New("no") }}
		expect.AnyError(t, s.Create(&vetoes).Error)
		expect.Equal(t, "ID", vetoes.ID, 0)
	})
}

func TestAnAllocatorRefillsUnderConcurrentCreates(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, raw *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), raw.DB))
		a, err := allocator.Open(t.Context(), raw.Driver, raw.DSN, allocator.Config{})
		expect.NoError(t, err)
		defer a.Close()
		for _, tag := range []string{"order", "item"} {
			expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: tag, Start: 5000, Step: 3, MaxStep: 3}))
		}
		db := open(t, raw, gorm.Config{})
		expect.NoError(t, db.Use(gormid.New(a).Assign(&Order{}, "order").Assign(&Item{}, "item")))
		expect.NoError(t, db.AutoMigrate(&Order{}, &Item{}))
		var wg sync.WaitGroup
		for i := range 12 {
			wg.Go(func() {
				code := fmt.Sprint(i)
				if err := db.Create(&Order{Code: code, Items: []Item{{Serial: code + "a"}, {Serial: code + "b"}}}).Error; err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		expect.Equal(t, "items", raw.Int(t, "SELECT COUNT(*) FROM items i JOIN orders o ON o.id = i.order_id WHERE i.id >= 5000 AND o.id >= 5000"), 24)
		expect.Error(t, db.Create(&Customer{}).Error, allot.ErrUnknownTag, "customer")
	}, testdb.MySQL, testdb.Postgres)
}

func TestOnSQLiteAssociationsDoNotWaitForTheirOwnWriteLock(t *testing.T) {
	t.Parallel()
	raw := testdb.New(t, testdb.SQLite)
	expect.NoError(t, migrations.Up(t.Context(), raw.DB))
	a, err := allocator.Open(t.Context(), raw.Driver, raw.DSN, allocator.Config{})
	expect.NoError(t, err)
	defer a.Close()
	db, err := gorm.Open(sqlite.Open(raw.With("_pragma=busy_timeout(60000)")))
	expect.NoError(t, err)
	pool, _ := db.DB()
	defer pool.Close()
	expect.NoError(t, db.AutoMigrate(&Order{}, &Item{}))
	for _, tag := range []string{"order", "item", "customer", "label"} {
		expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: tag, Start: 5000, Step: 1, MaxStep: 1}))
	}
	expect.NoError(t, db.Use(gormid.New(a).Assign(&Order{}, "order").Assign(&Item{}, "item")))
	orders := []Order{fullOrder("a"), fullOrder("b")}
	expect.NoError(t, db.Create(&orders).Error)
	orders[0].Items = []Item{{Serial: "x"}, {Serial: "y"}, {Serial: "z"}}
	expect.NoError(t, db.Save(&orders[0]).Error)
	expect.Equal(t, "items", raw.Int(t, "SELECT COUNT(*) FROM items i JOIN orders o ON o.id = i.order_id WHERE i.id >= 5000 AND o.id >= 5000"), 7)
}

func TestAssociationsMayFormACycle(t *testing.T) {
	t.Parallel()
	type Person struct {
		ID      int64 `allot:"key"`
		Name    string
		Friends []*Person `gorm:"many2many:friendships"`
	}
	testdb.Each(t, func(t *testing.T, raw *testdb.DB) {
		s := shop{open(t, raw, gorm.Config{}), raw, &everyThousandth{}}
		expect.NoError(t, errors.Join(s.Use(gormid.New(nil).Define("key", s.ids)), s.AutoMigrate(&Person{})))
		a := &Person{Name: "a"}
		b := &Person{Name: "b", Friends: []*Person{a}}
		a.Friends = []*Person{b}
		expect.NoError(t, s.Create(a).Error)
		s.expectStored(t, "people", "name", "a", a.ID)
		s.expectStored(t, "people", "name", "b", b.ID)
		expect.Equal(t, "friendships", raw.Int(t, "SELECT COUNT(*) FROM friendships WHERE person_id + friend_id = ?", a.ID+b.ID), 2)
	})
}

func TestOtherPluginsKeepTheirPlaces(t *testing.T) {
	db, item := offline(t), Item{}
	var saw []string
	watch := func(name string) {
		see := func(db *gorm.DB) { saw = append(saw, fmt.Sprint(item.ID, db.Statement.SQL.Len() > 0)) }
		create := db.Callback().Create()
		expect.NoError(t, errors.Join(create.Before("gorm:create").Register(name+":before", see), create.After("gorm:create").Register(name+":after", see)))
	}
	watch("earlier")
	expect.NoError(t, db.Use(gormid.New(nil).AssignGenerator(&Item{}, &everyThousandth{})))
	watch("later")
	expect.NoError(t, db.Create(&item).Error)
	expect.Equal(t, "ID and SQL", fmt.Sprint(saw), "[1000 false 1000 false 1000 true 1000 true]")
}

// offline returns a database that builds statements and runs none.
func offline(t testing.TB) *gorm.DB {
	db, err := gorm.Open(tests.DummyDialector{}, &gorm.Config{DryRun: true, SkipDefaultTransaction: true})
	expect.NoError(t, err)
	db.Logger = db.Logger.LogMode(logger.Silent)
	return db
}

func expectOverflowAfter[K any](t *testing.T, largest int64) {
	t.Helper()
	db, ids := offline(t), &everyThousandth{}
	expect.NoError(t, db.Use(gormid.New(nil).Define("key", ids)))
	ids.last.Store(largest - 1000)
	expect.NoError(t, db.Create(&keyed[K]{}).Error)
	ids.last.Store(largest - 999)
	expect.Error(t, db.Create(&keyed[K]{}).Error, allot.ErrExhausted, "widen")
}

func TestAnIDThatDoesNotFitIsRefused(t *testing.T) {
	expectOverflowAfter[int8](t, math.MaxInt8)
	expectOverflowAfter[uint16](t, math.MaxUint16)
	expectOverflowAfter[*int32](t, math.MaxInt32)
	expectOverflowAfter[uint32](t, math.MaxUint32)
	expectOverflowAfter[sql.NullInt32](t, math.MaxInt32)
}

func TestAUUIDStructTagNamesTheVersion(t *testing.T) {
	type v7 struct {
		ID uuids.UUID `allot:"uuidv7"`
	}
	type v4 struct {
		ID uuids.UUID `allot:"uuidv4"`
	}
	db := offline(t)
	expect.NoError(t, db.Use(gormid.New(nil)))
	expect.Equal(t, "version", uuid.UUID(db.Create(&v7{}).Statement.Vars[0].(uuids.UUID)).Version(), 7)
	expect.Equal(t, "version", uuid.UUID(db.Create(&v4{}).Statement.Vars[0].(uuids.UUID)).Version(), 4)
}

func TestUseNamesEachMistake(t *testing.T) {
	type keyless struct{ Name string }
	type readOnly struct {
		ID int64 `gorm:"->"`
	}
	type notKey struct {
		ID int64
		N  int64 `allot:"a"`
	}
	type twice struct {
		A, B int64 `gorm:"primaryKey" allot:"a"`
	}
	type Stamp struct{ At int64 }
	type misplaced struct {
		ID    int64
		Stamp `allot:"a"`
	}
	pool := newPool(t)
	for remedy, p := range map[string]*gormid.Plugin{
		"not a model":           gormid.New(pool).Assign(3, "a"),
		"no single primary key": gormid.New(pool).Assign(&keyless{}, "a"),
		"<-:create":             gormid.New(pool).Assign(&readOnly{}, "a"),
		"tag is empty":          gormid.New(pool).Assign(&Item{}, ""),
		"generator is nil":      gormid.New(pool).AssignGenerator(&Item{}, (*everyThousandth)(nil)),
		"needs an allocator":    gormid.New((*allocator.Allocator)(nil)).Assign(&Item{}, "a"),
		"use AssignUUID":        gormid.New(pool).Assign(&keyed[string]{}, "a"),
		"cannot hold a UUID":    gormid.New(pool).AssignUUID(&Item{}, uuids.NewV7),
		"different sources":     gormid.New(pool).Assign(&Item{}, "a").Assign(&Item{}, "b"),
		"no allot struct tag":   gormid.New(pool).Register(&Item{}),
		"not a primary key":     gormid.New(pool).Register(&notKey{}),
		"keep one":              gormid.New(pool).Register(&twice{}),
		"move the tag":          gormid.New(pool).Register(&misplaced{}),
	} {
		expect.Error(t, offline(t).Use(p), allot.ErrInvalid, remedy)
	}
}

func TestAGeneratorThatCannotBeComparedIsAccepted(t *testing.T) {
	type uncomparable struct {
		*everyThousandth
		_ func()
	}
	db := offline(t)
	expect.NoError(t, db.Use(gormid.New(nil).AssignGenerator(&Item{}, uncomparable{everyThousandth: &everyThousandth{}})))
	expect.NoError(t, db.Create(&Item{}).Error)
}

func TestAssignAfterUseIsNotIgnored(t *testing.T) {
	db, p := offline(t), gormid.New(newPool(t, "item"))
	expect.NoError(t, db.Use(p))
	p.Assign(&Item{}, "item")
	expect.Error(t, db.Create(&Item{}).Error, allot.ErrInvalid, "after Use")
}

// BenchmarkCreate shows the plugin's own cost: no database is involved.
func BenchmarkCreate(b *testing.B) {
	for _, size := range []int{1, 100} {
		for _, name := range []string{"preset", "plugin"} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				db, items, id := offline(b), make([]Item, size), int64(1000)
				if name == "plugin" {
					id = 0
					expect.NoError(b, db.Use(gormid.New(newPool(b, "item")).Assign(&Item{}, "item")))
				}
				b.ReportAllocs()
				for b.Loop() {
					for i := range items {
						items[i].ID = id
					}
					expect.NoError(b, db.Create(&items).Error)
				}
			})
		}
	}
}
