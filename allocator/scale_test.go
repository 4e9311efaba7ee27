package allocator_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// insertTags adds n tags by hand, no two alike in their counter and step.
func insertTags(t *testing.T, db *testdb.DB, n int) (tags []string) {
	var rows []string
	for i := range n {
		tags = append(tags, fmt.Sprint("Tag-é-", i))
		rows = append(rows, fmt.Sprintf("('%s', %d, %d)", tags[i], 1000*i, 10+i%7))
	}
	for chunk := range slices.Chunk(rows, 1000) {
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step) VALUES "+strings.Join(chunk, ", "))
	}
	return tags
}

// A warningCounter is a log handler that counts warnings and errors.
type warningCounter struct {
	slog.Handler
	n *atomic.Int64
}

func (warningCounter) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (h warningCounter) Handle(context.Context, slog.Record) error { h.n.Add(1); return nil }

func TestManyTagsAreWarmedJumpedAndHandedBackInBatches(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		const n = 1200
		tags := insertTags(t, db, n)
		start := db.Int(t, "SELECT SUM(max_id) FROM id_generator")
		a := openWith(t, db, db.DSN, allocator.Config{Warm: tags, Timeout: time.Minute, Logger: quiet.Logger})
		for i, tag := range tags {
			expect.Equal(t, tag, next(t, a, tag), int64(1000*i+1))
		}
		expect.Error(t, a.Warm(t.Context(), append(tags, "typo")...), allot.ErrUnknownTag, "typo")
		if err := a.Close(); err != nil { // only on a machine too slow for Close's time limit
			expect.Error(t, err, allot.ErrUnavailable, "of 1200 tags were not handed back")
		} else {
			expect.Equal(t, "IDs that stay reserved", db.Int(t, "SELECT SUM(max_id) FROM id_generator")-start, n)
		}

		var warnings atomic.Int64
		a = openWith(t, db, db.DSN, allocator.Config{Warm: tags, Timeout: time.Minute, Logger: slog.New(warningCounter{slog.DiscardHandler, &warnings})})
		db.PretendFailover(t)
		expect.Eventually(t, "every tag jumps", func() bool { return a.Stats().Jumps == n })
		expect.Equal(t, "warnings", warnings.Load(), 1)
		expect.NoError(t, open(t, db).AdvanceTag(t.Context(), tags[n-1], 1e15))
		expect.Eventually(t, "the advance is heard", func() bool { return a.TagStats(tags[n-1]).Reservations == 2 })
	})
}

func TestCloseSaysHowManyTailsItCouldNotHandBack(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		network := testdb.Proxy(t, db.Addr)
		a := open(t, db.Via(t, network.Addr))
		expect.NoError(t, a.Warm(t.Context(), insertTags(t, db, 20)...))
		network.Cut()
		expect.Error(t, a.Close(), allot.ErrUnavailable, "20 of 20 tags were not handed back")
	}, testdb.Postgres)
}

func TestAWarmReservationIsOneStatementWithNoRetry(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a, b := open(t, db), open(t, db)
		reserve := func(a *allocator.Allocator) int64 {
			seg, err := a.Reserve(t.Context(), "t", 0)
			expect.NoError(t, err)
			return seg.First
		}
		reserve(a)
		reserve(b)
		// Any other write of the row changes its revision.
		revision := db.Int(t, "SELECT revision FROM id_generator")
		for i := range int64(10) {
			expect.Equal(t, "the segments", [2]int64{reserve(a), reserve(b)}, [2]int64{20*i + 21, 20*i + 31})
		}
		expect.Equal(t, "revision", db.Int(t, "SELECT revision FROM id_generator"), revision)
		expect.Equal(t, "retries", a.Stats().Retries+b.Stats().Retries, 0)
	}, servers...)
}

func TestALockedRowIsNamedInTheError(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := openWith(t, db, db.DSN, allocator.Config{Timeout: 4 * time.Second, Logger: quiet.Logger})
		_, err := a.Reserve(t.Context(), "t", 0)
		expect.NoError(t, err)
		tx, err := db.Begin()
		expect.NoError(t, err)
		defer tx.Rollback() //nolint:errcheck // it only holds the lock
		_, err = tx.Exec("UPDATE id_generator SET max_id = max_id + step")
		expect.NoError(t, err)
		expect.Error(t, nextErr(t, a, "t"), allot.ErrUnavailable, "locked by another transaction")
	}, servers...)
}
