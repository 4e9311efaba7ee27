package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"testing"

	"entgo.io/ent"
	entsql "entgo.io/ent/dialect/sql"
	"entgo.io/ent/dialect/sql/sqlgraph"
	"entgo.io/ent/schema/field"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/entid"
	"github.com/allot/allot/examples/ent/model"
	"github.com/allot/allot/examples/ent/model/order"
	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestItPrintsTheIDsAndEdgesThatItStored(t *testing.T) {
	var turn sync.Mutex // ent's Schema.Create writes to package-level tables
	runInTurn := func(ctx context.Context, url string, out io.Writer) error {
		turn.Lock()
		defer turn.Unlock()
		return run(ctx, url, out)
	}
	demotest.Check(t, runInTurn, "order 1001 item 1001 tea\norder 1002 item 1002 rice\n", strings.ReplaceAll(demotest.Items, "order_id", "order_items"))
}

// setUp makes the tables without foreign keys, so that a wrong edge is stored.
// counter is what follows the type of orders.id.
func setUp(t *testing.T, db *testdb.DB, counter string) *allocator.Allocator {
	db.MustExec(t, "CREATE TABLE orders (id BIGINT "+counter+" PRIMARY KEY, customer VARCHAR(40) UNIQUE)")
	db.MustExec(t, "CREATE TABLE items (id BIGINT PRIMARY KEY, product TEXT, order_items BIGINT)")
	return demotest.Allocator(t, db, "order", "item")
}

// createInBulk creates three orders with an item each, one with an ID of the caller's.
func createInBulk(ctx context.Context, c *model.Client, prefix string, id int64) {
	var builders []*model.OrderCreate
	for i := range 3 {
		name := fmt.Sprint(prefix, i)
		builders = append(builders, c.Order.Create().SetCustomer(name).AddItems(c.Item.Create().SetID(id+int64(i)).SetProduct(name).SaveX(ctx)))
	}
	builders[1].SetID(id)
	c.Order.CreateBulk(builders...).SaveX(ctx)
}

const rightEdges = "SELECT COUNT(*) FROM items i JOIN orders o ON o.id = i.order_items AND o.customer = i.product"

func TestBulkEdgesReachTheirOwnRows(t *testing.T) {
	check := func(counter string) func(*testing.T, *testdb.DB) {
		return func(t *testing.T, db *testdb.DB) {
			ctx, base := t.Context(), entDriver(db.DB)
			client := newClient(base, setUp(t, db, counter))
			createInBulk(ctx, client, "plain", 10)
			tx, err := client.Tx(ctx)
			expect.NoError(t, err)
			createInBulk(ctx, tx.Client(), "tx", 20)
			expect.NoError(t, tx.Commit())
			tx, err = client.BeginTx(ctx, &sql.TxOptions{})
			expect.NoError(t, err)
			createInBulk(ctx, tx.Client(), "options", 30)
			expect.NoError(t, tx.Commit())

			one := client.Order.Create().SetCustomer("one").AddItems(client.Item.Create().SetProduct("one").SaveX(ctx)).SaveX(ctx)
			client.Item.CreateBulk(client.Item.Create().SetProduct("one").SetOrder(one), client.Item.Create().SetProduct("one").SetOrder(one)).SaveX(ctx)
			if n := db.Int(t, rightEdges); n != 12 || one.ID != 1007 {
				t.Errorf("%d of 12 edges are right, and the last order is %d, want 1007", n, one.ID)
			}
			if n := client.Order.Update().Where(order.ID(20)).SetCustomer("renamed").SaveX(ctx); n != 1 {
				t.Errorf("updated %d orders with the caller's ID, want 1", n)
			}
		}
	}
	t.Run("no counter", func(t *testing.T) { demotest.Each(t, check("")) })
	t.Run("AUTO_INCREMENT", func(t *testing.T) { testdb.Each(t, check("AUTO_INCREMENT"), testdb.MySQL, testdb.MariaDB) })
}

func TestAHookAloneWouldWriteWrongEdgesOnMySQL(t *testing.T) {
	db := testdb.New(t, testdb.MySQL)
	a := setUp(t, db, "AUTO_INCREMENT")
	client := model.NewClient(model.Driver(entDriver(db.DB)))
	client.Order.Use(func(next ent.Mutator) ent.Mutator {
		return ent.MutateFunc(func(ctx context.Context, m ent.Mutation) (ent.Value, error) {
			id, err := a.Next(ctx, "order")
			expect.NoError(t, err)
			m.(*model.OrderMutation).SetID(id)
			return next.Mutate(ctx, m)
		})
	})
	createInBulk(t.Context(), client, "plain", 10)
	if n := db.Int(t, rightEdges); n == 3 {
		t.Error("ent now keeps given IDs in a bulk insert, so entid.Wrap may no longer be needed")
	}
}

