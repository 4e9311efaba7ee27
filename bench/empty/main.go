// Command empty is the baseline for the CLI and the server. With no argument it
// exits. With an address it answers every request there with an empty reply.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) > 1 {
		log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}
}
