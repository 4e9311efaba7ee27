package uuids_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/uuids"
)

func TestMain(m *testing.M) { testdb.Main(m) }

type column interface {
	uuids.UUID | uuids.Binary
	fmt.Stringer
}

// awkwardUUIDs returns rising UUIDs that hold every byte value, among them those that
// quoting, padding or a character set could damage.
func awkwardUUIDs[T column]() []T {
	ids := make([]T, 0, 32)
	for i := range 16 {
		var id [16]byte
		for j := range id {
			id[j] = byte(16*i + j)
		}
		ids = append(ids, T([16]byte{byte(16 * i), 0, '\'', 0xbf, '\\', '?', 15: ' '}), T(id))
	}
	return ids
}

// eachMode runs f with prepared statements, and with values sent inside the SQL.
func eachMode(t *testing.T, f func(t *testing.T, db *testdb.DB, pool *sql.DB), kinds ...testdb.Kind) {
	for _, mode := range []string{"prepared", "inline"} {
		t.Run(mode, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				dsn := db.DSN
				if mode == "inline" && db.Kind != testdb.SQLite {
					dsn = db.With(map[string]string{"mysql": "interpolateParams=true", "pgx": "default_query_exec_mode=simple_protocol"}[db.Driver])
				}
				pool, err := sql.Open(db.Driver, dsn)
				expect.NoError(t, err)
				defer pool.Close()
				f(t, db, pool)
			}, kinds...)
		})
	}
}

func TestAColumnKeepsEveryByteInOrder(t *testing.T) {
	eachMode(t, func(t *testing.T, db *testdb.DB, pool *sql.DB) {
		x := sqlx.NewDb(pool, db.Driver)
		if db.Driver == "mysql" {
			roundTrip[uuids.Binary](t, x, "BINARY(16)", "LOWER(HEX(id))")
		} else {
			roundTrip[uuids.UUID](t, x, "uuid", "REPLACE(CAST(id AS TEXT), '-', '')")
		}
	})
}

func roundTrip[T column](t *testing.T, db *sqlx.DB, columnType, asHex string) {
	db.MustExec(fmt.Sprintf("CREATE TABLE t (id %s PRIMARY KEY, parent %[1]s)", columnType))
	ids := awkwardUUIDs[T]()
	for _, id := range ids {
		db.MustExec(db.Rebind("INSERT INTO t VALUES (?, ?)"), id, (*T)(nil))
	}
	var null T
	if err := db.Get(&null, "SELECT parent FROM t"); !errors.Is(err, allot.ErrInvalid) {
		t.Errorf("NULL reads as %s, %v", null, err)
	}
	for _, id := range ids {
		db.MustExec(db.Rebind("UPDATE t SET parent = ? WHERE id = ?"), id, id)
	}
	var rows []struct {
		ID     T
		Parent *T
		Hex    string
	}
	expect.NoError(t, db.Select(&rows, "SELECT id, parent, "+asHex+" AS hex FROM t ORDER BY id"))
	if len(rows) != len(ids) {
		t.Fatalf("%d rows, want %d", len(rows), len(ids))
	}
	for i, r := range rows {
		if r.ID != ids[i] || r.Parent == nil || *r.Parent != ids[i] || r.Hex != strings.ReplaceAll(ids[i].String(), "-", "") {
			t.Errorf("row %d is %+v, want %s", i, r, ids[i])
		}
	}
}

func TestTheWrongTypeForAColumnIsAnErrorNotDamage(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		var err error
		if db.Kind == testdb.Postgres {
			db.MustExec(t, "CREATE TABLE t (id uuid)")
			_, err = db.ExecContext(t.Context(), "INSERT INTO t VALUES ($1)", uuids.Binary(uuids.NewV7()))
		} else {
			db.MustExec(t, "CREATE TABLE t (id BINARY(16))")
			_, err = db.ExecContext(t.Context(), "INSERT INTO t VALUES (?)", uuids.NewV7())
		}
		if err == nil {
			t.Error("the row was stored")
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

type order[T column] struct {
	ID     T
	Parent *T
	Note   string
}

func (order[T]) TableName() string { return "orders" }

func TestAsAGORMPrimaryKeyItTouchesOnlyItsOwnRow(t *testing.T) {
	eachMode(t, func(t *testing.T, db *testdb.DB, pool *sql.DB) {
		if db.Kind == testdb.Postgres {
			useGORM[uuids.UUID](t, postgres.New(postgres.Config{Conn: pool}))
		} else {
			useGORM[uuids.Binary](t, mysql.New(mysql.Config{Conn: pool}))
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func useGORM[T column](t *testing.T, dialector gorm.Dialector) {
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
	expect.NoError(t, err)
	expect.NoError(t, db.AutoMigrate(&order[T]{}))
	ids := awkwardUUIDs[T]()
	var orders []order[T]
	for _, id := range ids {
		orders = append(orders, order[T]{ID: id})
	}
	expect.NoError(t, db.Create(&orders).Error)
	expect.NoError(t, db.Save(&order[T]{ID: ids[20], Parent: &ids[21], Note: "saved"}).Error)

	var got order[T]
	expect.NoError(t, db.First(&got, ids[20]).Error)
	if got.ID != ids[20] || got.Parent == nil || *got.Parent != ids[21] || got.Note != "saved" {
		t.Errorf("First(%s) = %+v", ids[20], got)
	}
	expect.NoError(t, db.Find(&orders, ids[:3]).Error)
	if len(orders) != 3 || orders[0].Parent != nil {
		t.Errorf("Find of 3 keys = %+v", orders)
	}
	if deleted := db.Delete(&order[T]{}, ids[20]); deleted.Error != nil || deleted.RowsAffected != 1 {
		t.Errorf("Delete of one key: %d rows, %v", deleted.RowsAffected, deleted.Error)
	}
}
