package main

import (
	"strings"
	"testing"

	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestEachOrderIsOnTheShardThatItsIDPicks(t *testing.T) {
	demotest.Each(t, func(t *testing.T, even *testdb.DB) {
		odd := testdb.New(t, even.Kind)
		var out strings.Builder
		expect.NoError(t, run(t.Context(), &out, even.URL, odd.URL))
		for got, want := range map[string]string{
			out.String():                             "order 1001 north\norder 1002 south\norder 1003 east\norder 1004 west\n",
			demotest.Lines(t, even, demotest.Orders): "order 1002 south\norder 1004 west\n",
			demotest.Lines(t, odd, demotest.Orders):  "order 1001 north\norder 1003 east\n",
		} {
			if got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		}
	})
}
