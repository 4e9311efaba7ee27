package httpapi

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/allot/allot"
)

const (
	// fresh is how long an answer from the database is reused.
	fresh = 4 * time.Second

	// patience is how long a request waits for a read that it can do without. It
	// is under the one second that probes allow by default.
	patience = 800 * time.Millisecond
)

// perTag holds a T for each of some tags. Keep only tags that are known to exist.
type perTag[T any] struct{ m sync.Map }

func (p *perTag[T]) find(tag string) *T {
	found, _ := p.m.Load(tag)
	value, _ := found.(*T)
	return value
}

// add returns the tag's T, which is value unless it had one.
func (p *perTag[T]) add(tag string, value *T) *T {
	kept, _ := p.m.LoadOrStore(strings.Clone(tag), value)
	return kept.(*T)
}

func (p *perTag[T]) remove(tag string) { p.m.Delete(tag) }

// recent keeps the latest answer to a question for the database, so that any
// number of requests cost one query at a time, and an outage does not hold them up.
type recent[T any] struct {
	mu      sync.Mutex // guards the fields below
	value   T          // from the latest load that succeeded
	err     error      // of the latest load
	at      time.Time  // when that ended
	loading *flight
}

// A flight is a load in progress.
type flight struct {
	done    chan struct{}
	overdue time.Time
}

// get returns a fresh answer, or else the last good one with an error. It loads
// ahead of need, so steady traffic never waits; otherwise it waits for the load
// until that is wait old.
func (r *recent[T]) get(wait time.Duration, load func(context.Context) (T, error)) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	age := time.Since(r.at)
	if age >= fresh/2 && r.loading == nil {
		r.loading = &flight{done: make(chan struct{}), overdue: time.Now().Add(wait)}
		go r.run(r.loading, load)
	}
	if age < fresh {
		return r.value, r.err
	}
	f := r.loading
	r.mu.Unlock()
	select {
	case <-f.done:
		r.mu.Lock()
		return r.value, r.err
	case <-time.After(time.Until(f.overdue)):
		r.mu.Lock()
		return r.value, fmt.Errorf("%w: the database has not answered in %v", allot.ErrUnavailable, wait)
	}
}

// run needs no deadline of its own: the allocator's timeout bounds every load.
func (r *recent[T]) run(f *flight, load func(context.Context) (T, error)) {
	defer close(f.done)
	value, err := load(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err = err; err == nil {
		r.value = value
	}
	if r.loading == f {
		r.loading, r.at = nil, time.Now()
	}
}

// expire makes the next get ask again.
func (r *recent[T]) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loading, r.at = nil, time.Time{}
}
