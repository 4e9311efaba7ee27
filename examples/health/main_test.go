package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/allot/allot/examples/internal/demotest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestItFailsWhileIDsCannotBeReserved(t *testing.T) {
	a := demotest.Allocator(t, testdb.New(t, testdb.SQLite))
	status := func() int {
		w := httptest.NewRecorder()
		health(a)(w, httptest.NewRequest(http.MethodGet, "/healthz", nil))
		return w.Code
	}
	before := status()
	expect.NoError(t, a.Seal(t.Context()))
	if after := status(); before != http.StatusOK || after != http.StatusServiceUnavailable {
		t.Fatalf("got %d, and then %d", before, after)
	}
}
