package allottest_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
)

func TestConcurrentCallersOfTheFakeGetEachIDOnce(t *testing.T) {
	var g allottest.Generator
	ids := make([]int64, 1000)
	var wg sync.WaitGroup
	for part := range slices.Chunk(ids, 10) {
		wg.Go(func() {
			if err := g.Fill(t.Context(), part); err != nil || !slices.IsSorted(part) {
				t.Errorf("got %v, %v", part, err)
			}
		})
	}
	wg.Wait()
	slices.Sort(ids)
	if ids[0] != 1 || ids[999] != 1000 || len(slices.Compact(ids)) != 1000 {
		t.Fatalf("got %v", ids)
	}
}

func TestTheFakeStopsAtTheLastIDAndForACancelledCaller(t *testing.T) {
	g := allottest.NewGenerator(math.MaxInt64)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := g.Next(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if err := g.Fill(t.Context(), make([]int64, 2)); !errors.Is(err, allot.ErrExhausted) {
		t.Errorf("got %v", err)
	}
	if id, err := g.Next(t.Context()); id != math.MaxInt64 || err != nil {
		t.Errorf("got %d, %v", id, err)
	}
}

func ExampleNewGenerator() {
	ctx := context.Background()
	orders := allottest.NewGenerator(1001)
	fmt.Println(orders.Next(ctx))

	orders.Fail(allot.ErrUnavailable)
	fmt.Println(orders.Next(ctx))

	orders.Fail(nil)
	fmt.Println(orders.Next(ctx))
	// Output:
	// 1001 <nil>
	// 0 store unavailable
	// 1002 <nil>
}
