package allocator_test

import (
	"context"
	"flag"
	"math"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var tagsInUse = flag.Int("tags-in-use", 600, "how many tags the test of the load on the database uses")

// A meteredConn counts the bytes that the database sends.
type meteredConn struct {
	net.Conn
	received *atomic.Int64
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

// openMetered returns an allocator on PostgreSQL, and a function that says how many bytes
// some work makes it receive. That takes the least of a few runs, which leaves out the
// heartbeat and the preparing of statements.
func openMetered(t *testing.T, db *testdb.DB) (*allocator.Allocator, func(work func()) int64) {
	var received atomic.Int64
	config := expect.Value(pgx.ParseConfig(db.DSN))
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		return meteredConn{conn, &received}, err
	}
	pool := stdlib.OpenDB(*config)
	t.Cleanup(func() { _ = pool.Close() })
	a := expect.Value(allocator.New(t.Context(), pool, allocator.Config{Timeout: time.Minute, Logger: quiet.Logger}))
	t.Cleanup(func() { _ = a.Close() })
	return a, func(work func()) int64 {
		least := int64(math.MaxInt64)
		for range 6 {
			before := received.Load()
			work()
			least = min(least, received.Load()-before)
		}
		return least
	}
}

func TestTheLoadOnTheDatabaseDoesNotGrowWithTheTags(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a, bytesOf := openMetered(t, db)
		ctx := t.Context()
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) SELECT 'é' || i, 0 FROM generate_series(1000, 1009) i")
		measure := func() map[string]int64 {
			var tags []string
			for tag, err := range a.AllTags(ctx, "é") {
				expect.NoError(t, err)
				tags = append(tags, tag.Name)
			}
			expect.NoError(t, a.Warm(ctx, tags...))
			return map[string]int64{
				"a round of an idle process": bytesOf(func() { expect.NoError(t, a.Store().Refresh(ctx)) }),
				"an unknown accented tag":    bytesOf(func() { expect.Error(t, nextErr(t, a, "café"), allot.ErrUnknownTag) }),
			}
		}
		few := measure()
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) SELECT 'é' || i, 0 FROM generate_series(1010, ?::int) i", 999+*tagsInUse)
		for work, many := range measure() {
			t.Logf("%s: %d bytes with 10 tags in use, and %d with %d", work, few[work], many, *tagsInUse)
			if many == 0 || many > few[work]*12/10 {
				t.Errorf("%s costs more with more tags in use", work)
			}
		}
	}, testdb.Postgres)
}

// What each database's query plan says if it seeks in an index, and if it sorts.
var (
	seeks = regexp.MustCompile(`Index Cond|SEARCH id_generator| (range|const) `)
	sorts = regexp.MustCompile(`Sort |TEMP B-TREE|filesort`)
)

func TestPagesAndUnknownTagsAreFoundThroughAnIndex(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		insertTags(t, db, 2000)
		d := open(t, db).Store().Dialect
		explain, analyze := "EXPLAIN ", "ANALYZE TABLE id_generator"
		switch db.Kind {
		case testdb.Postgres:
			analyze = "ANALYZE id_generator"
		case testdb.SQLite:
			explain, analyze = "EXPLAIN QUERY PLAN ", "ANALYZE"
		case testdb.MySQL:
			explain = "EXPLAIN FORMAT=TRADITIONAL "
		}
		db.MustExec(t, analyze)
		usesIndex := func(query string, args []any) {
			rows := expect.Value(db.Query(explain+query, args...))
			defer rows.Close()
			var plan strings.Builder
			for rows.Next() {
				cells := make([]any, len(expect.Value(rows.Columns())))
				for i := range cells {
					cells[i] = new([]byte)
				}
				expect.NoError(t, rows.Scan(cells...))
				for _, cell := range cells {
					plan.WriteString(string(*cell.(*[]byte)) + " ")
				}
			}
			expect.NoError(t, rows.Err())
			if !seeks.MatchString(plan.String()) || sorts.MatchString(plan.String()) {
				t.Errorf("%s\nis planned as %s", query, &plan)
			}
		}
		usesIndex(d.SimilarTags(2), []any{"café", "CAFÉ"})
		usesIndex(d.SelectTagPage(sqltext.TagRange{After: "tag-é-5"}, 5))
		usesIndex(d.SelectTagPage(sqltext.TagRange{Prefix: "tag-é-1"}, 5))
		usesIndex(d.SelectTagPage(sqltext.TagRange{Prefix: "tag-é-1", After: "tag-é-15"}, 5))
	})
}
