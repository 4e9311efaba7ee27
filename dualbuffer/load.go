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
		next, again := b.land(seg, err)
		if !again {
			if err != nil {
				p.forget(b)
			}
			return
		}
		want = next
		if err == nil || final(err) {
			backoff = newBackoff()
			continue
		}
		pause, _ := backoff.Next()
		select {
		case <-time.After(pause):
		case <-p.closing:
			return
		}
	}
}

func newBackoff() retry.Backoff {
	return retry.WithJitterPercent(25, retry.WithCappedDuration(time.Second, retry.NewExponential(20*time.Millisecond)))
}

// land takes in the source's answer, and says whether to ask again and for how much.
func (b *buffer) land(seg allot.Segment, err error) (want int64, again bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && (seg.First <= b.latest.Last || seg.Last < seg.First) {
		err = fmt.Errorf("%w: the source gave tag %q the segment %d to %d after one that ended at %d; its counter has gone back",
			allot.ErrUnsafe, b.seq.tag, seg.First, seg.Last, b.latest.Last)
	}
	b.settle()
	if err == nil {
		b.accept(seg)
	} else {
		b.fail(err)
	}
	p := b.plan()
	b.open(p)

	// With nobody waiting, only a tag that has worked before is worth retrying,
	// and only if the answer may change.
	hopeful := err == nil || (b.reservations > 0 && !final(err))
	b.loading = !b.closed && p.load && (hopeful || b.waiters.Len() > 0)
	b.attempt++
	return p.want, b.loading
}

func (b *buffer) accept(seg allot.Segment) {
	b.latest, b.lastErr = seg, nil
	b.reserved += seg.Len()
	b.reservations++
	b.queue = append(b.queue, seg)
	b.trimToFloor()
	for w := b.first(); w != nil && len(b.queue) > 0; w = b.first() {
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
	if b.lastErr == nil && b.reservations > 0 && !b.closed {
		b.seq.pool.cfg.Logger.Warn("allot: cannot load the next segment", "tag", b.seq.tag, "held", b.held(), "error", err)
	}
	b.lastErr = err
	b.failures++
	// A refusal may be out of date for a caller who came after the question was
	// put: the tag could have been created in between. That caller gets another try.
	for w := b.first(); w != nil && (!refused || w.arrived < b.attempt); w = b.first() {
		b.dismiss(w, err)
	}
}
