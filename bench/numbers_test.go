package bench

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/opaque"
)

// BenchmarkGapless times whole transactions, each of which numbers and stores one
// invoice of a random tenant.
func BenchmarkGapless(b *testing.B) {
	for _, kind := range []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres, testdb.SQLite} {
		for _, scopes := range []int{10, 1_000_000} {
			b.Run(fmt.Sprint(kind, "/", scopes), func(b *testing.B) { compareGapless(b, kind, scopes) })
		}
	}
}

func compareGapless(b *testing.B, kind testdb.Kind, scopes int) {
	ctx, db, writers := b.Context(), migrated(b, kind), []int{1, 8}
	db.SetMaxIdleConns(64)
	if kind == testdb.SQLite {
		writers = writers[:1]
		db.SetMaxOpenConns(1)
		db.MustExec(b, "PRAGMA journal_mode = WAL")
	}
	db.MustExec(b, "CREATE TABLE invoices (tenant VARCHAR(64) NOT NULL, number VARCHAR(64) NOT NULL)")
	addScopes(b, db, scopes)
	invoices, err := gapless.New(ctx, db.DB, gapless.Config{Name: "invoice", Format: "INV/{yyyy}/{n:7}"})
	expect.NoError(b, err)

	insert := sqlx.Rebind(sqlx.BindType(db.Driver), "INSERT INTO invoices VALUES (?, ?)")
	selling := func(number func(tx *sql.Tx, tenant string) (string, error)) work {
		return repeat(b, func() error {
			tenant := strconv.Itoa(rand.IntN(scopes))
			tx, err := db.BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			defer func() { _ = tx.Rollback() }()
			text, err := number(tx, tenant)
			if err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, insert, tenant, text); err != nil {
				return err
			}
			return tx.Commit()
		})
	}
	subject := selling(func(tx *sql.Tx, tenant string) (string, error) {
		number, err := invoices.Next(ctx, tx, tenant)
		return number.Text, err
	})
	// The baseline works on the same rows, so both meet the same index and cache.
	const upsert = "INSERT INTO allot_gapless_counters (name, scope, period_key, last_number) VALUES "
	byHand := selling(func(tx *sql.Tx, tenant string) (_ string, err error) {
		var n int64
		year := strconv.Itoa(time.Now().UTC().Year())
		if db.Driver == "mysql" {
			var result sql.Result
			if result, err = tx.ExecContext(ctx, upsert+"('invoice', ?, ?, LAST_INSERT_ID(1)) ON DUPLICATE KEY UPDATE last_number = LAST_INSERT_ID(last_number + 1)", tenant, year); err == nil {
				n, err = result.LastInsertId()
			}
		} else {
			err = tx.QueryRowContext(ctx, upsert+"('invoice', $1, $2, 1) ON CONFLICT (name, scope, period_key) "+
				"DO UPDATE SET last_number = allot_gapless_counters.last_number + 1 RETURNING last_number", tenant, year).Scan(&n)
		}
		return fmt.Sprintf("INV/%s/%07d", year, n), err
	})
	subject(4000) // on MySQL and MariaDB, a process first learns which counters exist
	for _, n := range writers {
		ours, base := effort{41, 100 * time.Millisecond, 4 * n}.compare(subject.among(n), byHand.among(n))
		gaplessTable.speedRatio(fmt.Sprintf("Gapless on %s, %s, %s", siteNames[kind], plural(scopes, "scope"), plural(n, "writer")), ours, "a hand-written upsert", base, 0.95)
	}
}

// addScopes adds this year's counters of the scopes "0" to n − 1.
func addScopes(b *testing.B, db *testdb.DB, n int) {
	for from := 0; from < n; from += 10_000 {
		var rows []string
		for scope := from; scope < min(from+10_000, n); scope++ {
			rows = append(rows, fmt.Sprintf("('invoice', '%d', '%d', 1)", scope, time.Now().UTC().Year()))
		}
		db.MustExec(b, "INSERT INTO allot_gapless_counters (name, scope, period_key, last_number) VALUES "+strings.Join(rows, ", "))
	}
}

var orderIDs *opaque.Prefixed

type orderKind struct{}

func (orderKind) Codec() *opaque.Prefixed { return orderIDs }

func BenchmarkTypedID(b *testing.B) {
	ring, err := opaque.ParseRing(strings.Repeat("2b", 32))
	expect.NoError(b, err)
	orderIDs, err = opaque.NewPrefixed(ring, "order", "ord")
	expect.NoError(b, err)
	key, _ := ring.Key(0)
	bare, err := opaque.New(key, "order", opaque.Config{})
	expect.NoError(b, err)

	var (
		id   opaque.ID[orderKind]
		text string
	)
	ours, base := careful.compare(
		repeat(b, func() error { id++; text = id.String(); return nil }),
		repeat(b, func() error { id++; _, err := bare.Encode(int64(id)); return err }))
	otherSchemes.add("A typed ID's text, AES-256", duration(ours), "FF1 alone: "+duration(base), fmt.Sprintf("%.2f× the time", ours/base), "≤ 500 ns", met(ours <= 500))
	_, err = opaque.Parse[orderKind](text)
	expect.NoError(b, err)
}
