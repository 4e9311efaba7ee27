package dualbuffer

import (
	"context"
	"sync/atomic"
)

// A window is a run of IDs that callers take without a lock, by adding to taken.
// A result up to last is the caller's ID. A result past last is no ID, and the caller
// takes the slow path.
//
// A window is never reused, and closing it moves taken to last. So a caller who still
// has a pointer to an old window cannot get an ID twice. taken is unsigned so that
// adding past the largest int64 does not wrap.
type window struct {
	taken atomic.Uint64
	_     [56]byte // keeps the contended counter on a cache line of its own
	last  uint64
	_     [56]byte
}

// take fills ids from the front as far as the window reaches, and returns the
// part that is still empty.
func (w *window) take(ids []int64) []int64 {
	n := uint64(len(ids))
	before := w.taken.Add(n) - n
	if before >= w.last {
		return ids
	}
	n = min(n, w.last-before)
	fillConsecutive(ids[:n], int64(before)+1)
	return ids[n:]
}

// fillConsecutive sets ids to first, first+1 and so on.
func fillConsecutive(ids []int64, first int64) {
	for ; len(ids) >= 4; ids, first = ids[4:], first+4 {
		ids[0], ids[1], ids[2], ids[3] = first, first+1, first+2, first+3
	}
	for i := range ids {
		ids[i] = first + int64(i)
	}
}

// A Sequence is the [allot.Generator] of one tag. All sequences of a tag in one
// pool share a buffer, so their IDs rise together.
type Sequence struct {
	window atomic.Pointer[window]
	pool   *Pool
	tag    string
}

func newSequence(p *Pool, tag string) *Sequence {
	s := &Sequence{pool: p, tag: tag}
	s.window.Store(p.emptyWindow)
	return s
}

// Next returns one ID. It looks at ctx only if it has to wait for the source;
// cancelling then ends the wait, not the load.
func (s *Sequence) Next(ctx context.Context) (int64, error) {
	return s.next(ctx, (*Sequence).nextSlow)
}

// next takes its slow path as a parameter for the sake of speed. The compiler inlines
// only small functions, and counts a call of a parameter as smaller than a direct call.
func (s *Sequence) next(ctx context.Context, slow func(*Sequence, context.Context) (int64, error)) (int64, error) {
	w := s.window.Load()
	if id := w.taken.Add(1); id <= w.last {
		return int64(id), nil
	}
	return slow(s, ctx)
}

func (s *Sequence) nextSlow(ctx context.Context) (int64, error) {
	var id [1]int64
	if err := s.fillSlow(ctx, id[:]); err != nil {
		return 0, err
	}
	return id[0], nil
}

// Fill sets every element of ids to a new ID, in rising order. After an error,
// use none of them.
func (s *Sequence) Fill(ctx context.Context, ids []int64) error {
	if ids = s.window.Load().take(ids); len(ids) == 0 {
		return nil
	}
	return s.fillSlow(ctx, ids)
}

// fillSlow fills ids under the buffer's lock, waiting for the source if it
// must. With no ids it waits until the buffer holds some.
func (s *Sequence) fillSlow(ctx context.Context, ids []int64) error {
	b, err := s.pool.lock(s.tag)
	if err != nil {
		return err
	}
	w := b.request(ids)
	s.window.Store(b.seq.window.Load())
	b.mu.Unlock()
	if w == nil {
		return nil
	}
	return b.wait(ctx, w)
}
