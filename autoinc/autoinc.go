// Package autoinc hands out tickets: IDs that the database's own AUTO_INCREMENT
// counter gives to rows inserted into allot_tickets. They rise strictly across
// processes, and the table does not grow. Concurrent callers share one INSERT.
//
// Such a counter can go back, after TRUNCATE, a crash, a failover or a restore.
// So a ticket is issued only from a range that was reserved in id_generator,
// under the tag [Tag], and any doubt about the counter brings a new range.
package autoinc

import (
	"context"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/coalesce"
)

// Tag is the tickets' row of id_generator. Limit or advance it like any other.
const Tag = "allot:ticket"

// Config tunes a [Generator]. The zero value works.
type Config struct {
	// Start is the first ticket of a database that has issued none. Default: 1.
	Start int64
}

// A Generator hands out the tickets of one database. It is safe for concurrent
// use. Callers share round trips within a Generator, so a process should keep one.
type Generator struct{ trips coalesce.Generator }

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
	s := a.Store()
	t := &table{store: s, query: s.Dialect.TicketState(), insertOne: s.Dialect.InsertTicket(s.LockTimeout())}
	if err := t.check(ctx); err != nil {
		return nil, err
	}
	return &Generator{new(coalesce.Group).Generator(Tag, t.draw)}, nil
}

// Next returns one ticket, greater than every ticket returned before the call.
func (g *Generator) Next(ctx context.Context) (int64, error) { return g.trips.Next(ctx) }

// Fill sets every element of ids to a new ticket, in rising order.
func (g *Generator) Fill(ctx context.Context, ids []int64) error { return g.trips.Fill(ctx, ids) }

// draw takes tickets, after renewing the range if it must.
func (t *table) draw(ctx context.Context, _ string, ids []int64) (int, error) {
	ids = ids[:min(len(ids), maxRows)]
	for start := time.Now(); time.Since(start) < t.store.Timeout(); {
		n, seen, err := t.take(ctx, ids)
		if n > 0 || err != nil {
			return n, err
		}
		if err := t.renew(ctx, seen, len(ids)); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("%w: the counter of allot_tickets kept leaving the range reserved for it; check that nothing else writes to that table or sets its counter", allot.ErrUnavailable)
}
