package bench

import (
	"context"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func cursorLoop(ctx context.Context, b *testing.B, cursor *dualbuffer.Cursor, n int) {
	var last int64
	for range n {
		id, err := cursor.Next(ctx)
		if err != nil {
			b.Error(err)
			return
		}
		last = id
	}
	sink.Store(last)
}

func BenchmarkCursor(b *testing.B) {
	ctx := b.Context()
	a := open(b, migrated(b, testdb.MySQL))
	// Billions of IDs a second are past a tag's default budget.
	expect.NoError(b, a.CreateTag(ctx, allocator.Tag{Name: "order", MaxRate: flatOut}))
	orders := a.Sequence("order")
	ownCursor := work(func(n int) { cursorLoop(ctx, b, orders.Cursor(), n) })
	for _, callers := range []int{1, 2} {
		ours, base := careful.compare(ownCursor.among(callers), bareAdd().among(callers))
		headlines.speedRatio("`Cursor.Next`, "+plural(callers, "caller")+", max rate 10^10", ours, "atomic add", base, 4)
		cursorSpeed[callers] = base / ours
	}
}
