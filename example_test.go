package allot_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
)

// Code that takes a Generator works with every scheme.
func ExampleGenerator() {
	place := func(ctx context.Context, ids allot.Generator) {
		switch id, err := ids.Next(ctx); {
		case errors.Is(err, allot.ErrUnknownTag):
			fmt.Println("create the tag first")
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println("order", id)
		}
	}

	pool, err := dualbuffer.New(allottest.NewSource(allottest.Tag{Name: "order"}), dualbuffer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	place(context.Background(), pool.Sequence("order"))
	place(context.Background(), pool.Sequence("odrer"))
	// Output:
	// order 1
	// create the tag first
}
