package dualbuffer

import (
	"container/list"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
)

// A buffer holds the segments of one tag in a queue. Callers take IDs without a lock
// from a window, which covers the first IDs of the queue. Each time a window runs out,
// the buffer measures the traffic, decides whether to load, and opens the next window.
//
// Code that changes the front of the queue must first call closeWindow, and
// afterwards resume or openWindow.
type buffer struct {
	seq *Sequence // seq.window is the open window

	revoked atomic.Int64 // cursors issue no ID at or below it

	mu         sync.Mutex      // guards everything below, and stores to seq.window
	queue      []allot.Segment // rising; includes the open window's IDs
	windowOpen bool            // whether seq.window lies on queue[0]
	frontUsed  int64           // IDs already removed from the front of queue[0]
	latest     allot.Segment   // the last segment that was loaded, as the source gave it
	floor      int64           // no ID at or below it is issued
	waiters    list.List       // of *waiter, oldest first
	demand     int64           // IDs that the waiters still need
	loading    bool
	attempt    int64         // counts calls to the source
	wake       chan struct{} // see nextStep.wake
	closed     bool
	traffic    meter
	lastErr    error
	failedAt   time.Time // when lastErr was set

	issued, reserved, reservations, failures, waits int64
}

// A waiter is a caller who found the buffer empty. Loads serve waiters in order
// of arrival, so that a small step cannot starve one of them.
type waiter struct {
	ids     []int64      // still to fill
	block   blockRequest // set in place of ids by a caller who wants consecutive IDs
	attempt int64        // the buffer's attempt when the caller arrived
	place   *list.Element
	done    chan error
}

func newBuffer(p *Pool, tag string) *buffer {
	return &buffer{seq: newSequence(p, tag), traffic: newMeter(time.Now())}
}

// request fills ids, or returns a waiter for what is missing.
func (b *buffer) request(ids []int64) *waiter {
	warming := len(ids) == 0
	// Another caller may have opened a window while this one waited for the lock.
	if ids = b.seq.window.Load().take(ids); len(ids) == 0 && !warming {
		return nil
	}
	b.closeWindow()
	defer b.resume()
	if ids = b.take(ids); len(ids) == 0 && (!warming || len(b.queue) > 0) {
		return nil
	}
	return b.enqueue(&waiter{ids: ids})
}

// enqueue puts a caller at the end of the line.
func (b *buffer) enqueue(w *waiter) *waiter {
	w.attempt, w.done = b.attempt, make(chan error, 1)
	w.place = b.waiters.PushBack(w)
	b.demand += int64(len(w.ids)) + w.block.want
	b.waits++
	if b.wake != nil {
		close(b.wake)
		b.wake = nil
	}
	return w
}

// wait returns once a load has served w, or has failed, or ctx has ended.
func (b *buffer) wait(ctx context.Context, w *waiter) error {
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if w.place != nil {
		err := fmt.Errorf("%w: waiting for IDs of tag %q: %w", allot.ErrUnavailable, b.seq.tag, ctx.Err())
		if b.lastErr != nil {
			err = fmt.Errorf("%w (the last load failed: %s)", err, b.lastErr.Error())
		}
		b.release(w, err)
	}
	return <-w.done
}

// release takes a waiter out of the line, and wakes it with a result.
func (b *buffer) release(w *waiter, err error) {
	b.waiters.Remove(w.place)
	b.demand -= int64(len(w.ids)) + w.block.want
	w.place = nil
	w.done <- err
}

// oldestWaiter returns the oldest waiter, or nil.
func (b *buffer) oldestWaiter() *waiter {
	if e := b.waiters.Front(); e != nil {
		return e.Value.(*waiter)
	}
	return nil
}

// closeWindow stops the open window from issuing, and takes the IDs that it issued off the queue.
func (b *buffer) closeWindow() {
	if !b.windowOpen {
		return
	}
	w := b.seq.window.Load()
	b.issue(b.issuedFromWindow(w.taken.Swap(w.last)))
	b.windowOpen = false
}

// issuedFromWindow returns how many IDs the open window has issued when its counter reads taken.
func (b *buffer) issuedFromWindow(taken uint64) int64 {
	return int64(min(taken, b.seq.window.Load().last)) - (b.queue[0].First - 1)
}

// take fills ids from the queue and returns the part that is still empty.
func (b *buffer) take(ids []int64) []int64 {
	for len(ids) > 0 && len(b.queue) > 0 {
		n := min(int64(len(ids)), b.queue[0].Len())
		fillConsecutive(ids[:n], b.queue[0].First)
		b.issue(n)
		ids = ids[n:]
	}
	return ids
}

func (b *buffer) issue(n int64) {
	b.issued += n
	b.removeFront(n)
}

// removeFront removes n IDs from the front of the first segment.
func (b *buffer) removeFront(n int64) {
	if n == b.queue[0].Len() {
		b.queue, b.frontUsed = slices.Delete(b.queue, 0, 1), 0
		return
	}
	b.queue[0].First += n
	b.frontUsed += n
}

func (b *buffer) trimToFloor() {
	for len(b.queue) > 0 && b.queue[0].First <= b.floor {
		b.removeFront(min(b.queue[0].Last, b.floor) - b.queue[0].First + 1)
	}
}

func (b *buffer) held() int64 {
	var n int64
	for _, s := range b.queue {
		n += s.Len()
	}
	return n
}

func (b *buffer) plan() plan {
	now := time.Now()
	b.traffic = b.traffic.observed(now, b.issued)
	return planFor(b.seq.pool.cfg, state{
		held: b.held(), issued: b.issued, demand: b.demand, latest: b.latest,
		rate: b.traffic.rate(), age: now.Sub(b.traffic.born), failing: b.lastErr != nil && !allot.IsFinal(b.lastErr),
	})
}

// openWindow opens a window that ends where the plan has to be made again.
func (b *buffer) openWindow(p plan) {
	if b.closed || len(b.queue) == 0 {
		return
	}
	front := b.queue[0]
	w := &window{last: uint64(front.First - 1 + min(p.window, front.Len()))}
	w.taken.Store(uint64(front.First - 1))
	b.seq.window.Store(w)
	b.windowOpen = true
}

// resume opens a window again after closeWindow, and starts a load if one is due.
func (b *buffer) resume() {
	p := b.plan()
	b.openWindow(p)
	if p.load && !b.loading && !b.closed {
		b.loading = true
		b.attempt++
		b.seq.pool.loads.Go(func() { b.load(p.want) })
	}
}

// skip drops the IDs up to past, now and in any segment that is still loading.
func (b *buffer) skip(past int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if past <= b.floor {
		return
	}
	b.floor = past
	b.revoke(past)
	if len(b.queue) > 0 && b.queue[0].First <= past {
		b.closeWindow()
		b.trimToFloor()
		b.resume()
	}
}

func (b *buffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.revoke(math.MaxInt64)
	b.closeWindow()
	for w := b.oldestWaiter(); w != nil; w = b.oldestWaiter() {
		b.release(w, allot.ErrClosed)
	}
}

// tail returns the unbroken run of unused IDs at the end of a closed buffer.
func (b *buffer) tail() (allot.Segment, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return allot.Segment{}, false
	}
	tail := b.queue[len(b.queue)-1]
	for _, s := range slices.Backward(b.queue[:len(b.queue)-1]) {
		if s.Last != tail.First-1 {
			break
		}
		tail.First = s.First
	}
	return tail, true
}
