package gormid_test

import (
	"fmt"
	"slices"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var (
	onCode  = clause.OnConflict{Columns: []clause.Column{{Name: "code"}}, UpdateAll: true}
	onEmail = clause.OnConflict{Columns: []clause.Column{{Name: "email"}}, DoUpdates: clause.AssignmentColumns([]string{"name"})}
	skip    = clause.OnConflict{DoNothing: true}
)

func TestUpsert(t *testing.T) {
	run(t,
		spec{"on a natural key reports the stored ID, and children follow it", func(t *testing.T, s shop) {
			old := Order{Code: "b"}
			expect.NoError(t, s.Create(&old).Error)
			orders := []Order{fullOrder("a"), fullOrder("b"), fullOrder("c")}
			expect.NoError(t, s.Clauses(onCode).Create(&orders).Error)
			expect.Equal(t, "ID", orders[1].ID, old.ID)
			for _, o := range orders {
				s.expectOrderStored(t, o)
			}
		}},
		spec{"reports the stored ID when nothing changes, and in maps", func(t *testing.T, s shop) {
			first := s.addBystander(t)
			same, stale := Customer{Email: "taken", Name: "first"}, Customer{ID: 7, Email: "taken", Name: "first"}
			maps := []map[string]any{{"email": "a", "name": "a"}, {"email": "taken", "name": "first"}}
			expect.NoError(t, s.Clauses(onEmail).Create(&same).Error)
			expect.NoError(t, s.Clauses(onEmail).Create(&stale).Error)
			expect.NoError(t, s.Table("customers").Clauses(onEmail).Create(maps).Error)
			expect.Equal(t, "IDs", fmt.Sprint(same.ID, stale.ID, maps[1]["id"]), fmt.Sprint(first.ID, first.ID, first.ID))
			s.expectStored(t, "customers", "email", "a", maps[0]["id"].(int64))
		}},
		spec{"keeps IDs in line when a condition holds an update back", func(t *testing.T, s shop) {
			s.addBystander(t)
			never := onEmail
			never.Where.Exprs = []clause.Expression{gorm.Expr("1 = 0")}
			cs := []Customer{{Email: "taken"}, {Email: "a"}, {Email: "b"}}
			expect.NoError(t, s.Clauses(never).Create(&cs).Error)
			for _, c := range cs {
				s.expectStored(t, "customers", "email", c.Email, c.ID)
			}
		}},
		spec{"keeps the rows that RETURNING * puts in the slice", func(t *testing.T, s shop) {
			s.addBystander(t)
			cs := []Customer{{Email: "taken"}, {Email: "a"}}
			expect.NoError(t, s.Clauses(skip, clause.Returning{}).Create(&cs).Error)
			s.expectStored(t, "customers", "email", "a", cs[len(cs)-1].ID)
		}},
		spec{"with DoNothing or IGNORE leaves skipped rows without an ID", func(t *testing.T, s shop) {
			s.addBystander(t)
			ways := []clause.Expression{skip, clause.OnConflict{Columns: onEmail.Columns, DoNothing: true}}
			if modifier, ok := map[string]string{"mysql": "IGNORE", "sqlite": "OR IGNORE"}[s.Name()]; ok {
				ways = append(ways, clause.Insert{Modifier: modifier})
			}
			for i, way := range ways {
				cs := []Customer{{Email: "taken"}, {Email: fmt.Sprint(i)}}
				result := s.Clauses(way).Create(&cs)
				expect.NoError(t, result.Error)
				expect.Equal(t, "RowsAffected", result.RowsAffected, 1)
				s.expectStored(t, "customers", "email", cs[1].Email, cs[1].ID)
				c := Customer{Email: "taken"}
				result = s.Clauses(way).Create(&c)
				expect.NoError(t, result.Error)
				expect.Equal(t, "IDs and RowsAffected", fmt.Sprint(cs[0].ID, c.ID, result.RowsAffected), "0 0 0")
			}
			s.expectBystanderUnchanged(t)
		}},
		spec{"with DoNothing refuses to orphan children", func(t *testing.T, s shop) {
			expect.NoError(t, s.Create(&Order{Code: "a"}).Error)
			o := fullOrder("a")
			expect.Error(t, s.Clauses(skip).Create(&o).Error, gorm.ErrDuplicatedKey, "Items would belong to nothing")
			expect.Equal(t, "items", s.count(t, "items"), 0)
			expect.NoError(t, s.Clauses(skip).Omit(clause.Associations).Create(&o).Error)
		}},
		spec{"of an association fails if another row has its unique value", func(t *testing.T, s shop) {
			a := fullOrder("a")
			expect.NoError(t, s.Create(&a).Error)
			for _, o := range []Order{
				{Code: "b", Customer: &Customer{Email: "a"}},
				{Code: "b", Items: []Item{{Serial: "a1"}}},
				{Code: "b", Labels: []Label{a.Labels[0], {Name: "a2"}}},
			} {
				expect.AnyError(t, s.Create(&o).Error)
			}
			s.expectOrderStored(t, a)
			expect.Equal(t, "orders", s.count(t, "orders"), 1)
		}},
		spec{"without columns uses the model's one unique key, or is refused", func(t *testing.T, s shop) {
			first := s.addBystander(t)
			unnamed := clause.OnConflict{DoUpdates: onEmail.DoUpdates}
			if s.raw.Kind == testdb.Postgres {
				unnamed.OnConstraint = "uni_customers_email"
			}
			c := Customer{Email: "taken"}
			expect.NoError(t, s.Clauses(unnamed).Create(&c).Error)
			expect.Equal(t, "ID", c.ID, first.ID)
			type bare struct {
				ID    int64
				Email string
			}
			expect.Error(t, s.Table("customers").Clauses(unnamed).Create(&bare{}).Error, allot.ErrInvalid, "OnConflict.Columns")
		}},
		spec{"on MySQL follows the collation, sees past its snapshot, and refuses the wrong columns", func(t *testing.T, s shop) {
			if s.Name() != "mysql" {
				t.Skip("others match on the named columns only, and return the ID")
			}
			expect.NoError(t, s.Transaction(func(tx *gorm.DB) error {
				expect.NoError(t, tx.Find(&[]Customer{}).Error)
				first := s.addBystander(t)
				c := Customer{Email: "TAKEN", Name: "first"}
				expect.NoError(t, tx.Clauses(onEmail).Create(&c).Error)
				expect.Equal(t, "ID", c.ID, first.ID)
				return nil
			}))
			c := Customer{Email: "taken", Name: "second"}
			wrong := clause.OnConflict{Columns: []clause.Column{{Name: "name"}}, DoUpdates: clause.Assignments(map[string]any{"name": "third"})}
			expect.Error(t, s.Clauses(wrong).Create(&c).Error, gorm.ErrDuplicatedKey, "does not identify")
			expect.Error(t, s.Clauses(clause.OnConflict{UpdateAll: true}).Create(&Customer{ID: 7, Email: "taken"}).Error, gorm.ErrDuplicatedKey, "OnConflict.Columns")
			s.expectBystanderUnchanged(t)
		}},
		spec{"checks more rows than one query holds", func(t *testing.T, s shop) {
			for _, every := range []int{2, 1} {
				var cs []Customer
				for i := 0; i < 520; i += every {
					cs = append(cs, Customer{Email: fmt.Sprint(i)})
				}
				expect.NoError(t, s.Clauses(onEmail).Create(&cs).Error)
				var stored []Customer
				expect.NoError(t, s.Find(&stored).Error)
				for _, c := range cs {
					expect.Equal(t, "stored "+c.Email, slices.Contains(stored, c), true)
				}
			}
		}},
		spec{"in any order never leaves a struct with another row's ID", func(t *testing.T, s shop) {
			rapid.Check(t, func(rt *rapid.T) {
				if rapid.IntRange(0, 3).Draw(rt, "keep") == 0 {
					s.raw.MustExec(t, "DELETE FROM customers")
				}
				var cs []Customer
				for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, 15), 1, 4, rapid.ID).Draw(rt, "emails") {
					cs = append(cs, Customer{Email: fmt.Sprint(n)})
				}
				way := rapid.SampledFrom([][]clause.Expression{nil, {skip}, {onEmail}, {clause.OnConflict{UpdateAll: true}}}).Draw(rt, "way")
				result := s.Clauses(way...).Create(&cs)
				var stored []Customer
				expect.NoError(t, s.Find(&stored).Error)
				for _, c := range cs {
					missing := !slices.ContainsFunc(stored, func(d Customer) bool { return d.Email == c.Email })
					if c.ID != 0 && !slices.Contains(stored, c) || result.Error == nil && missing {
						rt.Fatalf("%v is not among %v (error: %v)", c, stored, result.Error)
					}
				}
			})
		}},
	)
}
