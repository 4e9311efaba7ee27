package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/uptrace/bun"

	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestItPrintsTheIDsThatItStored(t *testing.T) {
	demotest.Check(t, run, "order 1001 north\norder 1002 south\n", demotest.Orders)
}

func TestAPlainKeyReportsTheStoredIDsOnATableThatStillHasACounter(t *testing.T) {
	demotest.Each(t, func(t *testing.T, db *testdb.DB) {
		type counted struct {
			bun.BaseModel `bun:"orders"`
			ID            int64 `bun:",pk,autoincrement"`
			Customer      string
		}
		a := demotest.Allocator(t, db, "order")
		bdb, ctx := open(db.DB), context.WithValue(t.Context(), allocatorKey{}, a)
		expect.Value(bdb.NewCreateTable().Model((*counted)(nil)).Exec(ctx))

		orders := []Order{{ID: 7, Customer: "a"}, {Customer: "b"}, {Customer: "c"}}
		expect.Value(bdb.NewInsert().Model(&orders).Exec(ctx))
		if got, stored := fmt.Sprint(orders), demotest.Lines(t, db, demotest.Orders); got != "[{7 a} {1001 b} {1002 c}]" || stored != "order 7 a\norder 1001 b\norder 1002 c\n" {
			t.Errorf("got %s, stored:\n%s", got, stored)
		}
		if _, err := bdb.NewInsert().Model(&Order{}).Exec(t.Context()); err == nil {
			t.Error("an insert without an allocator fell back to the counter")
		}

		if db.Kind == testdb.MySQL {
			wrong := []counted{{ID: 2001}, {ID: 2002}}
			if _, err := bdb.NewInsert().Model(&wrong).Exec(ctx); err != nil || wrong[0].ID == 2001 {
				t.Errorf("bun no longer renumbers a slice with the autoincrement tag, as the manual warns: %v, %v", wrong, err)
			}
		}
	})
}
