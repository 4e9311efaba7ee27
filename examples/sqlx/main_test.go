package main

import (
	"testing"

	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestItPrintsTheIDsThatItStored(t *testing.T) {
	demotest.Check(t, run, "order 1001 item 1001 tea\norder 1001 item 1002 rice\n", demotest.Items)
}
