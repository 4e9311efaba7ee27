package gormid_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

func fullOrder(code string) Order {
	return Order{
		Code:     code,
		Customer: &Customer{Email: code},
		Items:    []Item{{Serial: code + "1"}, {Serial: code + "2"}},
		Labels:   []Label{{Name: code + "1"}, {Name: code + "2"}},
	}
}

func TestCreate(t *testing.T) {
	run(t,
		spec{"gives keys to a gorm.Model and all its associations", func(t *testing.T, s shop) {
			for i, db := range []*gorm.DB{s.DB, s.withoutTransactions().DB, s.Session(&gorm.Session{PrepareStmt: true}),
				s.Session(&gorm.Session{SkipHooks: true}), s.Session(&gorm.Session{FullSaveAssociations: true}), s.Session(&gorm.Session{CreateBatchSize: 1})} {
				o := fullOrder(fmt.Sprint("o", i))
				expect.NoError(t, db.Create(&o).Error)
				s.expectOrderStored(t, o)
			}
		}},
		spec{"works when SkipDefaultTransaction removed the transaction's callbacks", func(t *testing.T, s shop) {
			bare := newShop(t, s.raw, gorm.Config{SkipDefaultTransaction: true})
			o := fullOrder("a")
			expect.NoError(t, bare.Create(&o).Error)
			bare.expectOrderStored(t, o)
			again := Order{Code: "a"}
			expect.AnyError(t, bare.Create(&again).Error)
			expect.Equal(t, "ID", again.ID, 0)
		}},
		spec{"takes slices, pointers, arrays and batches", func(t *testing.T, s shop) {
			a, b, c := []Order{fullOrder("a"), fullOrder("b")}, []*Order{new(fullOrder("c"))}, [2]Order{{Code: "d"}, {Code: "e"}}
			d := []Order{fullOrder("f"), fullOrder("g"), fullOrder("h")}
			expect.NoError(t, errors.Join(s.Create(a).Error, s.Create(&b).Error, s.Create(&c).Error, s.CreateInBatches(&d, 2).Error))
			for _, o := range append(append(a, *b[0], c[0], c[1]), d...) {
				s.expectOrderStored(t, o)
			}
		}},
		spec{"keeps the caller's keys and fills the rest with one call", func(t *testing.T, s shop) {
			cs := []Customer{{Email: "a"}, {ID: 7, Email: "b"}, {Email: "c"}}
			calls := s.ids.calls.Load()
			expect.NoError(t, s.Create(&cs).Error)
			expect.Equal(t, "calls", s.ids.calls.Load()-calls, 1)
			s.expectStored(t, "customers", "email", "a", cs[0].ID)
			s.expectStored(t, "customers", "email", "c", cs[2].ID)
			expect.Equal(t, "ID", cs[1].ID, 7)
			expect.Equal(t, "email", s.raw.Text(t, "SELECT email FROM customers WHERE id = 7"), "b")
		}},
		spec{"stores a shared new association once", func(t *testing.T, s shop) {
			c := &Customer{Email: "a"}
			orders := []Order{{Code: "a", Customer: c}, {Code: "b", Customer: c}}
			expect.NoError(t, s.Create(&orders).Error)
			s.expectOrderStored(t, orders[0])
			s.expectOrderStored(t, orders[1])
		}},
		spec{"mixes stored and new associations", func(t *testing.T, s shop) {
			a := fullOrder("a")
			expect.NoError(t, s.Create(&a).Error)
			b := Order{Code: "b", Customer: a.Customer, Labels: []Label{{Name: "new"}, a.Labels[1], {Name: "newer"}}}
			expect.NoError(t, s.Create(&b).Error)
			s.expectOrderStored(t, b)
			b.Items = []Item{{Serial: "saved"}}
			expect.NoError(t, s.Save(&b).Error)
			item := Item{Serial: "appended"}
			expect.NoError(t, s.Model(&b).Association("Items").Append(&item))
			expect.NoError(t, s.Model(&b).Association("Labels").Replace(&Label{Name: "other"}))
			s.expectStored(t, "items", "serial", "appended", item.ID)
			s.expectOrderStored(t, b)
		}},
		spec{"serves Save, FirstOrCreate and the generic API", func(t *testing.T, s shop) {
			a, c := Customer{Email: "a"}, Customer{Email: "c"}
			var b, found Customer
			expect.NoError(t, errors.Join(s.Save(&a).Error, s.FirstOrCreate(&b, Customer{Email: "b"}).Error,
				s.FirstOrCreate(&found, Customer{Email: "b"}).Error, gorm.G[Customer](s.DB).Create(t.Context(), &c)))
			a.Name = "renamed"
			mixed := []Customer{{Email: "d"}, a}
			expect.NoError(t, s.Save(&mixed).Error)
			for _, c := range []Customer{a, b, found, c, mixed[0], mixed[1]} {
				s.expectStored(t, "customers", "email", c.Email, c.ID)
			}
			expect.Equal(t, "name", s.raw.Text(t, "SELECT name FROM customers WHERE email = 'a'"), "renamed")
		}},
		spec{"reports the stored keys in maps of every shape", func(t *testing.T, s shop) {
			type m = map[string]any
			for i, db := range []*gorm.DB{s.Model(&Customer{}), s.Table("customers")} {
				db = db.Session(&gorm.Session{})
				var all []m
				for j := range 11 {
					all = append(all, m{"email": fmt.Sprint(i, "-", j)})
				}
				all[2]["id"], all[5]["id"] = 0, nil
				pointed, batched := all[5:8:8], all[8:]
				expect.NoError(t, errors.Join(db.Create(all[0]).Error, db.Create(&all[1]).Error, db.Create(all[2:5]).Error,
					db.Create(&pointed).Error, db.CreateInBatches(&batched, 2).Error))
				expect.Equal(t, "maps", len(pointed), 3)
				for _, row := range all {
					id, _ := row["id"].(int64)
					s.expectStored(t, "customers", "email", row["email"].(string), id)
				}
			}
			mixed := []m{{"Email": "x", "ID": 0}, {"Email": "y", "ID": 7}, {"Email": "z"}}
			expect.NoError(t, s.Model(&Customer{}).Create(&mixed).Error)
			s.expectStored(t, "customers", "email", "x", mixed[0]["ID"].(int64))
			s.expectStored(t, "customers", "email", "z", mixed[2]["id"].(int64))
			expect.Equal(t, "the caller's map", fmt.Sprint(mixed[1]), "map[Email:y ID:7]")
			expect.Equal(t, "email", s.raw.Text(t, "SELECT email FROM customers WHERE id = 7"), "y")
		}},
		spec{"inserts a key that Select or Omit leaves out", func(t *testing.T, s shop) {
			for i, db := range []*gorm.DB{s.Select("Email"), s.Omit("ID"), s.Omit("id", "Name"), s.Omit("customers.id"), s.Select("*").Omit("ID")} {
				db = db.Session(&gorm.Session{})
				c, m := Customer{Email: fmt.Sprint("s", i)}, map[string]any{"email": fmt.Sprint("m", i)}
				expect.NoError(t, errors.Join(db.Create(&c).Error, db.Model(&Customer{}).Create(m).Error))
				s.expectStored(t, "customers", "email", c.Email, c.ID)
				s.expectStored(t, "customers", "email", m["email"].(string), m["id"].(int64))
			}
			o := Order{Code: "a", Note: "left out", Items: []Item{{Serial: "a"}}}
			expect.NoError(t, s.Omit("Note", "ID", "Items.ID").Create(&o).Error)
			s.expectOrderStored(t, o)
			expect.Equal(t, "notes", s.raw.Int(t, "SELECT COUNT(note) FROM orders"), 0)
			expect.Error(t, s.Omit("ID").Create(&Customer{ID: 7}).Error, allot.ErrInvalid, "zero it")
			expect.Error(t, s.Omit("*").Create(&Customer{}).Error, allot.ErrInvalid, "name the columns")
		}},
		spec{"covers the table however it is named", func(t *testing.T, s shop) {
			home := map[string]string{"mysql": s.raw.Name, "postgres": "public", "sqlite": "main"}[s.Name()]
			ways := []*gorm.DB{s.Table("items"), s.Table(home + ".items"), s.Table("other").Clauses(clause.Insert{Table: clause.Table{Name: "items"}})}
			if s.Name() != "sqlite" { // whose dialector cannot insert into a table expression
				ways = append(ways, s.Table("?", clause.Table{Name: "items"}), s.Table(" "+s.Statement.Quote("items")))
			}
			for _, db := range ways {
				m := map[string]any{"serial": "a"}
				expect.NoError(t, db.Create(m).Error)
				id, _ := m["id"].(int64)
				s.expectStored(t, "items", "serial", "a", id)
				s.raw.MustExec(t, "DELETE FROM items")
			}
			type view struct {
				ID     uint64
				Serial string
			}
			v := view{Serial: "b"}
			expect.NoError(t, s.Table("items").Create(&v).Error)
			s.expectStored(t, "items", "serial", "b", int64(v.ID))
			type keyless struct{ Serial string }
			expect.Error(t, s.Table("items").Create(&keyless{}).Error, allot.ErrInvalid, "has no field for items.id")
		}},
		spec{"follows a model into another table, and leaves other models alone", func(t *testing.T, s shop) {
			type Plain struct{ ID int64 }
			expect.NoError(t, errors.Join(s.Table("old_customers").Migrator().CreateTable(&struct {
				ID          int64
				Email, Name string
			}{}), s.Migrator().CreateTable(&Plain{})))
			c, p := Customer{Email: "a"}, Plain{}
			expect.NoError(t, errors.Join(s.Table("old_customers").Create(&c).Error, s.Create(&p).Error))
			s.expectStored(t, "old_customers", "email", "a", c.ID)
			expect.Equal(t, "the database's own ID", p.ID, 1)
		}},
		spec{"shows a key in a dry run, and stores nothing", func(t *testing.T, s shop) {
			o := fullOrder("a")
			next := s.ids.last.Load() + 1000
			sql := s.ToSQL(func(tx *gorm.DB) *gorm.DB { return tx.Clauses(onCode).Create(&o) })
			if !strings.Contains(sql, fmt.Sprint(next, ")")) {
				t.Errorf("ID %d is not in %s", next, sql)
			}
			expect.Equal(t, "IDs", int64(o.ID)+o.Items[0].ID+o.Customer.ID, 0)
			expect.Equal(t, "orders", s.count(t, "orders"), 0)
		}},
		spec{"refuses what it cannot set", func(t *testing.T, s shop) {
			expect.Error(t, s.Create(Customer{}).Error, gorm.ErrInvalidValue, "pass a pointer")
			expect.Error(t, s.Create([]*Customer{{}, nil}).Error, gorm.ErrInvalidData, "row 1")
			expect.Error(t, s.Model(&Customer{}).Create(&Item{}).Error, gorm.ErrInvalidData, "neither")
			expect.Error(t, s.Table("items").Create(map[string]any(nil)).Error, gorm.ErrInvalidData, "nil")
			expect.Error(t, s.Create([]Customer{}).Error, gorm.ErrEmptySlice)
		}},
	)
}

