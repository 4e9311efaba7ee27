package bench

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// BenchmarkDistance counts round trips, by timing calls to a database that is so far
// away that nothing else takes any time.
func BenchmarkDistance(b *testing.B) {
	const trip = 100 * time.Millisecond
	for _, kind := range []testdb.Kind{testdb.MySQL, testdb.Postgres} {
		near := migrated(b, kind)
		open(b, near, "order")
		network := testdb.Proxy(b, near.Addr)
		db := near.Via(b, network.Addr)

		a := open(b, db)
		reserve := repeat(b, func() error { _, err := a.Reserve(b.Context(), "order", 0); return err })
		reserve(3)
		network.Latency(trip)
		fewest := reserve.time(1)
		for range 4 { // one of them may meet the heartbeat, and open another connection
			fewest = min(fewest, reserve.time(1))
		}
		most := map[testdb.Kind]float64{testdb.MySQL: 2, testdb.Postgres: 1}[kind]
		reservations.atMost("Round trips for a warm reservation, "+siteNames[kind], float64(fewest/trip), most, "%.0f")

		var (
			processes sync.WaitGroup
			failed    atomic.Int64
			started   = make([]*allocator.Allocator, 30)
		)
		start := time.Now()
		for i := range started {
			processes.Go(func() {
				var err error
				if started[i], err = allocator.Open(b.Context(), db.Driver, db.DSN, allocator.Config{Logger: slog.New(slog.DiscardHandler)}); err == nil {
					b.Cleanup(func() { _ = started[i].Close() })
					_, err = started[i].Next(b.Context(), "order")
				}
				if err != nil {
					failed.Add(1)
				}
			})
		}
		processes.Wait()
		name := fmt.Sprint("30 cold processes on one tag, ", siteNames[kind], " 100 ms away: ")
		reservations.atMost(name+"round trips until all have an ID", float64(time.Since(start)/trip), 30, "%.0f")
		reservations.atMost(name+"failures", float64(failed.Load()), 0, "%.0f")
		network.Latency(0)
	}
}

// BenchmarkWritePath holds the unbuffered schemes and the batches to their unbuffered.
func BenchmarkWritePath(b *testing.B) {
	eachSite(b, func(s *site) {
		if s.far {
			return
		}
		const baseline = "one INSERT a call"
		insert, rounds := s.insert(), effort{rounds: 9, each: 150 * time.Millisecond, least: 1}
		least := 0.8
		if s.db.Driver == "mysql" {
			least = 0.5 // it takes two round trips there
		}
		for _, g := range []scheme{s.ordered, s.ticket} {
			taking(s, g)(1100) // past the first tickets, which take an extra read
			ours, base := rounds.compare(taking(s, g), insert)
			unbuffered.speedRatio(g.name+", 1 caller, "+s.name, ours, baseline, base, least)
			if s.db.Driver == "mysql" {
				ours, base = rounds.atLeast(256).compare(taking(s, g).among(256), insert.among(256))
				unbuffered.speedRatio(g.name+", 256 callers, "+s.name, ours, baseline, base, 4)
			}
		}
		ours, base := rounds.compare(repeat(s, func() error { _, err := s.serial.Next(s.Context()); return err }), insert)
		unbuffered.speedRatio("serial, 1 caller, "+s.name, ours, baseline, base, 0.5)

		// Each round starts from the rows that the last one left, no two of them alike.
		tags := insertTags(s, s.db, 10_000)
		var warming, closing [][2]float64
		for range 5 {
			a := open(s.B, s.db)
			warm := repeat(s, func() error { return a.Warm(s.Context(), tags...) }).mean(1) / float64(len(tags))
			for i, tag := range tags {
				expect.NoError(s, a.Fill(s.Context(), tag, make([]int64, 1+i%500)))
			}
			handBack := repeat(s, a.Close).mean(1) / float64(len(tags))
			one := insert.mean(500)
			warming, closing = append(warming, [2]float64{warm, one}), append(closing, [2]float64{handBack, one})
		}
		ours, base = median(warming)
		reservations.speedRatio("Warming 10,000 tags, "+s.name, ours, "one INSERT a tag", base, 10)
		ours, base = median(closing)
		reservations.speedRatio("`Close` with 10,000 tags, "+s.name, ours, "one INSERT a tag", base, 10)
	})
}
