package faults

import (
	"errors"
	"sync"
	"time"
)

// requestInterval is the pause between a client's requests under steady load.
const requestInterval = 150 * time.Millisecond

// A load is steady traffic in the background.
type load struct {
	done chan struct{}
	wg   sync.WaitGroup

	mu   sync.Mutex // guards errs
	errs []error
}

func (f *fleet) load(clients ...*client) *load {
	l := &load{done: make(chan struct{})}
	for _, c := range clients {
		l.add(c)
	}
	f.t.Cleanup(func() { _ = l.stop() })
	return l
}

// add has c take IDs until the load stops or c has ended.
func (l *load) add(c *client) {
	for _, s := range c.fleet.schemes {
		l.wg.Go(func() {
			for !c.ended.Load() {
				if err := c.take(s, s.count()); err != nil && !c.ended.Load() {
					l.mu.Lock()
					l.errs = append(l.errs, err)
					l.mu.Unlock()
				}
				select {
				case <-l.done:
					return
				case <-time.After(requestInterval):
				}
			}
		})
	}
}

// stop waits for the requests under way, and returns the first errors that callers
// saw.
func (l *load) stop() error {
	select {
	case <-l.done:
	default:
		close(l.done)
	}
	l.wg.Wait()
	return errors.Join(l.errs[:min(len(l.errs), 3)]...)
}
