// Package allottest helps to test code that uses Allot, and code that
// implements [allot.Source].
package allottest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/allot/allot"
)

// A Tag describes a counter. Only Name is required.
type Tag struct {
	Name    string
	Step    int64 // default: 1000
	MaxStep int64 // default: no cap
	Limit   int64 // default: 2^63-1
}

// A Source is an [allot.Source] that keeps its counters in memory. Put package
// dualbuffer over it to test steps and limits; for plain IDs, use [NewGenerator].
type Source struct {
	mu       sync.Mutex // guards the fields below
	counters map[string]*counter
	err      error
}

type counter struct {
	Tag
	maxID int64
}

var _ allot.Releaser = (*Source)(nil)

// NewSource returns a source with the given tags, each starting at 1.
func NewSource(tags ...Tag) *Source {
	s := &Source{counters: map[string]*counter{}}
	for _, t := range tags {
		s.Add(t)
	}
	return s
}

// Add creates a tag, or changes its settings if it exists.
func (s *Source) Add(t Tag) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Step = cmp.Or(max(t.Step, 0), 1000)
	t.MaxStep = max(cmp.Or(t.MaxStep, 1<<60)/t.Step, 1) * t.Step
	t.Limit = cmp.Or(t.Limit, math.MaxInt64)
	c := cmp.Or(s.counters[t.Name], &counter{})
	c.Tag = t
	s.counters[t.Name] = c
}

// Fail makes every call return err, until it is called with nil.
func (s *Source) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

// Reserve implements [allot.Source].
func (s *Source) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.counters[tag]
	switch {
	case ctx.Err() != nil || s.err != nil:
		return allot.Segment{}, cmp.Or(ctx.Err(), s.err)
	case c == nil:
		return allot.Segment{}, fmt.Errorf("%w %q: add it to the source", allot.ErrUnknownTag, tag)
	case c.maxID >= c.Limit:
		return allot.Segment{}, fmt.Errorf("%w: tag %q has reached its limit, %d", allot.ErrExhausted, tag, c.Limit)
	}
	steps := (min(max(want, 1), c.MaxStep)-1)/c.Step + 1
	first := c.maxID + 1
	c.maxID += min(steps*c.Step, c.Limit-c.maxID)
	return allot.Segment{First: first, Last: c.maxID, Step: c.Step, MaxStep: c.MaxStep}, nil
}

// Release implements [allot.Releaser].
func (s *Source) Release(_ context.Context, tag string, unused allot.Segment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.counters[tag]; s.err == nil && c != nil && c.maxID == unused.Last {
		c.maxID = unused.First - 1
	}
	return s.err
}
