package dualbuffer_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
)

// A funcHandler is a log handler that runs a function.
type funcHandler struct {
	slog.Handler
	run func()
}

func (funcHandler) Enabled(context.Context, slog.Level) bool    { return true }
func (h funcHandler) Handle(context.Context, slog.Record) error { h.run(); return nil }

func TestNoLockIsHeldWhileTheLoggerRuns(t *testing.T) {
	src := allottest.NewSource(allottest.Tag{Name: "t", Step: 1000, MaxStep: 1000})
	logging, release := make(chan struct{}), make(chan struct{})
	pool := newPool(t, src, dualbuffer.Config{Logger: slog.New(funcHandler{slog.DiscardHandler, func() { close(logging); <-release }})})
	defer close(release)
	takeIDs(t, pool, 1)
	src.Fail(allot.ErrUnavailable)
	takeIDs(t, pool, 899)
	<-logging
	expect.Equal(t, "the last ID in memory", takeIDs(t, pool, 100), 1000)
}

// A lowBudgetSource gives segments only to callers who wait, as a low budget does.
type lowBudgetSource struct {
	*allottest.Source
	pool *dualbuffer.Pool
}

func (s *lowBudgetSource) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	if s.pool.TagStats(tag).Needed == 0 {
		return allot.Segment{}, fmt.Errorf("%w: %w", allot.ErrUnavailable, allot.ErrOverBudget)
	}
	return s.Source.Reserve(ctx, tag, want)
}

func TestAPreloadThatIsPutOffIsNoFailureAndDelaysNoCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := &lowBudgetSource{Source: allottest.NewSource(allottest.Tag{Name: "t", Step: 10, MaxStep: 10})}
		src.pool = newPool(t, src, dualbuffer.Config{})
		takeIDs(t, src.pool, 10)
		time.Sleep(time.Minute)
		start := time.Now()
		expect.Equal(t, "the next ID", takeIDs(t, src.pool, 1), 11)
		expect.Equal(t, "its wait", time.Since(start), 0)
		expect.Equal(t, "failures", src.pool.TagStats("t").Failures, 0)
	})
}
