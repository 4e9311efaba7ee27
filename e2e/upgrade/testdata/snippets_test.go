// This file gives the Go snippets of the first release's manual what they assume
// around them. Each comment "insert PAGE N" is replaced by that page's Nth Go block.
package manual

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/opaque"
	"github.com/allot/allot/remote"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
	"github.com/allot/allot/uuids"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// setUp returns an allocator on a new database that has the tag "order".
func setUp(t *testing.T) (ctx context.Context, a *allocator.Allocator, dsn string) {
	ctx, db := t.Context(), testdb.New(t, testdb.MariaDB)
	expect.NoError(t, migrations.Up(ctx, db.DB))
	a = expect.Value(allocator.Open(ctx, db.Driver, db.DSN, allocator.Config{}))
	t.Cleanup(func() { _ = a.Close() })
	expect.NoError(t, a.CreateTag(ctx, allocator.Tag{Name: "order"}))
	return ctx, a, db.DSN
}

func TestSegments(t *testing.T) {
	ctx, _, dsn := setUp(t)
	ids := make([]int64, 2)
	// insert docs/choosing.md 1
	expect.NoError(t, err)
	expect.Equal(t, "the IDs", [3]int64{id, ids[0], ids[1]}, [3]int64{1, 2, 3})
}

func TestPublicIDs(t *testing.T) {
	t.Setenv("ALLOT_KEY", "2B7E151628AED2A6ABF7158809CF4F3C")
	// insert docs/public-ids.md 1
	expect.NoError(t, err)
	expect.Equal(t, "the number", public, 222916327843)
	expect.Equal(t, "the text", text, "6FKDJED3")
	expect.Equal(t, "the decoded ID", id, 1)
}

func TestUUIDs(t *testing.T) {
	db := testdb.New(t, testdb.MariaDB)
	db.MustExec(t, "CREATE TABLE orders (id BINARY(16) PRIMARY KEY, parent BINARY(16))")
	gdb := expect.Value(gorm.Open(mysql.New(mysql.Config{Conn: db.DB})))
	// insert docs/public-ids.md 2
	expect.NoError(t, err)
	expect.Equal(t, "the stored UUID's version", db.Text(t, "SELECT SUBSTRING(HEX(id), 13, 1) FROM orders"), "7")
}

func TestSerials(t *testing.T) {
	ctx, a, _ := setUp(t)
	// insert docs/serials.md 1
	expect.NoError(t, err)
	expect.Equal(t, "the form of "+number, regexp.MustCompile(`^ORD-\d{8}-000001$`).MatchString(number), true)
}

func TestSnowflake(t *testing.T) {
	ctx, a, _ := setUp(t)
	// insert docs/snowflake.md 1
	expect.NoError(t, err)
	expect.Equal(t, "the ID is positive", id > 0, true)
}

func TestTheHandlerAndItsClient(t *testing.T) {
	ctx, a, _ := setUp(t)
	const token = "0123456789abcdef0123"
	tokens := expect.Value(httpapi.ParseTokens(token + " draw,lease"))
	mux := http.NewServeMux()
	// insert docs/server.md 2
	expect.NoError(t, err)
	server := httptest.NewServer(mux)
	defer server.Close()
	firstServer, secondServer := server.URL+"/allot", server.URL+"/allot"
	// insert docs/server.md 1
	expect.NoError(t, err)
	defer pool.Close()
	expect.Equal(t, "the ID", id, 1)
}
