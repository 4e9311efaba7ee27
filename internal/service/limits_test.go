package service

import (
	"fmt"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestUnknownNamesLeaveNothingBehind(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	a := expect.Value(allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{}))
	defer a.Close()
	s := expect.Value(New(a, Config{}))
	for i := range 10 {
		name := fmt.Sprint("stray", i)
		if err := s.CheckBatch(name, 2); err != nil {
			t.Errorf("the limits refused %q, which is left to the generator: %v", name, err)
		}
		if _, err := s.Serials(t.Context(), name, 1); err == nil {
			t.Errorf("there is a series %q", name)
		}
		if s.tags.find(name) != nil || s.series.find(name) != nil {
			t.Errorf("%q is kept", name)
		}
	}
}
