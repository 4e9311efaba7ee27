// Package ordertest checks that generators issue IDs in strict order.
package ordertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

// A Call is one successful Fill, between two readings of a clock that every
// caller shares and that never repeats.
type Call struct {
	Start, End int64
	IDs        []int64
}

// Check returns nil exactly if some sequence of steps of one rising counter
// explains the calls: no ID repeats, each call's IDs rise, and a call that starts
// after another has ended has only greater IDs.
func Check(calls []Call) error {
	type issue struct {
		id   int64
		call *Call
	}
	var all []issue
	for i, c := range calls {
		if !slices.IsSorted(c.IDs) {
			return fmt.Errorf("one call's IDs do not rise: %v", c.IDs)
		}
		for _, id := range c.IDs {
			all = append(all, issue{id, &calls[i]})
		}
	}
	slices.SortFunc(all, func(a, b issue) int { return cmp.Compare(a.id, b.id) })
	var previous int64
	latest := issue{call: new(Call)} // of the lower IDs, the one whose call started last
	for _, is := range all {
		switch {
		case is.id <= previous:
			return fmt.Errorf("ID %d is issued twice or is not positive", is.id)
		case is.call.End < latest.call.Start:
			return fmt.Errorf("ID %d was asked for after ID %d had been returned", latest.id, is.id)
		case is.call.Start > latest.call.Start:
			latest = is
		}
		previous = is.id
	}
	return nil
}

// Record starts callers goroutines on each generator, and returns their calls. Each
// goroutine goes on while more returns true for the number of calls that it has made.
func Record(ctx context.Context, clock *atomic.Int64, callers int, more func(made int) bool, gens ...allot.Generator) ([]Call, error) {
	calls, errs := make([][]Call, callers*len(gens)), make([]error, callers*len(gens))
	var wg sync.WaitGroup
	for i := range calls {
		wg.Go(func() {
			for made := 0; errs[i] == nil && more(made); made++ {
				c := Call{Start: clock.Add(1), IDs: make([]int64, 1+(i+made)%3)}
				if errs[i] = gens[i%len(gens)].Fill(ctx, c.IDs); errs[i] == nil {
					c.End = clock.Add(1)
					calls[i] = append(calls[i], c)
				}
			}
		})
	}
	wg.Wait()
	return slices.Concat(calls...), errors.Join(errs...)
}

// During keeps the generators busy while disturb runs, and fails the test on any
// error or breach of order. disturb's argument waits for some more calls to end.
func During(t *testing.T, disturb func(progress func()), gens ...allot.Generator) {
	t.Helper()
	const callers = 3
	var clock atomic.Int64
	var stop atomic.Bool
	var calls []Call
	var err error
	called, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		calls, err = Record(t.Context(), &clock, callers, func(int) bool {
			select {
			case called <- struct{}{}:
			default:
			}
			return !stop.Load()
		}, gens...)
	}()
	progress := func() {
		for range 2 * callers * len(gens) {
			select {
			case <-called:
			case <-done:
			}
		}
	}
	progress()
	disturb(progress)
	progress()
	stop.Store(true)
	<-done
	expect.NoError(t, cmp.Or(err, Check(calls)))
}

// Singly returns a generator that asks gen for one ID at a time, as a lone caller does.
func Singly(gen allot.Generator) allot.Generator { return &singly{Generator: gen} }

type singly struct {
	allot.Generator
	mu sync.Mutex
}

func (s *singly) Fill(ctx context.Context, ids []int64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(ids) && err == nil; i++ {
		ids[i], err = s.Next(ctx)
	}
	return err
}

// Above takes n IDs, fails the test unless they rise from above floor, and
// returns the last.
func Above(t *testing.T, gen allot.Generator, n int, floor int64) int64 {
	t.Helper()
	ids := make([]int64, n)
	expect.NoError(t, gen.Fill(t.Context(), ids))
	for _, id := range ids {
		if id <= floor {
			t.Fatalf("got %d after %d", id, floor)
		}
		floor = id
	}
	return floor
}

// Gives fails the test unless the generator's next IDs are want.
func Gives(t *testing.T, gen allot.Generator, want ...int64) {
	t.Helper()
	ids := make([]int64, len(want))
	if err := gen.Fill(t.Context(), ids); err != nil || !slices.Equal(ids, want) {
		t.Fatalf("got %v, %v; want %v", ids, err, want)
	}
}

// Refuses fails the test unless the generator fails with want, and says each of words.
func Refuses(t *testing.T, gen allot.Generator, want error, words ...string) {
	t.Helper()
	_, err := gen.Next(t.Context())
	expect.Error(t, err, want, words...)
}
