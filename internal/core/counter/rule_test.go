package counter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

const second = 1000

// A world is one tag on a chain of primaries, with every version that a replica
// could still hold.
type world struct {
	view     View
	versions []Row // the present primary's history; the last is current
	times    []int64
	marks    [3]mark
	segments []allot.Segment
	plain    bool // skip the defence
}

func newWorld(settings Settings) *world {
	w := &world{view: View{Server: "0", Now: 1e12}}
	w.commit(Row{Tag: "t", Settings: settings}.stamp(w.view, 0))
	return w
}

func (w *world) row() Row { return w.versions[len(w.versions)-1] }

func (w *world) commit(r Row) {
	w.versions, w.times = append(w.versions, r), append(w.times, w.view.Now)
}

func (w *world) reserve(process int, want int64) error {
	r := w.row()
	if !w.plain {
		var err error
		if r, _, err = r.secure(w.view, w.marks[process]); err != nil {
			return err
		}
		w.commit(r)
	}
	r, seg, err := r.reserve(w.view, Request{Want: want})
	if _, wait := errors.AsType[*sqltx.NotYetError](err); wait {
		return nil
	}
	if err == nil {
		w.commit(r)
		w.marks[process] = mark{last: seg.Last, server: r.Server, ceiling: r.Ceiling}
		w.segments = append(w.segments, seg)
	}
	return err
}

// failOver promotes a replica that lacks the last lag milliseconds.
func (w *world) failOver(lag int64, restart bool) {
	kept, _ := slices.BinarySearch(w.times, w.view.Now-lag)
	kept = max(kept, 1)
	w.versions, w.times = w.versions[:kept], w.times[:kept]
	w.view.Server += "+"
	if restart {
		w.marks = [3]mark{}
	}
}

// traffic reserves about rate IDs a second for some seconds, in segments of random size.
func (w *world) traffic(t *rapid.T, rate, seconds int64) {
	for end := w.view.Now + seconds*second; w.view.Now < end; {
		pause := rapid.Int64Range(10, 200).Draw(t, "pause")
		if err := w.reserve(int(pause%3), pause*rate); err != nil {
			t.Fatal(err)
		}
		w.view.Now += pause * second
	}
}

func (w *world) overlap() error {
	all := slices.SortedFunc(slices.Values(w.segments), func(a, b allot.Segment) int { return cmp.Compare(a.First, b.First) })
	for i := 1; i < len(all); i++ {
		if all[i].First <= all[i-1].Last {
			return fmt.Errorf("%+v overlaps %+v", all[i], all[i-1])
		}
	}
	return nil
}

// story runs traffic that may surge tenfold inside the interval that a failover
// loses, through a chain of failovers.
func story(t *rapid.T, w *world) {
	rate := rapid.Int64Range(1, 200_000).Draw(t, "rate")
	for range rapid.IntRange(1, 4).Draw(t, "failovers") {
		w.traffic(t, rate, 3600)
		lag := rapid.Int64Range(1, 600).Draw(t, "lag")
		w.traffic(t, rate*rapid.Int64Range(1, 10).Draw(t, "surge"), lag)
		w.failOver((lag+200)*second, rapid.Bool().Draw(t, "restart"))
	}
	w.traffic(t, rate, 600)
}

func TestTheDefaultCeilingSurvivesLagSurgesAndChainsOfFailovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(Settings{Step: 1000})
		story(t, w)
		if err := w.overlap(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestTheSameStoriesRepeatIDsWithoutTheDefence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(Settings{Step: 1000})
		w.plain = true
		story(t, w)
		if w.overlap() == nil {
			t.Fatal("the story lost no reservation, so it tests nothing")
		}
	})
}

func TestAMaxRateSurvivesAnyTrafficAnyLagAndAnyFailovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(Settings{Step: rapid.Int64Range(1, 1e6).Draw(t, "step"), MaxRate: rapid.Int64Range(1, 1e7).Draw(t, "max rate")})
		t.Repeat(map[string]func(*rapid.T){
			"reserve": func(t *rapid.T) {
				if err := w.reserve(rapid.IntRange(0, 2).Draw(t, "process"), rapid.Int64().Draw(t, "want")); err != nil {
					t.Fatal(err)
				}
			},
			"wait": func(t *rapid.T) { w.view.Now += rapid.Int64Range(0, 1e7).Draw(t, "ms") },
			"fail over": func(t *rapid.T) {
				w.failOver(rapid.Int64Range(0, 1e9).Draw(t, "lag"), true)
			},
			"": func(t *rapid.T) {
				if err := w.overlap(); err != nil {
					t.Fatal(err)
				}
			},
		})
	})
}

