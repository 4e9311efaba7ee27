package service

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/allot/allot"
)

const (
	// cacheTime is how long an answer from the database is reused.
	cacheTime = 4 * time.Second

	// ShortWait is how long a request waits for a read that it can do without. It
	// is under the one second that probes allow by default.
	ShortWait = 800 * time.Millisecond
)

// perTag holds a T for each of some tags. Keep only tags that are known to exist,
// or callers could fill the server's memory with names. The zero value is ready.
type perTag[T any] struct{ m sync.Map }

// find returns the tag's T, or nil.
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

// Cached keeps the latest result of a database query, so that any number of
// requests cost one query at a time, and an outage does not hold them up. The
// zero value is ready.
type Cached[T any] struct {
	mu      sync.Mutex // guards the fields below
	value   T          // from the latest load that succeeded
	err     error      // of the latest load
	at      time.Time  // when that ended
	running *pendingQuery
}

// A pendingQuery is a query in progress.
type pendingQuery struct {
	done    chan struct{}
	overdue time.Time
}

// Get returns a fresh result, or else the last good one with an error. It runs
// query ahead of need, so steady traffic never waits. Other callers wait until
// the query has run for wait.
func (c *Cached[T]) Get(wait time.Duration, query func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.at)
	if age >= cacheTime/2 && c.running == nil {
		c.running = &pendingQuery{done: make(chan struct{}), overdue: time.Now().Add(wait)}
		go c.run(c.running, query)
	}
	if age < cacheTime {
		return c.value, c.err
	}
	l := c.running
	c.mu.Unlock()
	select {
	case <-l.done:
		c.mu.Lock()
		return c.value, c.err
	case <-time.After(time.Until(l.overdue)):
		c.mu.Lock()
		return c.value, fmt.Errorf("%w: the database has not answered in %v", allot.ErrUnavailable, wait)
	}
}

// run needs no deadline of its own: the allocator's timeout bounds every query.
func (c *Cached[T]) run(l *pendingQuery, query func(context.Context) (T, error)) {
	defer close(l.done)
	value, err := query(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = err; err == nil {
		c.value = value
	}
	if c.running == l {
		c.running, c.at = nil, time.Now()
	}
}

// Expire makes the next Get ask again.
func (c *Cached[T]) Expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running, c.at = nil, time.Time{}
}
