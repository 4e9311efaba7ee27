package dualbuffer

import (
	"context"
	"sync/atomic"

	"github.com/allot/allot"
)

// maxCursorBlock is the most IDs that a cursor takes at a time.
const maxCursorBlock = 1 << 14

// A Cursor is an [allot.Generator] for one goroutine, for loops that need IDs
// faster than a shared counter can give them. It takes small blocks from its
// [Sequence], and issues them without writing to shared memory. It is not safe
// for concurrent use.
//
// A cursor's own IDs rise, but are not in order with those of other cursors or of
// the Sequence. It follows an advance, a repair and Close as promptly as the
// Sequence does.
//
// It needs no closing. Its blocks start at one ID and double up to 16,384, so a
// cursor that is dropped leaves a gap no larger than what it has issued.
type Cursor struct {
	issued, last int64         // the block's unused IDs are issued+1 to last
	revoked      *atomic.Int64 // the buffer's; nil until the first block
	seq          *Sequence
	total        int64    // IDs in all its blocks so far
	_            [88]byte // keeps two cursors off one cache line
}

var _ allot.Generator = (*Cursor)(nil)

// Cursor returns a new cursor on the sequence. It does no I/O.
func (s *Sequence) Cursor() *Cursor { return &Cursor{seq: s} }

// Next returns one ID. See [Sequence.Next].
func (c *Cursor) Next(ctx context.Context) (int64, error) {
	return c.next(ctx, (*Cursor).nextSlow)
}

// next takes its slow path as a parameter for the reason that Sequence.next does.
func (c *Cursor) next(ctx context.Context, slow func(*Cursor, context.Context) (int64, error)) (int64, error) {
	if c.issued < c.last && c.issued >= c.revoked.Load() {
		c.issued++
		return c.issued, nil
	}
	return slow(c, ctx)
}

// nextSlow takes a new block and returns its first ID.
func (c *Cursor) nextSlow(ctx context.Context) (int64, error) {
	size := min(c.total+1, maxCursorBlock)
	var (
		block allot.Segment
		found bool
	)
	if c.revoked != nil {
		block, found = c.seq.window.Load().takeBlock(1, size)
	}
	if !found {
		var err error
		block, err = c.seq.requestBlock(ctx, 1, size, func(b *buffer, _ int) (allot.Segment, error) {
			if len(b.queue) == 0 {
				return allot.Segment{}, errNeedsLoad
			}
			c.revoked = &b.revoked
			return b.issueRun(0, min(size, b.queue[0].Len())), nil
		})
		if err != nil {
			return 0, err
		}
	}
	c.issued, c.last = block.First, block.Last
	c.total += block.Len()
	return block.First, nil
}

// Fill sets every element of ids to a new ID, in rising order. After an error,
// use none of them.
func (c *Cursor) Fill(ctx context.Context, ids []int64) error {
	if c.issued < c.last && c.issued >= c.revoked.Load() {
		n := min(int64(len(ids)), c.last-c.issued)
		fillConsecutive(ids[:n], c.issued+1)
		c.issued, ids = c.issued+n, ids[n:]
	}
	return c.seq.Fill(ctx, ids)
}

// revoke stops cursors from issuing the IDs up to past that they hold.
func (b *buffer) revoke(past int64) { b.revoked.Store(max(b.revoked.Load(), past)) }
