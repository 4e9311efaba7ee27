package allocator

import (
	"context"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
)

// Ordered returns a generator whose IDs rise strictly across processes: a call
// that starts after another has returned gets a greater ID. It buffers nothing,
// so each call waits for a commit, which concurrent callers share.
//
// Ordered does no I/O; an unknown tag shows as [allot.ErrUnknownTag] at the first
// ID. The tag's [Sequence] never gives the same IDs, but is outside the order.
func (a *Allocator) Ordered(tag string) allot.Generator {
	return &ordered{new(a.batches.Generator(tag, a.fetchOrdered)), a, tag}
}

func (a *Allocator) fetchOrdered(ctx context.Context, tag string, ids []int64) (int, error) {
	seg, err := a.store.Reserve(ctx, tag, counter.Request{Want: int64(len(ids)), Exact: true})
	if err != nil {
		return 0, err
	}
	return coalesce.FillConsecutive(ids[:seg.Len()], seg.First), nil
}
