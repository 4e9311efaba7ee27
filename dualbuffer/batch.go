package dualbuffer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/allot/allot"
)

// A Tail is the run of a tag's IDs that a closing pool has not issued.
type Tail struct {
	Tag    string
	Unused allot.Segment
}

// A BatchSource is a source that can serve many tags in one request. A pool uses
// that to warm them, and to hand their tails back.
type BatchSource interface {
	allot.Source

	// ReserveMany returns a first segment for each tag that can give one at once.
	// The segments are good even if it also returns an error.
	ReserveMany(ctx context.Context, tags []string) (map[string]allot.Segment, error)

	// ReleaseMany is [allot.Releaser.Release] for each tail. It returns how
	// many it handled.
	ReleaseMany(ctx context.Context, tails []Tail) (int, error)
}

// Preload loads those of the tags that are not in use yet, in one request to a
// [BatchSource]. With any other source it does nothing. Follow it with
// [Pool.Warm], which waits for the tags that it left out and says what is wrong
// with them.
func (p *Pool) Preload(ctx context.Context, tags []string) error {
	source, ok := p.source.(BatchSource)
	if !ok {
		return nil
	}
	var (
		buffers []*buffer
		cold    []string
	)
	for _, tag := range tags {
		b, err := p.lock(tag)
		if err != nil {
			break
		}
		if !b.loading && b.reservations == 0 {
			b.loading = true
			b.attempt++
			p.loads.Add(1)
			buffers, cold = append(buffers, b), append(cold, tag)
		}
		b.mu.Unlock()
	}
	if len(cold) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.loadCtx, cancel)()
	segments, err := source.ReserveMany(ctx, cold)
	for _, b := range buffers {
		seg, loaded := segments[b.seq.tag]
		b.mu.Lock()
		b.loading = false
		if loaded {
			b.accept(seg)
		}
		if loaded || b.waiters.Len() > 0 {
			b.resume()
		}
		b.mu.Unlock()
		if !loaded {
			p.forget(b)
		}
		p.loads.Done()
	}
	return err
}

// handBack offers the tails of closed buffers to the source.
func (p *Pool) handBack(buffers []*buffer) error {
	var tails []Tail
	for _, b := range buffers {
		if unused, ok := b.tail(); ok {
			tails = append(tails, Tail{b.seq.tag, unused})
		}
	}
	// In one order, so that two processes do not wait for each other's locks.
	slices.SortFunc(tails, func(a, b Tail) int { return cmp.Compare(a.Tag, b.Tag) })
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var (
		done int
		err  error
	)
	switch source := p.source.(type) {
	case BatchSource:
		done, err = source.ReleaseMany(ctx, tails)
	case allot.Releaser:
		for _, tail := range tails {
			failed := ctx.Err()
			if failed == nil {
				failed = source.Release(ctx, tail.Tag, tail.Unused)
			}
			if err = cmp.Or(err, failed); failed == nil {
				done++
			}
		}
	}
	if err != nil {
		return fmt.Errorf("the unused IDs of %d of %d tags were not handed back: %w", len(tails)-done, len(tails), err)
	}
	return nil
}
