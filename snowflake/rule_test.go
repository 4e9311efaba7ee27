package snowflake

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot/allot/internal/expect"
)

// Holders start, renew, stall and close, with wrong clocks and too few workers,
// while old copies of the tables come up on new servers.
func TestNoTwoHoldersEverHaveOneWorkerAtOneTime(t *testing.T) {
	type holder struct {
		n            int
		skew, runway int64
		stretches    []stretch
	}
	const second = 1000
	rapid.Check(t, func(t *rapid.T) {
		l := ledger{workers: 1 << rapid.IntRange(0, 3).Draw(t, "bits"), leases: map[int]lease{}}
		now := int64(1e12)
		holders := make([]*holder, 5)
		var all []*holder
		copies := []ledger{l.clone()}

		reserve := func(t *rapid.T) {
			i := rapid.IntRange(0, len(holders)-1).Draw(t, "holder")
			if holders[i] == nil {
				holders[i] = &holder{
					n:      rapid.IntRange(1, min(2, regular(l.workers))).Draw(t, "n"),
					skew:   rapid.SampledFrom([]int64{0, 0, -3600 * second, 90 * second, 700 * second}).Draw(t, "skew"),
					runway: rapid.SampledFrom([]int64{maxRunway, minStretch}).Draw(t, "runway"),
				}
				all = append(all, holders[i])
			}
			h := holders[i]
			req := request{now: now + h.skew, need: now + h.skew}
			if len(h.stretches) > 0 {
				req.held = h.stretches[len(h.stretches)-1]
			}
			l.view.Now = now
			if s, err := l.apply(fmt.Sprintf("%p", h), h.n, h.runway, req); err == nil && rapid.IntRange(0, 9).Draw(t, "reply") < 9 {
				h.stretches = append(h.stretches, s)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"reserve": reserve, "reserve too": reserve,
			"wait": func(t *rapid.T) {
				now += rapid.SampledFrom([]int64{1, 5 * second, 30 * second, 300 * second, 721 * second, 1500 * second}).Draw(t, "ms")
			},
			"stop": func(t *rapid.T) {
				i := rapid.IntRange(0, len(holders)-1).Draw(t, "holder")
				if h := holders[i]; h != nil && rapid.Bool().Draw(t, "clean") {
					l.giveBack(fmt.Sprintf("%p", h), now+h.skew)
					for j := range h.stretches {
						h.stretches[j].until = min(h.stretches[j].until, now+h.skew)
					}
				}
				holders[i] = nil
			},
			"copy": func(*rapid.T) { copies = append(copies, l.clone()) },
			"fail over": func(t *rapid.T) {
				old := rapid.SampledFrom(copies).Draw(t, "copy")
				now++
				l.restore(old, now)
			},
			"": func(t *rapid.T) {
				for i, a := range all {
					for _, b := range all[:i] {
						for _, s := range a.stretches {
							for _, u := range b.stretches {
								if max(s.from, u.from) <= min(s.until, u.until) && slices.ContainsFunc(s.workers, func(w int) bool { return slices.Contains(u.workers, w) }) {
									t.Fatalf("%v overlaps %v", s, u)
								}
							}
						}
					}
				}
			},
		})
	})
}

func TestAGrantWhoseReplyWasLostDoesNotJoinTwoStretches(t *testing.T) {
	l := ledger{workers: 1, leases: map[int]lease{}}
	first := expect.Value(l.apply("a", 1, minStretch, request{}))
	between := expect.Value(l.apply("b", 1, minStretch, request{}))
	expect.Value(l.apply("a", 1, minStretch, request{held: first}))
	if again := expect.Value(l.apply("a", 1, minStretch, request{held: first})); again.from <= between.until {
		t.Errorf("%v overlaps %v", again, between)
	}
}