func TestALivingProcessNeverRepeatsItselfWhateverIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(Settings{Step: 1000})
		for range 20 {
			if err := w.reserve(0, rapid.Int64Range(1, 1e12).Draw(t, "want")); err != nil {
				t.Fatal(err)
			}
			server := w.view.Server
			w.view.Now += rapid.Int64Range(0, 1e4).Draw(t, "ms")
			w.failOver(rapid.Int64Range(0, 1e5).Draw(t, "lag"), false)
			if rapid.Bool().Draw(t, "on the same server") {
				w.view.Server = server
			}
		}
		if err := w.overlap(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAProcessRepairsAJumpThatLandedBelowItsSegments(t *testing.T) {
	w := newWorld(Settings{Step: 1000})
	w.view.Now += second
	if err := w.reserve(0, 50_000_000); err != nil { // far past the ceiling that survives
		t.Fatal(err)
	}
	w.failOver(1, false)
	if err := w.reserve(1, 90_000_000); err != nil {
		t.Fatal(err)
	}
	r, m, err := w.row().secure(w.view, w.marks[0])
	if err != nil || m != repair || r.AdvancedPast < w.row().MaxID {
		t.Fatalf("got move %d, %v, with buffers dropped to %d; want all of them dropped", m, err, r.AdvancedPast)
	}
}

func TestANewcomersSmallSegmentDoesNotLowerTheCeiling(t *testing.T) {
	w := newWorld(Settings{Step: 1000})
	if err := errors.Join(w.reserve(0, 1_000_000), w.reserve(1, 0)); err != nil {
		t.Fatal(err)
	}
	if got := w.row().Ceiling.ID; got != 65_000_000 {
		t.Fatalf("the ceiling is %d", got)
	}
}

func TestAJumpSkipsLessThanADayOfSteadyTraffic(t *testing.T) {
	const rate = 10_000
	w := newWorld(Settings{Step: 1000})
	for range 144 {
		if err := w.reserve(0, rate*600); err != nil {
			t.Fatal(err)
		}
		w.view.Now += 600 * second
	}
	before := w.row().MaxID
	w.failOver(0, true)
	r, _, err := w.row().secure(w.view, mark{})
	if skipped := r.MaxID - before; err != nil || skipped < 600*rate || skipped > 86400*rate {
		t.Fatalf("skipped %d, %v", skipped, err)
	}
}

func TestASegmentObeysTheStepTheCapAndTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := Row{MaxID: rapid.Int64Min(0).Draw(t, "max_id"), Settings: Settings{
			Step:    rapid.Int64Range(1, math.MaxInt32).Draw(t, "step"),
			MaxStep: rapid.Int64Min(0).Draw(t, "max step"),
			Limit:   rapid.Int64Min(0).Draw(t, "limit"),
		}}
		after, seg, err := r.reserve(View{Server: "a", Now: 1e12}, Request{Want: rapid.Int64().Draw(t, "want")})
		left := r.Highest() - r.MaxID
		switch size := seg.Len(); {
		case left <= 0:
			if !errors.Is(err, allot.ErrExhausted) {
				t.Fatalf("got %+v, %v past the limit", seg, err)
			}
		case err != nil || seg.First != r.MaxID+1 || seg.Last != after.MaxID || size < 1 || size > left:
			t.Fatalf("got %+v, %v", seg, err)
		case size%r.Step != 0 && size != left:
			t.Fatalf("%d is not whole steps", size)
		case size > r.Step && (size > left/limitShare || (r.MaxStep > 0 && size > r.MaxStep)):
			t.Fatalf("%d is too large", size)
		case after.Ceiling.ID < after.MaxID:
			t.Fatalf("the ceiling, %d, is below the counter", after.Ceiling.ID)
		}
	})
}
