package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/allot/allot"
)

const (
	// cacheTime is how long an answer from the database is reused.
	cacheTime = 4 * time.Second

	// ShortWait is how long a request waits for a read that it can do without. It
	// is under the one second that a Kubernetes probe allows by default.
	ShortWait = 800 * time.Millisecond
)

// Cached keeps the latest result of a database query, so that any number of
// requests cost one query at a time, and an outage does not hold them up. The
// zero value is ready.
type Cached[T any] struct {
	mu      sync.Mutex // guards the fields below
	value   T          // from the latest query that succeeded
	err     error      // of the latest query
	at      time.Time  // when that ended
	running *pendingQuery
}

// A pendingQuery is a query in progress.
type pendingQuery struct {
	done     chan struct{}
	deadline time.Time
}

// Get returns the result of query from the last four seconds. Once a result is two
// seconds old, Get runs query again in the background, so steady traffic never waits.
// Without a recent result it waits for the query, until that has run for wait. If the
// query fails or is late, Get returns the last good value together with an error.
func (c *Cached[T]) Get(wait time.Duration, query func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.at)
	if age >= cacheTime/2 && c.running == nil {
		c.running = &pendingQuery{done: make(chan struct{}), deadline: time.Now().Add(wait)}
		go c.run(c.running, query)
	}
	if age < cacheTime {
		return c.value, c.err
	}
	pending := c.running
	c.mu.Unlock()
	select {
	case <-pending.done:
		c.mu.Lock()
		return c.value, c.err
	case <-time.After(time.Until(pending.deadline)):
		c.mu.Lock()
		return c.value, fmt.Errorf("%w: the database has not answered in %v", allot.ErrUnavailable, wait)
	}
}

// run needs no deadline of its own: the allocator's timeout bounds every query.
func (c *Cached[T]) run(pending *pendingQuery, query func(context.Context) (T, error)) {
	defer close(pending.done)
	value, err := query(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = err; err == nil {
		c.value = value
	}
	if c.running == pending { // or else Expire was called meanwhile, and the result may be stale
		c.running, c.at = nil, time.Now()
	}
}

// Expire makes the next Get ask again.
func (c *Cached[T]) Expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running, c.at = nil, time.Time{}
}
