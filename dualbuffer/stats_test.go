package dualbuffer_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
)

// A downSource fails every reservation.
type downSource struct{}

func (downSource) Reserve(context.Context, string, int64) (allot.Segment, error) {
	return allot.Segment{}, allot.ErrUnavailable
}

func TestTheLatestHundredFailedFirstLoadsAreReported(t *testing.T) {
	pool := newPool(t, downSource{}, dualbuffer.Config{})
	for i := range 101 {
		tag := fmt.Sprint("t", i)
		_, err := pool.Next(t.Context(), tag)
		expect.Error(t, err, allot.ErrUnavailable)
		expect.Eventually(t, "the failure", func() bool { return errors.Is(pool.TagStats(tag).Err, allot.ErrUnavailable) })
	}
	expect.Eventually(t, "the oldest to be dropped", func() bool { return pool.TagStats("t0").Err == nil && len(pool.Stats()) == 100 })
}
