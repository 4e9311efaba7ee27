package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/snowflake"
	"github.com/allot/allot/uuids"
)

// BenchmarkKeys loads a million rows under each kind of key, on a server whose
// buffer pool is smaller than the table, as a large table's is.
func BenchmarkKeys(b *testing.B) {
	const rows, batch = 1_000_000, 1000
	db := testdb.Start(b, testdb.MySQL, "--innodb-buffer-pool-size=64M", "--innodb-redo-log-capacity=512M", "--skip-log-bin").NewDB(b)
	expect.NoError(b, migrations.Up(b.Context(), db.DB))
	a := open(b, db, "order")
	flake, err := snowflake.Lease(b.Context(), a, snowflake.Config{})
	expect.NoError(b, err)
	defer flake.Close()

	integer := func(g scheme) func() string {
		return func() string {
			id, err := g.Next(b.Context())
			expect.NoError(b, err)
			return fmt.Sprint(id)
		}
	}
	binary := func(next func() uuids.UUID) func() string {
		return func() string { return fmt.Sprintf("x'%x'", [16]byte(next())) }
	}
	for _, key := range []struct {
		name, column string
		next         func() string
	}{
		{"segment", "BIGINT", integer(scheme{Generator: a.Sequence("order")})},
		{"Snowflake", "BIGINT", integer(scheme{Generator: flake})},
		{"UUIDv7", "BINARY(16)", binary(uuids.NewV7)},
		{"UUIDv4", "BINARY(16)", binary(uuids.NewV4)},
	} {
		db.MustExec(b, "CREATE TABLE orders (id "+key.column+" PRIMARY KEY, customer INT NOT NULL, note VARCHAR(100) NOT NULL, KEY by_customer (customer))")
		var took time.Duration
		values := make([]string, batch)
		for done := 0; done < rows; done += batch {
			for i := range values {
				values[i] = fmt.Sprintf("(%s, %d, REPEAT('x', 80))", key.next(), (done+i)%100)
			}
			start := time.Now()
			db.MustExec(b, "INSERT INTO orders VALUES "+strings.Join(values, ","))
			took += time.Since(start)
		}
		db.MustExec(b, "ANALYZE TABLE orders")
		size := func(index string) string {
			pages := db.Int(b, "SELECT stat_value FROM mysql.innodb_index_stats WHERE database_name = DATABASE() AND table_name = 'orders' AND index_name = ? AND stat_name = 'size'", index)
			return fmt.Sprintf("%d MB", pages*16>>10)
		}
		keys.add(key.name, duration(float64(took)), size("PRIMARY"), size("by_customer"))
		db.MustExec(b, "DROP TABLE orders")
	}
}