func TestUpsertsThatWouldMisplaceIDsAreRefused(t *testing.T) {
	demotest.Each(t, func(t *testing.T, db *testdb.DB) {
		a, drv := setUp(t, db, ""), entid.Wrap(entDriver(db.DB))
		entid.Hook[ent.Mutator](drv, order.Table, a.Sequence("order"))
		db.MustExec(t, "INSERT INTO orders VALUES (1, 'a')")
		// This is what the code of ent's sql/upsert feature calls.
		upsert := func(options ...entsql.ConflictOption) (string, error) {
			spec := &sqlgraph.BatchCreateSpec{OnConflict: append(options, entsql.ConflictColumns("customer"))}
			for i, customer := range []string{"a", "b"} {
				node := sqlgraph.NewCreateSpec(order.Table, &sqlgraph.FieldSpec{Column: "id", Type: field.TypeInt64, Value: int64(10 + i)})
				node.SetField("customer", field.TypeString, customer)
				spec.Nodes = append(spec.Nodes, node)
			}
			err := sqlgraph.BatchCreate(t.Context(), drv, spec)
			return fmt.Sprint(spec.Nodes[0].ID.Value, spec.Nodes[1].ID.Value), err
		}
		for _, options := range [][]entsql.ConflictOption{{entsql.DoNothing()}, {entsql.ResolveWithIgnore(), entsql.UpdateWhere(entsql.False())}} {
			if _, err := upsert(options...); !errors.Is(err, allot.ErrUnsafe) || db.Int(t, "SELECT COUNT(*) FROM orders") != 1 {
				t.Errorf("got %v, want a refusal before the insert", err)
			}
		}
		ids, err := upsert(entsql.ResolveWithIgnore())
		if db.Kind == testdb.Postgres {
			expect.NoError(t, err)
			expect.Equal(t, "the IDs", ids, "1 11")
		} else {
			expect.Error(t, err, allot.ErrUnsafe)
		}
	})
}

func TestMistakesInTheSetUpAreReported(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	a, base := setUp(t, db, ""), entDriver(db.DB)

	unwrapped := model.NewClient(model.Driver(base))
	unwrapped.Order.Use(entid.Hook[ent.Mutator](entid.Wrap(base), order.Table, a.Sequence("order")))
	if err := unwrapped.Order.Create().SetCustomer("a").Exec(t.Context()); !errors.Is(err, allot.ErrUnsafe) {
		t.Errorf("without the wrapped driver: %v", err)
	}

	type (
		undeclared struct{ create }
		narrow     = withID[int8]
		text       = withID[string]
	)
	for _, c := range []struct {
		mutation ent.Mutation
		tag      string
		want     error
	}{
		{undeclared{}, "order", allot.ErrInvalid},
		{text{}, "order", allot.ErrInvalid},
		{narrow{}, "order", allot.ErrExhausted},
		{narrow{}, "typo", allot.ErrUnknownTag},
	} {
		hook := entid.Hook[ent.Mutator](entid.Wrap(base), order.Table, a.Sequence(c.tag))
		if _, err := hook(nil).Mutate(t.Context(), c.mutation); !errors.Is(err, c.want) {
			t.Errorf("%T: got %v, want %v", c.mutation, err, c.want)
		}
	}
}

// create and withID stand for the mutations of other schemas.
type create struct{ ent.Mutation }

func (create) Op() ent.Op { return ent.OpCreate }

type withID[T any] struct{ create }

func (withID[T]) ID() (id T, exists bool) { return id, false }
func (withID[T]) SetID(T)                 {}

func TestTheFirstInsertChecksTheTagAgainstTheColumn(t *testing.T) {
	demotest.Each(t, func(t *testing.T, db *testdb.DB) {
		ctx, a := t.Context(), setUp(t, db, "")
		db.MustExec(t, "DROP TABLE items")
		db.MustExec(t, "CREATE TABLE items (id INT PRIMARY KEY, product TEXT, order_items BIGINT)")
		db.MustExec(t, "INSERT INTO orders VALUES (1003, 'old')")

		// The transaction holds the pool's only connection, so the check must use it too.
		pool := db.Via(t, db.Addr)
		pool.SetMaxOpenConns(1)
		tx, err := newClient(entDriver(pool.DB), a).Tx(ctx)
		expect.NoError(t, err)
		defer func() { _ = tx.Rollback() }()
		tx.Item.Create().SetProduct("tea").ExecX(ctx)
		if tag, err := a.Tag(ctx, "item"); tag.Limit != math.MaxInt32 {
			t.Errorf("the tag of an INT column has a limit of %d (%v)", tag.Limit, err)
		}
		for range 5 {
			if err := tx.Order.Create().SetCustomer("new").Exec(ctx); !errors.Is(err, allot.ErrUnsafe) || !strings.Contains(err.Error(), "allot adopt begin") {
				t.Fatalf("a tag behind its table gives %v", err)
			}
		}
		expect.NoError(t, a.AdvanceTag(ctx, "order", 1003))
		if o := tx.Order.Create().SetCustomer("new").SaveX(ctx); o.ID != 1004 {
			t.Errorf("after an advance the ID is %d", o.ID)
		}
		expect.NoError(t, tx.Commit())
	})
}
