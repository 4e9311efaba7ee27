package dualbuffer_test

import (
	"context"
	"fmt"

	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
)

func Example() {
	source := allottest.NewSource(allottest.Tag{Name: "order", Step: 1000})
	pool, err := dualbuffer.New(source, dualbuffer.Config{})
	if err != nil {
		panic(err)
	}
	defer pool.Close()

	ids := make([]int64, 3)
	if err := pool.Sequence("order").Fill(context.Background(), ids); err != nil {
		panic(err)
	}
	fmt.Println(ids, pool.TagStats("order").Current)
	// Output: [1 2 3] 997
}
