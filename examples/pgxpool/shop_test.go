package main

import (
	"errors"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
)

func TestAnOrderFailsBeforeItsTransactionWhenIDsAreUnavailable(t *testing.T) {
	items := allottest.NewGenerator(1)
	items.Fail(allot.ErrUnavailable)
	shop := Shop{orders: allottest.NewGenerator(1001), items: items}
	if _, err := shop.Place(t.Context(), "north", "tea"); !errors.Is(err, allot.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
}
