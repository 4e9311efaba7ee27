package allottest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
)

func TestTheMemorySourcePassesTheSuite(t *testing.T) {
	src := allottest.NewSource()
	allottest.TestSource(t, src, func(tag allottest.Tag) error { src.Add(tag); return nil })
}

// Test how your code behaves when IDs run out, with no database.
func Example() {
	ctx := context.Background()
	pool, err := dualbuffer.New(allottest.NewSource(allottest.Tag{Name: "order", Limit: 2}), dualbuffer.Config{})
	if err != nil {
		panic(err)
	}
	defer pool.Close()

	var orders allot.Generator = pool.Sequence("order")
	for range 3 {
		id, err := orders.Next(ctx)
		fmt.Println(id, errors.Is(err, allot.ErrExhausted))
	}
	// Output:
	// 1 false
	// 2 false
	// 0 true
}
