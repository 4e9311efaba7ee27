// Package coalesce lets the concurrent callers of an unbuffered generator share
// round trips to its store, without giving up strict order.
//
// Each tag has at most one batch running, and one waiting to start. A caller joins
// only a batch that has not started, and a batch's IDs go to its own waiters or to
// nobody. So the store issues each ID between the start and the end of the call that
// gets it, and a call that starts after another has returned gets a greater ID.
package coalesce

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/allot/allot"
)

// maxPerCall bounds what one caller asks of a batch, so that a large Fill
// holds up the others only briefly.
const maxPerCall = 1 << 14

// maxYields bounds how long the next batch waits for the last one's callers to call again.
const maxYields = 4

// A Fetch asks the store once. It sets the first n of ids, at least one, to new
// IDs of the tag in rising order, or fails. It must end in bounded time by
// itself. ctx is cancelled only if most of ids are no longer wanted.
type Fetch func(ctx context.Context, tag string, ids []int64) (n int, err error)

// A Group runs one batch at a time for each tag. It remembers nothing of an idle tag.
// The zero value is ready for use.
type Group struct {
	mu sync.Mutex
	// A tag is a key while one of its batches runs. The value is the batch that starts
	// next, or nil if nobody waits for one.
	waiting map[string]*batch
}

// A batch is one request to the store, shared by its waiters.
type batch struct {
	waiters int          // guarded by Group.mu, and fixed once the batch has started
	wanted  atomic.Int64 // IDs for the waiters who have not given up; changed under Group.mu

	// The running fetch will bring the batch up to this many IDs. cancel ends it.
	fetching int64
	cancel   context.CancelFunc // both guarded by Group.mu

	done  chan struct{} // closed once ids and err are set
	ids   []int64
	err   error        // why ids is shorter than wanted
	taken atomic.Int64 // IDs given to waiters; their calls overlap, so any order among them is right
}

// A Generator is the allot.Generator of one tag.
type Generator struct {
	group *Group
	tag   string
	fetch Fetch
}

// Generator returns a generator that shares batches with the tag's others in g.
// They must all have the same fetch.
func (g *Group) Generator(tag string, fetch Fetch) Generator { return Generator{g, tag, fetch} }

// Next returns one ID.
func (g Generator) Next(ctx context.Context) (int64, error) {
	var id [1]int64
	err := g.fillFromBatch(ctx, id[:])
	return id[0], err
}

// Fill sets every element of ids to a new ID, in rising order.
func (g Generator) Fill(ctx context.Context, ids []int64) error {
	for len(ids) > 0 {
		n := min(len(ids), maxPerCall)
		if err := g.fillFromBatch(ctx, ids[:n]); err != nil {
			return err
		}
		ids = ids[n:]
	}
	return nil
}

func (g Generator) fillFromBatch(ctx context.Context, ids []int64) error {
	if ctx.Err() != nil {
		return g.cancelledError(ctx)
	}
	b, first := g.join(len(ids))
	switch {
	case first && ctx.Done() == nil:
		g.runInCaller(ctx, b) // this caller cannot be cancelled, so it can do the work itself
	case first:
		go g.runUntilIdle(context.WithoutCancel(ctx), b)
	}
	select {
	case <-b.done:
	case <-ctx.Done():
		g.leave(b, len(ids))
		return g.cancelledError(ctx)
	}
	end := int(b.taken.Add(int64(len(ids))))
	if end > len(b.ids) {
		return b.err
	}
	copy(ids, b.ids[end-len(ids):end])
	return nil
}

func (g Generator) cancelledError(ctx context.Context) error {
	return fmt.Errorf("%w: waiting for IDs of %q: %w", allot.ErrUnavailable, g.tag, ctx.Err())
}

// join asks for n IDs in the tag's next batch. If no batch is running, first is true:
// the caller gets a batch of its own, and must run it.
func (g Generator) join(n int) (b *batch, first bool) {
	g.group.mu.Lock()
	defer g.group.mu.Unlock()
	b, busy := g.group.waiting[g.tag]
	if b == nil {
		b = &batch{done: make(chan struct{})}
		if g.group.waiting == nil {
			g.group.waiting = map[string]*batch{}
		}
		if busy {
			g.group.waiting[g.tag] = b
		} else {
			g.group.waiting[g.tag] = nil
		}
	}
	b.wanted.Add(int64(n))
	b.waiters++
	return b, !busy
}

// leave withdraws a request for n IDs. Otherwise a caller who gave up would waste IDs,
// and could keep the others waiting for the budget to pay for them. A running fetch
// is cancelled once less than half of it is wanted.
func (g Generator) leave(b *batch, n int) {
	g.group.mu.Lock()
	defer g.group.mu.Unlock()
	want := b.wanted.Add(-int64(n))
	if g.group.waiting[g.tag] == b {
		b.waiters--
	} else if b.cancel != nil && want < (b.fetching+1)/2 {
		b.cancel()
	}
}

// startNext returns the batch that has been waiting, which the caller must run. If there
// is none, it marks the tag idle and returns nil.
func (g Generator) startNext() *batch {
	g.group.mu.Lock()
	defer g.group.mu.Unlock()
	b := g.group.waiting[g.tag]
	if b == nil || b.wanted.Load() == 0 {
		delete(g.group.waiting, g.tag)
		return nil
	}
	g.group.waiting[g.tag] = nil
	return b
}

// runInCaller runs one batch, and leaves any that follow to a goroutine.
func (g Generator) runInCaller(ctx context.Context, b *batch) {
	defer func() { // even after a panic, which the caller may recover from
		if next := g.startNext(); next != nil {
			go g.runUntilIdle(context.Background(), next) //nolint:contextcheck // the batch belongs to no one caller
		}
	}()
	g.run(ctx, b)
	close(b.done)
}

// runUntilIdle runs b and the batches after it, until nobody waits.
func (g Generator) runUntilIdle(ctx context.Context, b *batch) {
	for ; b != nil; ctx = context.Background() {
		g.run(ctx, b)
		if b.waiters == 1 {
			// Mark the tag idle before waking the caller. Otherwise its next call would find
			// this batch still running, and wait for a new one.
			next := g.startNext()
			close(b.done)
			b = next
			continue
		}
		// Busy callers call again at once. Let them do so before the next batch starts.
		// Otherwise they split into two half-sized batches that take turns.
		close(b.done)
		for i := 0; i < maxYields && b.taken.Load() < b.wanted.Load(); i++ {
			runtime.Gosched()
		}
		b = g.startNext()
	}
}

// run fetches until the batch has what its remaining waiters want.
func (g Generator) run(ctx context.Context, b *batch) {
	ids := make([]int64, b.wanted.Load())
	for {
		fetchCtx, cancel := context.WithCancel(ctx)
		g.group.mu.Lock()
		b.fetching, b.cancel = b.wanted.Load(), cancel
		missing := ids[len(b.ids):max(len(b.ids), int(b.fetching))]
		g.group.mu.Unlock()
		if len(missing) == 0 {
			cancel()
			return
		}
		n, err := g.fetch(fetchCtx, g.tag, missing)
		abandoned := fetchCtx.Err() != nil
		cancel()
		if err == nil {
			b.ids = ids[:len(b.ids)+n]
		} else if !abandoned {
			b.err = err
			return
		}
		if err == nil && n == len(missing) {
			return
		}
	}
}

// FillConsecutive sets ids to first, first+1 and so on, and returns their number.
func FillConsecutive(ids []int64, first int64) int {
	for i := range ids {
		ids[i] = first + int64(i)
	}
	return len(ids)
}
