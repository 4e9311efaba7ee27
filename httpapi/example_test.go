package httpapi_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/migrations"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "allot")
	check(err)
	defer os.RemoveAll(dir)
	db, err := sql.Open("sqlite", filepath.Join(dir, "ids.db"))
	check(err)
	defer db.Close()
	check(migrations.Up(ctx, db))
	a, err := allocator.New(ctx, db, allocator.Config{})
	check(err)
	defer a.Close()
	check(a.CreateTag(ctx, allocator.Tag{Name: "order"}))

	api, err := httpapi.New(a, httpapi.Config{})
	check(err)
	defer api.Close()
	mux := http.NewServeMux()
	mux.Handle("/allot/", http.StripPrefix("/allot", api))

	server := httptest.NewServer(mux)
	defer server.Close()
	resp, err := http.Post(server.URL+"/allot/v1/ids/order?count=3", "", nil)
	check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(err)
	fmt.Print(string(body))
	// Output: {"ids":["1","2","3"]}
}
