// Package autoinc hands out tickets: IDs that the database's own AUTO_INCREMENT
// counter gives to rows inserted into allot_tickets. They rise strictly across
// processes, and the table does not grow. Concurrent callers share one INSERT.
//
// Such a counter can go back, after TRUNCATE, a crash, a failover or a restore.
// So tickets are issued only from a range that was reserved in id_generator, under
// the tag [Tag]. Whenever the counter may have gone back, a new range is reserved.
package autoinc

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/coalesce"
)

// Tag names the tickets' row of id_generator. Limit or advance it like any other tag.
const Tag = "allot:ticket"

// Config tunes a [Generator]. The zero value works.
type Config struct {
	// Start is the first ticket of a database that has issued none. Default: 1.
	Start int64
}

// A Generator hands out the tickets of one database. It is safe for concurrent
// use. Callers share round trips within a Generator, so a process should keep one.
type Generator struct{ batches coalesce.Generator }

var _ allot.Generator = (*Generator)(nil)

// New returns a generator on a's database and connections, which works until a
// is closed. It adds [Tag] if that is missing, and issues no ticket.
//
// It fails with [allot.ErrSchema] if the migrations have not run, and with
// [allot.ErrUnsafe] if the ticket table has no transactions.
func New(ctx context.Context, a *allocator.Allocator, cfg Config) (*Generator, error) {
	if a == nil {
		return nil, fmt.Errorf("%w: the allocator is nil", allot.ErrInvalid)
	}
	if err := a.EnsureTag(ctx, allocator.Tag{Name: Tag, Start: cfg.Start}); err != nil {
		return nil, err
	}
	t := newTable(a.Store())
	if err := t.check(ctx); err != nil {
		return nil, err
	}
	return &Generator{new(coalesce.Group).Generator(Tag, t.fetch)}, nil
}

// Next returns one ticket, greater than every ticket returned before the call.
func (g *Generator) Next(ctx context.Context) (int64, error) { return g.batches.Next(ctx) }

// Fill sets every element of ids to a new ticket, in rising order.
func (g *Generator) Fill(ctx context.Context, ids []int64) error { return g.batches.Fill(ctx, ids) }
