package allocator_test

import (
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestTagOfKnowsOnlyAnAllocatorsOwnGenerators(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.MariaDB)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	a := expect.Value(allocator.New(t.Context(), db.DB, allocator.Config{}))
	defer a.Close()
	for _, g := range []allot.Generator{a.Sequence("order"), a.Ordered("order")} {
		if owner, tag, ok := allocator.TagOf(g); owner != a || tag != "order" || !ok {
			t.Errorf("%T: got %p, %q, %t", g, owner, tag, ok)
		}
	}
	other := expect.Value(dualbuffer.New(allottest.NewSource(), dualbuffer.Config{}))
	defer other.Close()
	for _, g := range []allot.Generator{other.Sequence("order"), allottest.NewGenerator(1), nil} {
		if _, _, ok := allocator.TagOf(g); ok {
			t.Errorf("%T was taken for an allocator's", g)
		}
	}
}