func TestFailure(t *testing.T) {
	run(t,
		spec{"then Save does not overwrite another row", func(t *testing.T, s shop) {
			s.addBystander(t)
			for _, s := range []shop{s, s.withoutTransactions()} {
				c := Customer{Email: "taken", Name: "second"}
				expect.AnyError(t, s.Create(&c).Error)
				expect.Equal(t, "ID", c.ID, 0)
				expect.AnyError(t, s.Save(&c).Error)
				expect.AnyError(t, s.Save([]*Customer{&c}).Error)
				s.expectBystanderUnchanged(t)
			}
		}},
		spec{"clears only the plugin's keys", func(t *testing.T, s shop) {
			s.addBystander(t)
			cs := []Customer{{Email: "a"}, {ID: 7, Email: "b"}, {Email: "taken"}}
			expect.AnyError(t, s.Create(&cs).Error)
			expect.Equal(t, "IDs", fmt.Sprint(cs[0].ID, cs[1].ID, cs[2].ID), "0 7 0")
			m := map[string]any{"email": "taken"}
			expect.AnyError(t, s.Model(&Customer{}).Create(m).Error)
			expect.Equal(t, "map", fmt.Sprint(m), "map[email:taken]")
		}},
		spec{"in the last association clears every key, and a retry works", func(t *testing.T, s shop) {
			expect.NoError(t, s.Create(&Label{Name: "a2"}).Error)
			o := fullOrder("a")
			expect.AnyError(t, s.Create(&o).Error)
			expect.Equal(t, "IDs", fmt.Sprint(o.ID, o.Customer.ID, o.Items[1].ID, o.Labels[0].ID), "0 0 0 0")
			expect.Equal(t, "rows", s.count(t, "orders")+s.count(t, "items")+s.count(t, "order_labels"), 0)
			o.Labels[1].Name = "free"
			expect.NoError(t, s.Save(&o).Error)
			s.expectOrderStored(t, o)
		}},
		spec{"of an update clears the keys of its new associations", func(t *testing.T, s shop) {
			o := fullOrder("a")
			expect.NoError(t, s.Create(&o).Error)
			o.Items, o.Labels = append(o.Items, Item{Serial: "new"}), []Label{{Name: "a1"}}
			expect.AnyError(t, s.Save(&o).Error)
			expect.Equal(t, "IDs", fmt.Sprint(o.Items[2].ID, o.Labels[0].ID), "0 0")
			s.expectStored(t, "items", "serial", "a1", o.Items[0].ID)
		}},
		spec{"without a transaction leaves keys on the rows that were stored", func(t *testing.T, s shop) {
			expect.NoError(t, s.Create(&Label{Name: "a2"}).Error)
			o := fullOrder("a")
			expect.AnyError(t, s.withoutTransactions().Create(&o).Error)
			expect.Equal(t, "label ID", o.Labels[0].ID, 0)
			o.Labels = nil
			s.expectOrderStored(t, o)
		}},
		spec{"late in CreateInBatches can be retried, and overwrites nothing", func(t *testing.T, s shop) {
			s.addBystander(t)
			cs := []Customer{{Email: "a"}, {Email: "b"}, {Email: "taken", Name: "second"}}
			expect.AnyError(t, s.CreateInBatches(&cs, 2).Error)
			expect.Equal(t, "ID", cs[2].ID, 0)
			expect.AnyError(t, s.Save(&cs).Error)
			s.expectBystanderUnchanged(t)
			cs[2].Email = "c"
			expect.NoError(t, s.CreateInBatches(&cs, 2).Error)
			for _, c := range cs {
				s.expectStored(t, "customers", "email", c.Email, c.ID)
			}
		}},
		spec{"of the caller's transaction leaves a key that cannot harm another row", func(t *testing.T, s shop) {
			c := Customer{Email: "taken", Name: "second"}
			expect.AnyError(t, s.Transaction(func(tx *gorm.DB) error {
				expect.NoError(t, tx.Create(&c).Error)
				return errors.New("changed my mind")
			}))
			id := c.ID
			s.addBystander(t)
			for _, s := range []shop{s, s.withoutTransactions()} {
				err := s.Save(&c).Error
				if expect.AnyError(t, err); s.Name() == "mysql" {
					expect.Error(t, err, gorm.ErrDuplicatedKey, "OnConflict.Columns")
				}
				expect.AnyError(t, s.Create(&Order{Code: "a", Customer: &c}).Error)
				s.expectBystanderUnchanged(t)
				expect.Equal(t, "orders", s.count(t, "orders"), 0)
			}
			c.Email = "free"
			expect.NoError(t, s.Save(&c).Error)
			s.expectStored(t, "customers", "email", "free", id)
		}},
		spec{"of Save on another's row does not depend on MySQL's strict mode", func(t *testing.T, s shop) {
			if s.Name() != "mysql" {
				t.Skip("only MySQL has sql_mode")
			}
			s.addBystander(t)
			expect.AnyError(t, s.Connection(func(tx *gorm.DB) error {
				tx = tx.Session(&gorm.Session{})
				expect.NoError(t, tx.Exec("SET sql_mode = ''").Error)
				defer tx.Exec("SET sql_mode = DEFAULT")
				return tx.Save(&Customer{ID: 7, Email: "taken", Name: "second"}).Error
			}))
			s.expectBystanderUnchanged(t)
		}},
	)
}
