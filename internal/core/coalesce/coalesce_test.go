package coalesce

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/allot/allot/internal/core/coalesce/ordertest"
	"github.com/allot/allot/internal/expect"
)

// A counter is a store that takes the IDs as a batch starts, and whose answer takes a second to arrive.
type counter struct {
	Group
	last, limit int64
	batches     []int
}

var errSpent = errors.New("spent")

func (c *counter) generator() Generator {
	return c.Generator("t", func(ctx context.Context, _ string, ids []int64) (int, error) {
		c.batches = append(c.batches, len(ids))
		if c.limit > 0 {
			ids = ids[:min(int64(len(ids)), c.limit-c.last)]
		}
		n := FillConsecutive(ids, c.last+1)
		c.last += int64(n)
		time.Sleep(time.Second)
		if n == 0 {
			return 0, errSpent
		}
		return n, ctx.Err()
	})
}

type result struct {
	id  int64
	err error
}

// call starts a Next, and returns once that is waiting.
func (c *counter) call(ctx context.Context) <-chan result {
	done := make(chan result, 1)
	go func() {
		id, err := c.generator().Next(ctx)
		done <- result{id, err}
	}()
	synctest.Wait()
	return done
}

func (c *counter) made(t *testing.T, batches ...int) {
	t.Helper()
	synctest.Wait()
	if !slices.Equal(c.batches, batches) || len(c.waiting) != 0 {
		t.Fatalf("made batches of %v and remembers %v; want %v and nothing", c.batches, c.waiting, batches)
	}
}

func expectResult(t *testing.T, got result, id int64, err error) {
	t.Helper()
	if got.id != id || !errors.Is(got.err, err) {
		t.Fatalf("got %v, want %d, %v", got, id, err)
	}
}

func TestCallersWhoMissABatchShareTheNext(t *testing.T) {
	for _, cancellable := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx := context.Background()
			if cancellable {
				ctx = t.Context()
			}
			c := new(counter)
			first, second, third := c.call(ctx), c.call(ctx), c.call(ctx)
			expectResult(t, <-first, 1, nil)
			a, b := <-second, <-third
			if a.id*b.id != 6 || a.id+b.id != 5 {
				t.Fatalf("got %v and %v, want 2 and 3", a, b)
			}
			c.made(t, 1, 2)
		})
	}
}

func TestCancellingEndsOnlyTheCallersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(counter)
		ctx, cancel := context.WithCancel(t.Context())
		underWay, waiting, patient := c.call(ctx), c.call(ctx), c.call(t.Context())
		start := time.Now()
		cancel()
		expectResult(t, <-underWay, 0, context.Canceled)
		expectResult(t, <-waiting, 0, context.Canceled)
		expectResult(t, <-c.call(ctx), 0, context.Canceled)
		if waited := time.Since(start); waited > 0 {
			t.Fatalf("cancelled callers waited %v", waited)
		}
		expectResult(t, <-patient, 2, nil) // 1 was taken before it called
		c.made(t, 1, 1)
	})
}

func TestABatchThatEveryoneLeftIsNotMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(counter)
		ctx, cancel := context.WithCancel(t.Context())
		first, _ := c.call(t.Context()), c.call(ctx)
		cancel()
		expectResult(t, <-first, 1, nil)
		c.made(t, 1)
	})
}

func TestAShortBatchServesWhomItCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &counter{limit: 2}
		first, second, third := c.call(t.Context()), c.call(t.Context()), c.call(t.Context())
		expectResult(t, <-first, 1, nil)
		served, refused := <-second, <-third
		if served.err != nil {
			served, refused = refused, served
		}
		expectResult(t, served, 2, nil)
		expectResult(t, refused, 0, errSpent)
		c.made(t, 1, 2, 1)
	})
}

func TestALargeFillGoesInBoundedBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(counter)
		expect.NoError(t, c.generator().Fill(t.Context(), nil))
		if last := ordertest.Above(t, c.generator(), 2*maxPerCall+5, 0); last != 2*maxPerCall+5 {
			t.Fatalf("the last ID is %d", last)
		}
		c.made(t, maxPerCall, maxPerCall, 5)
	})
}

func TestASlowTagHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(counter)
		slow, start := c.call(t.Context()), time.Now()
		ordertest.Gives(t, c.Generator("other", func(_ context.Context, _ string, ids []int64) (int, error) { return FillConsecutive(ids, 7), nil }), 7)
		if waited := time.Since(start); waited > 0 {
			t.Fatalf("waited %v", waited)
		}
		<-slow
	})
}

func TestAPanicThatItsCallerRecoversFromDoesNotBlockTheTag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(counter)
		func() {
			defer func() { _ = recover() }()
			_, _ = c.Generator("t", func(context.Context, string, []int64) (int, error) { panic("driver") }).Next(context.Background())
		}()
		expectResult(t, <-c.call(t.Context()), 1, nil)
	})
}

func TestOrderIsStrictAmongAnyGroupsOnOneStore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var last, clock atomic.Int64
		most := rapid.IntRange(1, 20).Draw(t, "most IDs a fetch")
		fetch := func(_ context.Context, _ string, ids []int64) (int, error) {
			ids = ids[:min(len(ids), most)]
			defer runtime.Gosched()
			return FillConsecutive(ids, last.Add(int64(len(ids)))-int64(len(ids))+1), nil
		}
		calls, err := ordertest.Record(t.Context(), &clock, rapid.IntRange(1, 8).Draw(t, "callers"), func(made int) bool { return made < 10 },
			new(Group).Generator("t", fetch), new(Group).Generator("t", fetch))
		if err = errors.Join(err, ordertest.Check(calls)); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkLoneCaller(b *testing.B) {
	gen := new(Group).Generator("t", func(_ context.Context, _ string, ids []int64) (int, error) { return len(ids), nil })
	for _, ctx := range []context.Context{context.Background(), b.Context()} {
		b.Run(fmt.Sprint("cancellable=", ctx.Done() != nil), func(b *testing.B) {
			for b.Loop() {
				_, _ = gen.Next(ctx)
			}
		})
	}
}
