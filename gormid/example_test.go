package gormid_test

import (
	"fmt"
	"log"

	"github.com/libtnb/sqlite"
	"gorm.io/gorm"

	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/gormid"
	"github.com/allot/allot/uuids"
)

func Example() {
	type Ticket struct {
		gorm.Model
		Subject string
	}
	// In a real program this is an allocator.Allocator.
	a, err := dualbuffer.New(allottest.NewSource(allottest.Tag{Name: "ticket"}), dualbuffer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	db, err := gorm.Open(sqlite.Open(":memory:"))
	if err != nil {
		log.Fatal(err)
	}
	if err := db.Use(gormid.New(a).Assign(&Ticket{}, "ticket")); err != nil {
		log.Fatal(err)
	}
	if err := db.AutoMigrate(&Ticket{}); err != nil {
		log.Fatal(err)
	}

	tickets := []Ticket{{Subject: "late"}, {Model: gorm.Model{ID: 500}}, {Subject: "lost"}}
	err = db.Create(&tickets).Error
	fmt.Println(tickets[0].ID, tickets[1].ID, tickets[2].ID, err)
	// Output: 1 500 2 <nil>
}

func Example_structTags() {
	type Invoice struct {
		gorm.Model `allot:"invoice"`
	}
	type Payment struct {
		ID int64 `allot:"payment"`
	}
	type Session struct {
		ID uuids.UUID `allot:"uuidv7"`
	}
	a, err := dualbuffer.New(allottest.NewSource(allottest.Tag{Name: "invoice"}, allottest.Tag{Name: "payment"}), dualbuffer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	gdb, err := gorm.Open(sqlite.Open(":memory:"))
	if err != nil {
		log.Fatal(err)
	}
	err = gdb.Use(gormid.New(a).Register(&Invoice{}, &Payment{}, &Session{}))
	if err != nil {
		log.Fatal(err)
	}
	if err := gdb.AutoMigrate(&Session{}); err != nil {
		log.Fatal(err)
	}

	var s Session
	err = gdb.Create(&s).Error
	fmt.Println("version", s.ID.String()[14:15], err)
	// Output: version 7 <nil>
}
