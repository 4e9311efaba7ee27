package dualbuffer

import (
	"errors"
	"fmt"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/allot/allot"
)

// load reserves segments until the buffer has enough or the source refuses. One
// load per tag runs at a time, which is what keeps the queue in order.
func (b *buffer) load(want int64) {
	p := b.seq.pool
	backoff := newBackoff()
	for {
		seg, err := p.source.Reserve(p.loadCtx, b.seq.tag, want)
		next := b.finishLoad(seg, err)
		if next.warn {
			p.cfg.Logger.Warn("allot: cannot load the next segment", "tag", b.seq.tag, "held", next.held, "error", next.err)
		}
		if !next.again {
			if next.err != nil {
				p.forget(b)
			}
			return
		}
		if want = next.want; !next.pause {
			backoff = newBackoff()
			continue
		}
		pause, _ := backoff.Next()
		select {
		case <-time.After(pause):
		case <-next.wake:
		case <-p.closing:
			return
		}
		want = b.retry()
	}
}

func newBackoff() retry.Backoff {
	return retry.WithJitterPercent(25, retry.WithCappedDuration(time.Second, retry.NewExponential(20*time.Millisecond)))
}

// A nextStep is what a load does after an answer from the source. It is decided under
// the buffer's lock, and carried out without it.
type nextStep struct {
	again bool          // ask the source again
	want  int64         // for this many IDs
	pause bool          // after a pause
	wake  chan struct{} // if not nil, a caller who has to wait closes it to end the pause

	// The logger is the user's code, so it is called only once the lock is free.
	warn bool
	held int64
	err  error
}

// finishLoad gives the source's segment or error to the waiters, and decides what comes next.
func (b *buffer) finishLoad(seg allot.Segment, err error) (next nextStep) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && (seg.First <= b.latest.Last || seg.Last < seg.First) {
		err = fmt.Errorf("%w: the source gave tag %q the segment %d to %d after one that ended at %d; its counter has gone back",
			allot.ErrUnsafe, b.seq.tag, seg.First, seg.Last, b.latest.Last)
	}
	b.closeWindow()
	overBudget := errors.Is(err, allot.ErrOverBudget)
	switch w := b.oldestWaiter(); {
	case err == nil:
		b.accept(seg)
	case overBudget && (w == nil || w.attempt == b.attempt):
		// Only a preload was put off, which is no failure.
	default:
		next.warn = b.lastErr == nil && b.reservations > 0 && !b.closed
		b.fail(err)
	}
	p := b.plan()
	b.openWindow(p)

	// With nobody waiting, only a tag that has worked before is worth retrying,
	// and only if the answer may change.
	worthRetrying := err == nil || (b.reservations > 0 && !allot.IsFinal(err))
	b.loading = !b.closed && p.load && (worthRetrying || b.waiters.Len() > 0)
	b.attempt++
	next.again, next.want, next.held, next.err = b.loading, p.want, b.held(), err
	next.pause = err != nil && !allot.IsFinal(err) && (!overBudget || b.waiters.Len() == 0)
	if next.again && next.pause && overBudget {
		b.wake = make(chan struct{})
		next.wake = b.wake
	}
	return next
}

// retry begins an attempt after a pause, and returns how much to ask for.
func (b *buffer) retry() (want int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempt++
	b.wake = nil
	return b.plan().want
}

// accept adds a segment to the queue, and serves the waiters from it in order.
func (b *buffer) accept(seg allot.Segment) {
	b.latest, b.lastErr = seg, nil
	b.reserved += seg.Len()
	b.reservations++
	b.queue = append(b.queue, seg)
	b.trimToFloor()
	for e := b.waiters.Front(); e != nil && len(b.queue) > 0; {
		w := e.Value.(*waiter)
		if e = e.Next(); w.block.take != nil {
			b.serveBlock(w)
			continue
		}
		rest := b.take(w.ids)
		b.demand -= int64(len(w.ids) - len(rest))
		if w.ids = rest; len(rest) == 0 {
			b.release(w, nil)
		}
	}
}

// fail records a failed load, and gives its error to the waiters.
func (b *buffer) fail(err error) {
	refused := allot.IsFinal(err)
	if !refused && !errors.Is(err, allot.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", allot.ErrUnavailable, err)
	}
	b.lastErr, b.failedAt = err, time.Now()
	b.failures++
	// A refusal may be out of date for a caller who arrived after the load began: the
	// tag could have been created in between. That caller waits for another load.
	for w := b.oldestWaiter(); w != nil && (!refused || w.attempt < b.attempt); w = b.oldestWaiter() {
		b.release(w, err)
		if errors.Is(err, allot.ErrOverBudget) {
			break // the next caller may need less
		}
	}
}
