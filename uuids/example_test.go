package uuids_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/allot/allot/uuids"
)

func Example() {
	id, err := uuids.Parse("017F22E2-79B0-7CC3-98C4-DC0C0C07398F") // or uuids.NewV7()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(id.Time())

	type Order struct {
		ID uuids.Binary // on PostgreSQL and SQLite, uuids.UUID
	}
	text, _ := json.Marshal(Order{ID: uuids.Binary(id)})
	fmt.Println(string(text))
	// Output:
	// 2022-02-22 19:22:22 +0000 UTC <nil>
	// {"ID":"017f22e2-79b0-7cc3-98c4-dc0c0c07398f"}
}
