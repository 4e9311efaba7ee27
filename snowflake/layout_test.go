package snowflake

import (
	"encoding/json"
	"errors"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

func TestDecodeGivesEachFieldAndJSONCarriesTheIDAsAString(t *testing.T) {
	id := int64(1577836800123-1288834974657)<<22 | 11<<17 | 21<<12 | 4095
	const want = `{"id":"1212161512560877567","time":"2020-01-01T00:00:00.123Z","worker":373,"datacenter":11,"machine":21,"sequence":4095}`
	if got := string(expect.Value(json.Marshal(expect.Value(Twitter().Decode(id))))); got != want || expect.Value(Twitter().Worker(11, 21)) != 373 {
		t.Errorf("got %s", got)
	}
	for _, id := range []int64{0, -1, 1 << 53} {
		expect.Error(t, expect.ErrorOf(JS().Decode(id)), allot.ErrInvalid, "53 bits")
	}
	expect.Error(t, expect.ErrorOf(Default().Worker(0, 32)), allot.ErrInvalid, "0 to 31")
}

func TestPresetsReadTheIDsOfTheirOriginalGenerators(t *testing.T) {
	// The example in Discord's API reference.
	want := Parts{ID: 175928847299117063, Time: time.Date(2016, 4, 30, 11, 18, 25, 796e6, time.UTC), Worker: 32, Datacenter: 1, Sequence: 7}
	if got := expect.Value(Discord().Decode(want.ID)); got != want {
		t.Errorf("Discord: got %+v", got)
	}
	// Made by sony/sonyflake v1.2.0.
	want = Parts{ID: 653245102822855220, Time: time.Date(2027, 1, 2, 12, 47, 3, 50e6, time.UTC), Worker: 0x1234, Datacenter: 0x12, Machine: 0x34, Sequence: 5}
	if got := expect.Value(Sonyflake().Decode(want.ID)); got != want {
		t.Errorf("Sonyflake: got %+v", got)
	}
}

func TestBoundsHoldExactlyTheIDsOfATimeRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := rapid.SampledFrom([]Layout{Default(), Twitter(), JS(), JSSeconds(), Sonyflake(), Discord()}).Draw(t, "layout")
		from := l.Epoch.Add(time.Duration(rapid.Int64Range(2e9, 2e18).Draw(t, "from")))
		to := from.Add(time.Duration(rapid.Int64Range(1, 1e15).Draw(t, "length")))
		lowest, highest, err := l.Bounds(from, to)
		if err != nil {
			t.Fatal(err)
		}
		touches := func(id int64) bool {
			start := expect.Value(l.Decode(id)).Time
			return start.Before(to) && start.Add(l.Tick).After(from)
		}
		if touches(lowest-1) || !touches(lowest) || !touches(highest) || touches(highest+1) {
			t.Fatalf("got %d to %d", lowest, highest)
		}
	})
	if lowest, highest, err := Default().Bounds(time.Time{}, Default().End().AddDate(500, 0, 0)); lowest != 1 || highest != math.MaxInt64 {
		t.Errorf("all time is %d to %d, %v", lowest, highest, err)
	}
	_, _, err := Default().Bounds(time.Time{}, Default().Epoch)
	expect.Error(t, err, allot.ErrInvalid, "no ID has a time")
	_, _, err = Layout{ClockBits: 2}.Bounds(time.Time{}, time.Now())
	expect.Error(t, err, allot.ErrInvalid, "do not sort by time")
}

func TestParseLayout(t *testing.T) {
	for text, want := range map[string]Layout{
		" Leaf\r\n":                           Twitter(),
		"epoch=1288834974657":                 Twitter(),
		"js, Epoch=2024-01-01t08:00:00+08:00": JS(),
		"Discord":                             {Epoch: time.UnixMilli(1420070400000)},
		"time=39,worker=16,sequence=8,tick=10ms,epoch=2014-09-01,last=worker": Sonyflake(),
		"time=31,tick=1s":       JSSeconds(),
		"worker = 8, clock = 2": {ClockBits: 2},
	} {
		if got, err := ParseLayout(text); got != want.withDefaults() {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "sony", "last=time", "time=41,js", "time=40,time=41", "clock=2", "clock=1,worker=9", "tick=0", "tick=1500us", "tick=2s", "worker=-1",
		"time=0,worker=0,sequence=0", "epoch=2020", "epoch=1288834974", "epoch=2020-01-01T00:00:00", "epoch=0001-01-01", "time=48,worker=0",
	} {
		expect.Error(t, expect.ErrorOf(ParseLayout(text)), allot.ErrInvalid, "layout")
	}
}

func FuzzParseLayout(f *testing.F) {
	for _, seed := range []string{"js,epoch=2020-01-01", "time=39,worker=16,sequence=8,tick=10ms,epoch=1409529600000", Twitter().String(), "sonyflake"} {
		f.Add(seed, int64(math.MaxInt64))
	}
	f.Fuzz(func(t *testing.T, text string, id int64) {
		l, err := ParseLayout(text)
		if err != nil {
			if !errors.Is(err, allot.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		if again, err := ParseLayout(l.String()); again != l {
			t.Fatalf("%v came back as %v, %v", l, again, err)
		}
		if p, err := l.Decode(id); err == nil && l.compose(int64(p.Clock), l.tickAt(p.Time.UnixMilli()), int64(p.Worker), p.Sequence) != id {
			t.Fatalf("%d decoded as %+v", id, p)
		}
	})
}
