package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// sink keeps the compiler from dropping a loop's results.
var sink atomic.Int64

// bareAdd is the least that any shared counter can cost.
func bareAdd() work {
	counter := new(struct {
		atomic.Int64
		_ [120]byte
	})
	return func(n int) {
		var last int64
		for range n {
			last = counter.Add(1)
		}
		sink.Store(last)
	}
}

// nextLoop calls Next on the concrete type, as a program that keeps its Sequence does.
func nextLoop(b *testing.B, seq *dualbuffer.Sequence) work {
	ctx := b.Context()
	return func(n int) { loop(ctx, b, seq, n) }
}

func loop(ctx context.Context, b *testing.B, seq *dualbuffer.Sequence, n int) {
	var last int64
	for range n {
		id, err := seq.Next(ctx)
		if err != nil {
			b.Error(err)
			return
		}
		last = id
	}
	sink.Store(last)
}

func BenchmarkSegment(b *testing.B) {
	ctx := b.Context()
	a := open(b, migrated(b, testdb.MySQL), "order", "user", "item", "flat-out")
	expect.NoError(b, a.Warm(ctx, "user", "item"))
	orders := a.Sequence("order")

	for _, callers := range []int{1, 2, 64} {
		ours, base := careful.compare(nextLoop(b, orders).among(callers), bareAdd().among(callers))
		headlines.timeRatio(fmt.Sprintf("`Sequence.Next`, %s", plural(callers, "caller")), ours, "atomic add", base, 1.15)
	}
	allocations := testing.AllocsPerRun(1e6, func() { _, _ = orders.Next(ctx) })
	inProcess.atMost("Allocations in `Sequence.Next`", allocations, 0, "%.0f")

	ours, base := careful.compare(func(n int) {
		for range n {
			if _, err := a.Next(ctx, "order"); err != nil {
				b.Fatal(err)
			}
		}
	}, bareAdd())
	inProcess.timeRatio("`Allocator.Next` by tag name", ours, "atomic add", base, 5)

	ids := make([]int64, 1000)
	ours, _ = careful.compare(repeat(b, func() error { return orders.Fill(ctx, ids) }), bareAdd())
	inProcess.atMost("`Fill` of 1,000, per ID", ours/1000, 1, "%.2f ns")

	// The share is at its worst just after a reservation, so look all along.
	var worst float64
	racing := nextLoop(b, a.Sequence("flat-out")).among(64)
	for n := 1000; n < 2e8; n += n / 4 {
		racing(n)
		s := a.TagStats("flat-out")
		worst = max(worst, float64(s.Reserved)/float64(s.Issued))
	}
	inProcess.atMost("IDs reserved per ID issued, 64 callers flat out, worst seen", worst, 33, "%.1f")
}

// A distantSource takes 5 ms to reserve.
type distantSource struct{ allot.Source }

func (s distantSource) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	time.Sleep(5 * time.Millisecond)
	return s.Source.Reserve(ctx, tag, want)
}

func distantPool(tb testing.TB) *dualbuffer.Pool {
	pool, err := dualbuffer.New(distantSource{allottest.NewSource(allottest.Tag{Name: "order"})}, dualbuffer.Config{})
	expect.NoError(tb, err)
	tb.Cleanup(func() { _ = pool.Close() })
	return pool
}

// slowCalls takes two million IDs a second for two seconds, catching up after
// each wait, and counts the batches of a hundred calls that found the buffer empty
// for over a millisecond.
func slowCalls(b *testing.B, seq *dualbuffer.Sequence, stats func() dualbuffer.Stats) (slow float64) {
	const batch, interval = 100, 50 * time.Microsecond
	var waits int64
	start := time.Now()
	for due := time.Duration(0); due < 2*time.Second; due += interval {
		for time.Since(start) < due {
			runtime.Gosched()
		}
		before := time.Now()
		loop(b.Context(), b, seq, batch)
		if took := time.Since(before); stats().Waits > waits {
			if waits = stats().Waits; took > time.Millisecond {
				slow++
			}
		}
	}
	return slow
}

func BenchmarkColdStart(b *testing.B) {
	pool := distantPool(b)
	slow := slowCalls(b, pool.Sequence("order"), func() dualbuffer.Stats { return pool.TagStats("order") })
	reservations.atMost("Waits over 1 ms, cold start to 2 M/s, 5 ms a reservation", slow, 3, "%.0f")

	a := open(b, away(b, migrated(b, testdb.MySQL)), "order")
	slow = slowCalls(b, a.Sequence("order"), func() dualbuffer.Stats { return a.TagStats("order") })
	reservations.atMost("The same on MySQL at 5 ms a round trip", slow, 3, "%.0f")
}

func BenchmarkManyTags(b *testing.B) {
	firstUse := func(n int) (ns, bytes float64) {
		db := migrated(b, testdb.MariaDB)
		tags := insertTags(b, db, n)
		a := open(b, db)
		before, goroutines, start := heap(), runtime.NumGoroutine(), time.Now()
		expect.NoError(b, a.Warm(b.Context(), tags...))
		for _, tag := range tags {
			_, err := a.Next(b.Context(), tag)
			expect.NoError(b, err)
		}
		ns = float64(time.Since(start)) / float64(n)
		bytes = (heap() - before) / float64(n)
		if more := runtime.NumGoroutine() - goroutines; more > 20 {
			b.Errorf("%d tags left %d more goroutines", n, more)
		}
		runtime.KeepAlive(tags)
		return ns, bytes
	}
	few, _ := firstUse(10_000)
	many, bytes := firstUse(100_000)
	reservations.timeRatio("First ID of each of 100,000 tags, MariaDB", many, "of 10,000", few, 1.5)
	inProcess.atMost("Memory for an idle tag", bytes, 1024, "%.0f B")
}

// heap returns the least of a few readings, so as to miss the rows of a reread in progress.
func heap() float64 {
	least := uint64(1 << 63)
	for range 4 {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		least = min(least, m.HeapAlloc)
		time.Sleep(300 * time.Millisecond)
	}
	return float64(least)
}
