package opaque_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/libtnb/sqlite"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/gormid"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/opaque"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var (
	ring     = expect.Value(opaque.ParseRing("2B7E151628AED2A6ABF7158809CF4F3C"))
	orderIDs = expect.Value(opaque.NewPrefixed(ring, "order", "ord"))
	userIDs  = expect.Value(opaque.NewPrefixed(ring, "user", "usr"))
)

type (
	orderKind struct{}
	userKind  struct{}
	unsetKind struct{}

	OrderID = opaque.ID[orderKind]
	UserID  = opaque.ID[userKind]
)

func (orderKind) Codec() *opaque.Prefixed { return orderIDs }
func (userKind) Codec() *opaque.Prefixed  { return userIDs }
func (unsetKind) Codec() *opaque.Prefixed { return nil }

type User struct {
	ID     UserID // numbered by the database
	Name   string
	Orders []Order
}

type Order struct {
	ID       OrderID `allot:"order"`
	UserID   UserID
	Replaces *OrderID
}

func ExampleID() {
	body, _ := json.Marshal(Order{ID: 1, UserID: 1})
	fmt.Println(string(body))

	id, err := opaque.Parse[orderKind]("ord_01rge6y5vt98teetpb7y")
	fmt.Println(int64(id), err)
	_, err = opaque.Parse[userKind]("ord_01rge6y5vt98teetpb7y")
	fmt.Println(err)
	// Output:
	// {"ID":"ord_01rge6y5vt98teetpb7y","UserID":"usr_0233yqpwbsjxyfdca0s5","Replaces":null}
	// 1 <nil>
	// invalid input: public ID "ord_01rge6y5vt98teetpb7y" does not start with usr_
}

func TestJSONHoldsOnlyThePublicText(t *testing.T) {
	want := map[OrderID]Order{5: {ID: 5, Replaces: new(OrderID(4))}}
	body := expect.Value(json.Marshal(want))
	if text := fmt.Sprintf(`{"%s":{"ID":"%[1]v","UserID":null,"Replaces":"%s"}}`, OrderID(5), OrderID(4)); string(body) != text {
		t.Errorf("got %s, want %s", body, text)
	}
	var got map[OrderID]Order
	if err := json.Unmarshal(body, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{`{"5":{}}`, `{"%s":{"ID":5}}`, `{"%s":{"ID":"5"}}`, `{"%s":{"ID":""}}`, `{"%s":{"UserID":"%s"}}`} {
		if bad = strings.ReplaceAll(bad, "%s", OrderID(5).String()); json.Unmarshal([]byte(bad), &got) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestAnIDWithNoTextIsAnErrorAndNeverItsInteger(t *testing.T) {
	for _, id := range []fmt.Stringer{OrderID(-77), opaque.ID[unsetKind](77)} {
		if _, err := json.Marshal(id); !errors.Is(err, allot.ErrInvalid) || id.String() != "<invalid ID>" {
			t.Errorf("%v gave %v", id, err)
		}
	}
	if _, err := opaque.Parse[unsetKind](OrderID(1).String()); !errors.Is(err, allot.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestSQLAndGORMHoldThePlainInteger(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		ctx, ids := t.Context(), testdb.New(t, testdb.SQLite)
		expect.NoError(t, migrations.Up(ctx, ids.DB))
		a := expect.Value(allocator.Open(ctx, ids.Driver, ids.DSN, allocator.Config{}))
		defer a.Close()
		expect.NoError(t, a.CreateTag(ctx, allocator.Tag{Name: "order", Start: 1 << 40}))
		gdb := expect.Value(gorm.Open(map[string]gorm.Dialector{
			"mysql":  mysql.New(mysql.Config{Conn: db.DB}),
			"pgx":    postgres.New(postgres.Config{Conn: db.DB}),
			"sqlite": &sqlite.Dialector{Conn: db.DB},
		}[db.Driver], &gorm.Config{Logger: logger.Discard}))
		expect.NoError(t, gdb.Use(gormid.New(a)))
		expect.NoError(t, gdb.AutoMigrate(&User{}, &Order{}))

		want := User{Name: "north", Orders: []Order{{}, {Replaces: new(OrderID(9))}}}
		expect.NoError(t, gdb.Create(&want).Error)
		var got User
		expect.NoError(t, gdb.Preload("Orders", func(q *gorm.DB) *gorm.DB { return q.Order("id") }).First(&got, want.ID).Error)
		if !reflect.DeepEqual(got, want) || got.ID != 1 || got.Orders[0].ID != 1<<40 {
			t.Errorf("stored %#v and read %#v", want, got)
		}
		if n := db.Int(t, "SELECT replaces + user_id FROM orders WHERE id = ?", got.Orders[1].ID); n != 10 {
			t.Errorf("the columns add up to %d", n)
		}
		var id OrderID
		expect.NoError(t, db.QueryRow("SELECT MIN(id) FROM orders").Scan(&id))
		if id != 1<<40 {
			t.Errorf("scanned %d", id)
		}
	})
}

func TestPgxHoldsThePlainInteger(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	conn := expect.Value(pgx.Connect(t.Context(), db.DSN))
	defer conn.Close(t.Context())
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		var id OrderID
		if err := conn.QueryRow(t.Context(), "SELECT $1::bigint + 1", mode, OrderID(41)).Scan(&id); err != nil || id != 42 {
			t.Errorf("%v: got %d, %v", mode, id, err)
		}
	}
	var ids []OrderID
	if err := conn.QueryRow(t.Context(), "SELECT $1::bigint[]", []OrderID{3, 4}).Scan(&ids); err != nil || !reflect.DeepEqual(ids, []OrderID{3, 4}) {
		t.Errorf("got %d, %v", ids, err)
	}
}
