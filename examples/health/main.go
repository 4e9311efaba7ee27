// Health serves a health check for the database at ALLOT_DSN, which has been migrated.
package main

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"os"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/allot/allot/allocator"
)

func health(a *allocator.Allocator) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := a.Check(r.Context()); err != nil {
			slog.Warn("IDs cannot be reserved", "error", err) // it may name the database's address
			http.Error(w, "IDs cannot be reserved", http.StatusServiceUnavailable)
		}
	}
}

func main() {
	a, err := allocator.Open(context.Background(), "", os.Getenv("ALLOT_DSN"), allocator.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	http.Handle("GET /healthz", health(a))
	log.Print(http.ListenAndServe("127.0.0.1:8080", nil))
}
