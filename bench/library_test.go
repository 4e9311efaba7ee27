package bench

import (
	"crypto/aes"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/opaque"
	"github.com/allot/allot/uuids"
)

// workerCap is the time of one ID at the default layout's 4,096 a millisecond.
const workerCap = 1e6 / 4096

func BenchmarkLibrary(b *testing.B) {
	eachSite(b, func(s *site) {
		insert := s.insert()
		nextLoop(s.B, s.alloc.Sequence("segment"))(1e8) // past the cold start, which has rows of its own
		taking(s, s.ticket)(1100)                       // past the first tickets, which take an extra read
		serials := repeat(s, func() error { _, err := s.serial.Next(s.Context()); return err })
		for _, w := range []struct {
			name     string
			ours     work
			baseline string
			base     work
		}{
			{"segment", nextLoop(s.B, s.alloc.Sequence("segment")), "atomic add", bareAdd()},
			{"cursor", func(n int) { cursorLoop(s.Context(), s.B, s.alloc.Sequence("segment").Cursor(), n) }, "atomic add", bareAdd()},
			{"ordered", taking(s, s.ordered), "one INSERT a call", insert},
			{"ticket", taking(s, s.ticket), "one INSERT a call", insert},
			{"serial", serials, "one INSERT a call", insert},
			{"Redis", taking(s, s.inRedis), "one INCR a call", s.incr()},
			{"Snowflake", taking(s, s.flake), "the layout's cap", nil},
		} {
			for _, callers := range []int{1, 256} {
				ours, base := brief.atLeast(callers).compare(w.ours.among(callers), w.base.orCap().among(callers))
				if w.base == nil {
					base = workerCap
				}
				name := w.name + ", " + plural(callers, "caller")
				s.record("library", name, w.baseline, rate, ours, base)
			}
		}
		s.large(insert)
		s.manyTags(insert)
	})
}

// orCap stands in for the Snowflake cap, which is known and needs no measuring.
func (w work) orCap() work {
	if w == nil {
		return bareAdd()
	}
	return w
}

// large times one big Fill of each scheme.
func (s *site) large(insert work) {
	ids := make([]int64, 1e6)
	counting := func(n int) {
		for range n {
			for i := range ids {
				ids[i] = int64(i)
			}
		}
	}
	filling := func(g scheme, n int) work {
		return repeat(s, func() error { return g.Fill(s.Context(), ids[:n]) })
	}
	ours, base := brief.compare(filling(s.segment, len(ids)), counting)
	s.record("library", "segment, a million IDs", "a counting loop", rate, ours/1e6, base/1e6)
	s.record("library", "Snowflake, a million IDs", "the layout's cap", rate, filling(s.flake, len(ids)).mean(1)/1e6, workerCap)
	s.record("library", "Redis, a million IDs", "one INCR a call", rate, filling(s.inRedis, len(ids)).mean(1)/1e6, s.incr().mean(1000))
	one := insert.mean(50)
	s.record("library", "ordered, a million IDs", "one INSERT a call", rate, filling(s.ordered, len(ids)).mean(1)/1e6, one)
	s.record("library", "ticket, 50,000 IDs", "one INSERT a call", rate, filling(s.ticket, 50_000).mean(1)/50_000, one)
	texts := make([]string, len(ids))
	s.record("library", "serial, a million IDs", "one INSERT a call", rate, repeat(s, func() error { return s.serial.Fill(s.Context(), texts) }).mean(1)/1e6, one)
}

func (s *site) manyTags(insert work) {
	tags := insertTags(s, s.db, 10_000)
	if s.far {
		tags = tags[:200]
	}
	warm := repeat(s, func() error { return s.alloc.Warm(s.Context(), tags...) })
	s.record("library", "segment, warming many tags", "one INSERT a tag", rate, warm.mean(1)/float64(len(tags)), insert.mean(50))
	if s.far {
		return
	}
	var counters sync.Map
	for _, tag := range tags {
		counters.Store(tag, new(atomic.Int64))
	}
	// Few enough rounds that no tag leaves its first segment.
	const calls = 1_000_000
	ctx := s.Context()
	ours := work(func(n int) {
		for i := range n {
			if _, err := s.alloc.Next(ctx, tags[i%len(tags)]); err != nil {
				s.Fatal(err)
			}
		}
	})
	base := work(func(n int) {
		for i := range n {
			counter, _ := counters.Load(tags[i%len(tags)])
			counter.(*atomic.Int64).Add(1)
		}
	})
	ours(calls)
	s.record("library", "segment, 10,000 tags in turn", "`sync.Map` and an add", rate, ours.mean(6*calls), base.mean(6*calls))
}

func cpuTime() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func BenchmarkOtherSchemes(b *testing.B) {
	s := newSite(b, testdb.MySQL, false)

	const second = 4_096_000
	cpu := cpuTime()
	one := taking(b, s.flake).mean(2 * second)
	busy := float64(cpuTime()-cpu) / (one * 2 * second)
	otherSchemes.speedRatio("Snowflake, one worker", one, "the layout's cap", workerCap, 0.95)
	otherSchemes.atMost("Share of a core that it uses at the cap", busy, 0.5, "%.2f")
	eight := s.lease(8)
	otherSchemes.speedRatio("Snowflake, 8 leased workers", taking(b, eight).mean(10*second), "one worker's cap", workerCap, 4)
	id, err := eight.Next(b.Context())
	expect.NoError(b, err)
	parts, err := eight.Layout().Decode(id)
	expect.NoError(b, err)
	otherSchemes.atMost("How far its timestamps are then from the clock", time.Since(parts.Time).Abs().Seconds()*1000, 2, "%.1f ms")

	ours, base := careful.atLeast(64).compare(taking(b, s.inRedis).among(64), s.incr().among(64))
	otherSchemes.speedRatio("Redis, 64 callers", ours, "one INCR a call", base, 2)

	secret := make([]byte, 16)
	key, err := opaque.NewKey([]byte("sixteen byte key"))
	expect.NoError(b, err)
	codec, err := opaque.New(key, "order", opaque.Config{Digits: 12})
	expect.NoError(b, err)
	cipher, err := aes.NewCipher(secret)
	expect.NoError(b, err)
	encode := func() error { id = id%1e9 + 1; _, err := codec.Encode(id); return err }
	ours, base = careful.compare(repeat(b, encode), func(n int) {
		for range 10 * n {
			cipher.Encrypt(secret, secret)
		}
	})
	otherSchemes.add("FF1, 12 digits", duration(ours), "ten AES blocks: "+duration(base), fmt.Sprintf("%.2f× the time", ours/base), "≤ 400 ns", met(ours <= 400))
	otherSchemes.atMost("Allocations in FF1", testing.AllocsPerRun(1000, func() { _ = encode() }), 0, "%.0f")

	ours, base = careful.compare(repeat(b, func() error { uuids.NewV7(); return nil }), repeat(b, func() error { _, err := uuid.NewV7(); return err }))
	otherSchemes.timeRatio("UUIDv7", ours, "google/uuid", base, 1.1)
}
