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
		next := b.land(seg, err)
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

// A landing is what a load does after an answer from the source.
type landing struct {
	again bool
	want  int64
	pause bool          // before asking again
	wake  chan struct{} // if not nil, a caller who has to wait closes it to end the pause

	// The logger is the user's code, so it is called only once the lock is free.
	warn bool
	held int64
	err  error
}

// land takes in the source's answer.
func (b *buffer) land(seg allot.Segment, err error) (next landing) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && (seg.First <= b.latest.Last || seg.Last < seg.First) {
		err = fmt.Errorf("%w: the source gave tag %q the segment %d to %d after one that ended at %d; its counter has gone back",
			allot.ErrUnsafe, b.seq.tag, seg.First, seg.Last, b.latest.Last)
	}
	b.settle()
	overBudget := errors.Is(err, allot.ErrOverBudget)
	switch w := b.first(); {
	case err == nil:
		b.accept(seg)
	case overBudget && (w == nil || w.arrived == b.attempt):
		// Only a preload was put off, which is no failure.
	default:
		next.warn = b.lastErr == nil && b.reservations > 0 && !b.closed
		b.fail(err)
	}
	p := b.plan()
	b.open(p)

	// With nobody waiting, only a tag that has worked before is worth retrying,
	// and only if the answer may change.
	hopeful := err == nil || (b.reservations > 0 && !final(err))
	b.loading = !b.closed && p.load && (hopeful || b.waiters.Len() > 0)
	b.attempt++
	next.again, next.want, next.held, next.err = b.loading, p.want, b.held(), err
	next.pause = err != nil && !final(err) && (!overBudget || b.waiters.Len() == 0)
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
			b.dismiss(w, nil)
		}
	}
}

func (b *buffer) fail(err error) {
	refused := final(err)
	if !refused && !errors.Is(err, allot.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", allot.ErrUnavailable, err)
	}
	b.lastErr = err
	b.failures++
	// A refusal may be out of date for a caller who came after the question was
	// put: the tag could have been created in between. That caller gets another try.
	for w := b.first(); w != nil && (!refused || w.arrived < b.attempt); w = b.first() {
		b.dismiss(w, err)
		if errors.Is(err, allot.ErrOverBudget) {
			break // the next caller may need less
		}
	}
}
