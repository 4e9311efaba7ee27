package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestItPrintsTheIDsThatItStoredWithAPoolOfOne(t *testing.T) {
	withPoolOfOne := func(ctx context.Context, url string, out io.Writer) error {
		separator := "?"
		if strings.Contains(url, "?") {
			separator = "&"
		}
		return run(ctx, url+separator+"pool_max_conns=1", out)
	}
	demotest.Check(t, withPoolOfOne, "order 1001 item 1001 tea\norder 1001 item 1002 rice\n", demotest.Items, testdb.Postgres)
}
