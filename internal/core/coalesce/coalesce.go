// Package coalesce lets the concurrent callers of an unbuffered generator share
// trips to its store, without giving up strict order.
//
// A caller only ever joins a trip that has not left, and what a trip brings back
// goes to its own riders or to nobody. So each ID is drawn between the start and
// the end of the call that gets it, and calls see the store's own order.
package coalesce

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/allot/allot"
)

// maxShare bounds what one caller asks of a shared trip, so that a large Fill
// holds up the others only briefly.
const maxShare = 1 << 14

// maxYields bounds how long a trip waits for the riders of the last to come back.
const maxYields = 4

// A Fetch goes to the store once. It sets the first n of ids, at least one, to new
// IDs of the tag in rising order, or fails. It must end in bounded time by
// itself. ctx is cancelled only if most of ids are no longer wanted.
type Fetch func(ctx context.Context, tag string, ids []int64) (n int, err error)

// A Group keeps one trip a tag under way. It remembers nothing of an idle tag.
// The zero value is ready for use.
type Group struct {
	mu sync.Mutex
	// A tag is a key while a trip is under way. Its value is the trip that leaves
	// next, or nil if nobody waits.
	next map[string]*trip
}

type trip struct {
	riders int          // guarded by Group.mu, and fixed once the trip has left
	want   atomic.Int64 // by the riders who still wait; changed under Group.mu

	// The draw under way, if it can be cancelled, is for the IDs up to drawing.
	drawing int64
	cancel  context.CancelFunc // both guarded by Group.mu

	done  chan struct{} // closed once ids and err are set
	ids   []int64
	err   error        // why ids is shorter than want
	taken atomic.Int64 // riders overlap in time, so any order among them is right
}

// A Generator is the allot.Generator of one tag.
type Generator struct {
	group *Group
	tag   string
	draw  Fetch
}

// Generator returns a generator that shares trips with the tag's others in g.
// They must all have the same draw.
func (g *Group) Generator(tag string, draw Fetch) Generator { return Generator{g, tag, draw} }

// Next returns one ID.
func (g Generator) Next(ctx context.Context) (int64, error) {
	var id [1]int64
	err := g.ride(ctx, id[:])
	return id[0], err
}

// Fill sets every element of ids to a new ID, in rising order.
func (g Generator) Fill(ctx context.Context, ids []int64) error {
	for len(ids) > 0 {
		n := min(len(ids), maxShare)
		if err := g.ride(ctx, ids[:n]); err != nil {
			return err
		}
		ids = ids[n:]
	}
	return nil
}

func (g Generator) ride(ctx context.Context, ids []int64) error {
	if ctx.Err() != nil {
		return g.gaveUp(ctx)
	}
	t, first := g.join(len(ids))
	switch {
	case first && ctx.Done() == nil:
		g.lead(ctx, t) // this caller cannot walk away, so it needs no goroutine
	case first:
		go g.drive(context.WithoutCancel(ctx), t)
	}
	select {
	case <-t.done:
	case <-ctx.Done():
		g.leave(t, len(ids))
		return g.gaveUp(ctx)
	}
	end := int(t.taken.Add(int64(len(ids))))
	if end > len(t.ids) {
		return t.err
	}
	copy(ids, t.ids[end-len(ids):end])
	return nil
}

func (g Generator) gaveUp(ctx context.Context) error {
	return fmt.Errorf("%w: waiting for IDs of %q: %w", allot.ErrUnavailable, g.tag, ctx.Err())
}

// join books n IDs on the tag's next trip. If none is under way, the caller is
// first: its trip has left, and it must see that the trip is made.
func (g Generator) join(n int) (t *trip, first bool) {
	g.group.mu.Lock()
	defer g.group.mu.Unlock()
	t, busy := g.group.next[g.tag]
	if t == nil {
		t = &trip{done: make(chan struct{})}
		if g.group.next == nil {
			g.group.next = map[string]*trip{}
		}
		if busy {
			g.group.next[g.tag] = t
		} else {
			g.group.next[g.tag] = nil
		}
	}
	t.want.Add(int64(n))
	t.riders++
	return t, !busy
}

// leave takes a booking back, so that callers who give up neither burn IDs nor keep
// the others waiting for the budget that those would take.
func (g Generator) leave(t *trip, n int) {
	g.group.mu.Lock()
	defer g.group.mu.Unlock()
	want := t.want.Add(-int64(n))
	if g.group.next[g.tag] == t {
		t.riders--
	} else if t.cancel != nil && want < (t.drawing+1)/2 {
		t.cancel()
	}
}

// depart returns the trip that has been waiting, or nil once the tag is idle.
func (g Generator) depart() *trip {
	g.group.mu.Lock()
	defer g.group.mu.Unlock()
	t := g.group.next[g.tag]
	if t == nil || t.want.Load() == 0 {
		delete(g.group.next, g.tag)
		return nil
	}
	g.group.next[g.tag] = nil
	return t
}

// lead makes one trip, and leaves those that follow to a goroutine.
func (g Generator) lead(ctx context.Context, t *trip) {
	defer func() { // even after a panic, which the caller may recover from
		if next := g.depart(); next != nil {
			go g.drive(context.Background(), next) //nolint:contextcheck // the trip belongs to no one caller
		}
	}()
	g.travel(ctx, t)
	close(t.done)
}

// drive makes trips until nobody waits.
func (g Generator) drive(ctx context.Context, t *trip) {
	for ; t != nil; ctx = context.Background() {
		g.travel(ctx, t)
		if t.riders == 1 {
			// Settled before the rider wakes, or it would queue behind itself.
			next := g.depart()
			close(t.done)
			t = next
			continue
		}
		// Busy callers come straight back. Letting them run first fills one trip,
		// where they would otherwise split into two that take turns.
		close(t.done)
		for i := 0; i < maxYields && t.taken.Load() < t.want.Load(); i++ {
			runtime.Gosched()
		}
		t = g.depart()
	}
}

// travel draws until the trip has what its remaining riders want.
func (g Generator) travel(ctx context.Context, t *trip) {
	ids := make([]int64, t.want.Load())
	for {
		drawCtx, cancel := context.WithCancel(ctx)
		g.group.mu.Lock()
		t.drawing, t.cancel = t.want.Load(), cancel
		missing := ids[len(t.ids):max(len(t.ids), int(t.drawing))]
		g.group.mu.Unlock()
		if len(missing) == 0 {
			cancel()
			return
		}
		n, err := g.draw(drawCtx, g.tag, missing)
		abandoned := drawCtx.Err() != nil
		cancel()
		if err == nil {
			t.ids = ids[:len(t.ids)+n]
		} else if !abandoned {
			t.err = err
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
