package dualbuffer

// This file takes runs of consecutive IDs out of a buffer.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot"
)

const (
	// blockLoads is how many loads the oldest caller of Block waits through. The
	// bound keeps a block that the source cannot give from using up the tag.
	blockLoads = 16

	// leaseWait is how long Lease waits for a full segment before it settles for
	// a shorter one.
	leaseWait = 2 * time.Second

	// While the source is failing, a lease gets one in so many of the IDs in
	// memory, so that the first client to ask does not take everyone's runway.
	outageShare = 16
)

// Block returns exactly n consecutive IDs. If fewer than n are left before a gap
// in the buffer, those are skipped, so that the pool's IDs still rise.
//
// Keep n within the tag's largest step. A longer block needs several segments
// with no other process's in between, and fails with [allot.ErrUnavailable] if
// they do not come.
func (s *Sequence) Block(ctx context.Context, n int64) (allot.Segment, error) {
	if n < 1 || n > maxBlock {
		return allot.Segment{}, fmt.Errorf("%w: a block of %d IDs; ask for 1 to %d", allot.ErrInvalid, n, int64(maxBlock))
	}
	if block, ok := s.window.Load().takeBlock(n, n); ok {
		return block, nil
	}
	return s.requestBlock(ctx, n, n, func(b *buffer, loads int) (allot.Segment, error) {
		for i := 0; i < len(b.queue); i++ {
			if b.runAt(i) >= n {
				for range i {
					b.removeFront(b.queue[0].Len())
				}
				return b.issueRun(0, n), nil
			}
		}
		if loads < blockLoads {
			return allot.Segment{}, errNeedsLoad
		}
		return allot.Segment{}, fmt.Errorf("%w: tag %q gave no %d consecutive IDs in %d segments; ask for fewer, or raise its max step or max rate",
			allot.ErrUnavailable, s.tag, n, loads)
	})
}

// maxBlock keeps the sum of all waiting callers' blocks from overflowing.
const maxBlock = 1 << 40

// Lease returns a segment for another buffer to issue, as a server does for its
// clients. The segment has up to want IDs, all greater than above, which is the
// last ID that the other buffer has received from anywhere. Lower IDs stay in
// this buffer for other callers.
//
// While the source is failing, Lease gives a sixteenth of what it holds, or one
// step if that is more.
func (s *Sequence) Lease(ctx context.Context, want, above int64) (allot.Segment, error) {
	want = min(max(want, 1), maxBlock)
	limited, cancel := context.WithTimeout(ctx, leaseWait)
	defer cancel()
	seg, err := s.requestBlock(limited, 1, want, func(b *buffer, loads int) (allot.Segment, error) {
		return b.lease(want, above, loads, b.lastErr != nil)
	})
	if err == nil || ctx.Err() != nil {
		return seg, err
	}
	// The source is slow or has refused. What is in memory will have to do.
	return s.requestBlock(ctx, 1, want, func(b *buffer, loads int) (allot.Segment, error) {
		seg, short := b.lease(want, above, loads, loads == 0)
		if short != nil && limited.Err() == nil {
			return seg, err // asking the source again would get the same answer
		}
		return seg, short
	})
}

// lease cuts a segment from the first run above an ID. loads is how many loads
// the caller has waited through.
func (b *buffer) lease(want, above int64, loads int, failing bool) (allot.Segment, error) {
	i := slices.IndexFunc(b.queue, func(s allot.Segment) bool { return s.First > above })
	// The first load may have reserved its segment before the caller got its last one.
	if i < 0 && loads > 1 && b.latest.First <= above {
		return allot.Segment{}, fmt.Errorf("%w: a client has had IDs of tag %q up to %d, and the newest segment starts at %d; the counter has gone back, so advance it past the highest ID in use",
			allot.ErrUnsafe, b.seq.tag, above, b.latest.First)
	}
	if i < 0 {
		return allot.Segment{}, errNeedsLoad
	}
	step, largest := b.latest.Step, b.latest.MaxStep
	if largest > 0 {
		want = min(want, largest)
	}
	run := b.runAt(i)
	nextLoadMayExtend := b.queue[i].First-1+run == b.latest.Last
	switch {
	case failing:
		// A MaxStep of one step tells the other buffer not to stock up.
		want, largest = min(want, max(step, b.held()/outageShare, 1)), step
	case run < want && nextLoadMayExtend && loads == 0:
		return allot.Segment{}, errNeedsLoad
	}
	seg := b.issueRun(i, min(want, run))
	seg.Step, seg.MaxStep = step, largest
	return seg, nil
}

// takeBlock takes from least to most IDs if the window has least, and otherwise none.
func (w *window) takeBlock(least, most int64) (allot.Segment, bool) {
	for {
		before := w.taken.Load()
		if before >= w.last || w.last-before < uint64(least) {
			return allot.Segment{}, false
		}
		last := before + min(uint64(most), w.last-before)
		if w.taken.CompareAndSwap(before, last) {
			return allot.Segment{First: int64(before) + 1, Last: int64(last)}, true
		}
	}
}

// runAt returns how many consecutive IDs start with the queue's segment i.
func (b *buffer) runAt(i int) int64 {
	last := b.queue[i].Last
	for _, s := range b.queue[i+1:] {
		if s.First-1 != last {
			break
		}
		last = s.Last
	}
	return last - b.queue[i].First + 1
}

// issueRun takes n IDs off the queue, from segment i on. n is at most runAt(i).
func (b *buffer) issueRun(i int, n int64) allot.Segment {
	run := allot.Segment{First: b.queue[i].First, Last: b.queue[i].First - 1 + n}
	b.issued += n
	for n > 0 {
		part := min(n, b.queue[i].Len())
		switch n -= part; {
		case i == 0:
			b.removeFront(part)
		case part == b.queue[i].Len():
			b.queue = slices.Delete(b.queue, i, i+1)
		default:
			b.queue[i].First += part
		}
	}
	return run
}

// errNeedsLoad is how a takeFunc asks to be called again after the next load.
var errNeedsLoad = errors.New("the buffer holds too few IDs")

// A takeFunc takes a block from a locked buffer whose window is closed. loads is how many
// loads its caller has waited through as the oldest waiter.
type takeFunc func(b *buffer, loads int) (allot.Segment, error)

// A blockRequest is the part of a waiter that wants consecutive IDs.
type blockRequest struct {
	want  int64 // how many IDs to load for it
	need  int64 // how many it cannot do without
	take  takeFunc
	loads int
	got   allot.Segment
}

// requestBlock calls take now and after each load, until it no longer needs one.
func (s *Sequence) requestBlock(ctx context.Context, need, want int64, take takeFunc) (allot.Segment, error) {
	b, err := s.pool.lock(s.tag)
	if err != nil {
		return allot.Segment{}, err
	}
	b.closeWindow()
	var w *waiter
	block, err := take(b, 0)
	if errors.Is(err, errNeedsLoad) {
		w = b.enqueue(&waiter{block: blockRequest{want: want, need: need, take: take}})
	}
	b.resume()
	s.window.Store(b.seq.window.Load())
	b.mu.Unlock()
	if w == nil {
		return block, err
	}
	err = b.wait(ctx, w)
	return w.block.got, err
}

// serveBlock offers a waiter the segment that has just been loaded. A waiter that
// needs more keeps its place in line.
func (b *buffer) serveBlock(w *waiter) {
	r := &w.block
	if w == b.oldestWaiter() {
		r.loads++
	}
	var err error
	if r.got, err = r.take(b, r.loads); !errors.Is(err, errNeedsLoad) {
		b.release(w, err)
	}
}
