package allottest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/allot/allot"
)

// A Generator is an [allot.Generator] for unit tests. It counts in memory, with
// no gaps, and needs no Close. The zero value starts at 1.
type Generator struct {
	mu   sync.Mutex // guards the fields below
	last int64
	err  error
}

var _ allot.Generator = (*Generator)(nil)

// NewGenerator returns a generator whose first ID is first, or 1 if that is higher.
func NewGenerator(first int64) *Generator { return &Generator{last: max(first, 1) - 1} }

// Fail makes every call return err, such as [allot.ErrUnavailable], until it is
// called with nil. A call that fails uses up no ID.
func (g *Generator) Fail(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.err = err
}

// Next implements [allot.Generator].
func (g *Generator) Next(ctx context.Context) (int64, error) {
	var id [1]int64
	err := g.Fill(ctx, id[:])
	return id[0], err
}

// Fill implements [allot.Generator].
func (g *Generator) Fill(ctx context.Context, ids []int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := cmp.Or(g.err, ctx.Err()); err != nil {
		return err
	}
	if int64(len(ids)) > math.MaxInt64-g.last {
		return fmt.Errorf("%w: the next ID would be past 2^63-1", allot.ErrExhausted)
	}
	for i := range ids {
		g.last++
		ids[i] = g.last
	}
	return nil
}
