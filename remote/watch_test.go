package remote_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// holder returns a pool that holds the rest of a large segment of the tag "wide".
func holder(t *testing.T, a *allocator.Allocator, servers ...string) *dualbuffer.Pool {
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "wide", Step: 100_000}))
	pool := expect.Value(dualbuffer.New(source(servers...), dualbuffer.Config{Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = pool.Close() })
	if id := expect.Value(pool.Next(t.Context(), "wide")); id != 1 {
		t.Fatalf("the first ID is %d", id)
	}
	return pool
}

// passes waits until the pool's IDs are above past. It takes far too few to get
// there by using up its segment.
func passes(t *testing.T, pool *dualbuffer.Pool, past int64) {
	t.Helper()
	start := time.Now()
	for expect.Value(pool.Next(t.Context(), "wide")) <= past {
		if time.Since(start) > 40*time.Second {
			t.Fatalf("the pool still issues IDs up to %d", past)
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Logf("the pool was past %d after %v", past, time.Since(start))
}

func advance(t *testing.T, db *testdb.DB, past int64) {
	operator := expect.Value(allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{}))
	defer operator.Close()
	expect.NoError(t, operator.AdvanceTag(t.Context(), "wide", past))
}

func TestAPoolDropsWhatAnAdvanceOrARepairRulesOut(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		a, server := serve(t, db)
		pool := holder(t, a, server.URL)
		advance(t, db, 50_000)
		passes(t, pool, 50_000)

		db.MustExec(t, "UPDATE id_generator SET max_id = 60000 WHERE biz_tag = 'wide'")
		passes(t, pool, 100_000)
	})
}

func TestAServerThatNeverServedTheTagTellsOfAdvancesWhileTheOthersAreDeadOrHang(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.SQLite)
	a, first := serve(t, db)
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(hung.Close)
	_, spare := serve(t, db)
	pool := holder(t, a, first.URL, hung.URL, spare.URL)
	first.Close()
	// The spare server finds the first advance in the row, and hears of the second later.
	for _, past := range []int64{20_000, 40_000} {
		advance(t, db, past)
		passes(t, pool, past)
	}
}

func TestSegmentsRiseOnMovingToAServerThatHoldsLowerIDs(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	_, first := serve(t, db)
	stale, second := serve(t, db)
	expect.NoError(t, stale.Warm(t.Context(), "order"))
	src := source(first.URL, second.URL)
	before := expect.Value(src.Reserve(t.Context(), "order", 0))
	first.Close()
	if after := expect.Value(src.Reserve(t.Context(), "order", 0)); before.First == 1 || after.First <= before.Last {
		t.Errorf("got %+v and then %+v", before, after)
	}
}
