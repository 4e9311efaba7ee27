package allocator_test

import (
	"errors"

	"github.com/allot/allot"

	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var (
	mysqlFamily = []testdb.Kind{testdb.MySQL, testdb.MariaDB}
	servers     = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}
	quiet       = allocator.Config{Logger: slog.New(slog.DiscardHandler)}
)

// each runs f on migrated databases that have the tag "t", with a fixed step of 10.
func each(t *testing.T, f func(*testing.T, *testdb.DB), kinds ...testdb.Kind) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step, max_step) VALUES ('t', 0, 10, 10)")
		f(t, db)
	}, kinds...)
}

func open(t *testing.T, db *testdb.DB) *allocator.Allocator {
	t.Helper()
	return openWith(t, db, db.DSN, quiet)
}

func openWith(t *testing.T, db *testdb.DB, dsn string, cfg allocator.Config) *allocator.Allocator {
	t.Helper()
	var (
		a   *allocator.Allocator
		err error
	)
	// A test's short Timeout also applies to opening, which can be slow on a busy machine.
	expect.Eventually(t, "the database", func() bool {
		a, err = allocator.Open(t.Context(), db.Driver, dsn, cfg)
		return cfg.Timeout == 0 || !errors.Is(err, allot.ErrUnavailable)
	})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func next(t *testing.T, a *allocator.Allocator, tag string) int64 {
	t.Helper()
	id, err := a.Next(t.Context(), tag)
	expect.NoError(t, err)
	return id
}

func nextErr(t *testing.T, a *allocator.Allocator, tag string) error {
	_, err := a.Next(t.Context(), tag)
	return err
}

func maxID(t *testing.T, db *testdb.DB) int64 {
	return db.Int(t, "SELECT max_id FROM id_generator WHERE biz_tag = 't'")
}

// takeConcurrently has each allocator take n IDs of "t" at once, and fails on any error or duplicate.
func takeConcurrently(t *testing.T, n int, allocators ...*allocator.Allocator) {
	t.Helper()
	got := make([][]int64, len(allocators))
	var wg sync.WaitGroup
	for i, a := range allocators {
		wg.Go(func() {
			for range n {
				id, err := a.Next(t.Context(), "t")
				if err != nil {
					t.Error(err)
					return
				}
				got[i] = append(got[i], id)
			}
		})
	}
	wg.Wait()
	expect.Equal(t, "distinct IDs", len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(got...))))), n*len(allocators))
}

func many(n int, open func() *allocator.Allocator) []*allocator.Allocator {
	all := make([]*allocator.Allocator, n)
	for i := range all {
		all[i] = open()
	}
	return all
}
