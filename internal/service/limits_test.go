package service

import (
	"fmt"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestUnknownNamesLeaveNothingBehind(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	if err := migrations.Up(t.Context(), db.DB); err != nil {
		t.Fatal(err)
	}
	a, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	s, err := New(a, Config{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range 10 {
		name := fmt.Sprint("stray", i)
		if err := s.CheckBatch(name, 2); err != nil {
			t.Errorf("the limits refused %q, which is for drawing to do: %v", name, err)
		}
		if _, err := s.Serials(t.Context(), name, 1); err == nil {
			t.Errorf("there is a series %q", name)
		}
		if s.tags.find(name) != nil || s.series.find(name) != nil {
			t.Errorf("%q is kept", name)
		}
	}
}
