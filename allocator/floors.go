package allocator

import (
	"context"
	"sync"

	"github.com/allot/allot/internal/core/counter"
)

// Floors tracks the floor of each tag: the highest ID that an advance, a repair or
// a restore has ruled out. It is for a program that passes segments on to other
// processes, as package httpapi does. Those processes must drop the IDs that they
// hold up to the floor. The allocator's own buffers do that by themselves.
//
// It is safe for concurrent use.
type Floors struct {
	store *counter.Store
	stop  func()

	mu   sync.Mutex // guards tags
	tags map[string]floor
}

type floor struct {
	past     int64
	followed bool // the row has been read, and the store reports every later change
}

// WatchFloors starts to track floors, until [Floors.Close]. It does no I/O.
func (a *Allocator) WatchFloors() *Floors {
	f := &Floors{store: a.store, tags: map[string]floor{}}
	f.stop = a.store.AddWatcher(&counter.Watcher{Drop: func(tag string, past int64) { f.raise(tag, floor{past: past}) }})
	return f
}

// Get returns a tag's floor, or 0 if none of its IDs is ruled out. The first call
// for a tag reads the database. Later calls cost nothing, and follow a change within
// a few seconds. If the read fails, Get returns the floor that is known so far
// together with the error.
func (f *Floors) Get(ctx context.Context, tag string) (int64, error) {
	f.mu.Lock()
	known := f.tags[tag]
	f.mu.Unlock()
	if known.followed {
		return known.past, nil
	}
	if err := ctx.Err(); err != nil {
		return known.past, err
	}
	// Check that the tag exists, or callers could make the store follow any name.
	if _, _, err := f.store.Get(ctx, tag); err != nil {
		return known.past, err
	}
	// Read the row again after Follow, so that no advance falls between the two.
	f.store.Follow(tag)
	row, view, err := f.store.Get(ctx, tag)
	if err != nil {
		return known.past, err
	}
	// After a restore, the row shows its new floor only once it has jumped. If the
	// tag has no room to jump, the stored floor still holds.
	jumped, _ := row.AfterJumps(view)
	return f.raise(tag, floor{past: max(row.AdvancedPast, jumped.AdvancedPast), followed: true}), nil
}

// raise records what has been learned of a tag, and returns its floor.
func (f *Floors) raise(tag string, learned floor) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.tags[tag]
	known.past = max(known.past, learned.past)
	known.followed = known.followed || learned.followed
	f.tags[tag] = known
	return known.past
}

// Close stops the tracking. It leaves the allocator open.
func (f *Floors) Close() { f.stop() }
