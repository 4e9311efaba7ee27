// Command empty is the baseline for the CLI and the server. With no argument it
// exits. With an address it answers every request there with an empty reply,
// but for /fixed, which has the headers and the body of a reply with an ID.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) > 1 {
		log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(serve)))
	}
}

var text, noStore, id = []string{"text/plain"}, []string{"no-store"}, []byte("1234567")

func serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/fixed" {
		w.Header()["Content-Type"], w.Header()["Cache-Control"] = text, noStore
		_, _ = w.Write(id)
	}
}
