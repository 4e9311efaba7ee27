package remote_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/remote"
)

func Example() {
	// This stands in for `allot serve`, for one segment.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"tag":"order","first":"1","last":"1000","step":1000,"max_step":1000}`)
	}))
	defer server.Close()

	source, err := remote.New([]string{server.URL}, remote.Config{})
	if err != nil {
		log.Fatal(err)
	}
	pool, err := dualbuffer.New(source, dualbuffer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	orders := pool.Sequence("order")
	for range 2 {
		fmt.Println(orders.Next(context.Background()))
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
}
