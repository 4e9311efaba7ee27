package snowflake

import (
	"cmp"
	"fmt"
	"time"

	"github.com/allot/allot"
)

// A Layout says what the bits of an ID mean. From the highest down:
//
//	0 | clock sequence | time | worker | sequence
//
// The zero value is [Default]. A zero Epoch or Tick takes its value from there, and so
// do the three widths if all of them are zero.
type Layout struct {
	Epoch time.Time     // time zero, on a whole millisecond
	Tick  time.Duration // the unit of time: whole milliseconds, at most a second

	TimeBits     int
	WorkerBits   int // at most 16; the upper half is the data centre, the lower the machine
	SequenceBits int

	// ClockBits is 0, or 2 or 3 for the [ClockSequence] policy. They are the highest
	// bits, so that IDs still rise when the time goes back.
	ClockBits int

	// WorkerLast puts the worker below the sequence, as Sonyflake does.
	WorkerLast bool
}

// Default returns 41 bits of milliseconds from 2024-01-01 UTC, 10 of worker and
// 12 of sequence. It ends in 2093.
func Default() Layout {
	return Layout{Epoch: time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC), Tick: time.Millisecond, TimeBits: 41, WorkerBits: 10, SequenceBits: 12}
}

// Twitter returns the default widths from Twitter's epoch, as Leaf has them. It
// ends in 2080.
func Twitter() Layout { return Layout{Epoch: time.UnixMilli(1288834974657)}.withDefaults() }

// JS returns a 53-bit layout, which JavaScript's numbers hold exactly: 41 bits
// of milliseconds, 5 of worker and 7 of sequence. It ends in 2093.
func JS() Layout { return Layout{TimeBits: 41, WorkerBits: 5, SequenceBits: 7}.withDefaults() }

// JSSeconds returns a 53-bit layout for more workers: 31 bits of seconds, 10 of
// worker and 12 of sequence. It ends in 2092.
func JSSeconds() Layout {
	return Layout{Tick: time.Second, TimeBits: 31, WorkerBits: 10, SequenceBits: 12}.withDefaults()
}

// Sonyflake returns the layout of sony/sonyflake: 39 bits of 10 ms from 2014-09-01,
// 8 of sequence and then 16 of worker, which it calls the machine ID. It ends in
// 2188. For that library's v2, set the epoch to 2025-01-01.
func Sonyflake() Layout {
	return Layout{Epoch: time.Date(2014, 9, 1, 0, 0, 0, 0, time.UTC), Tick: 10 * time.Millisecond, TimeBits: 39, WorkerBits: 16, SequenceBits: 8, WorkerLast: true}
}

// Discord returns the default widths from Discord's epoch, 2015-01-01. Its worker and
// process are the data centre and machine of [Parts]. It ends in 2084, when Discord's
// IDs outgrow an int64.
func Discord() Layout {
	return Layout{Epoch: time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC)}.withDefaults()
}

// withDefaults fills in the zero fields. Clock bits are taken from the default worker bits.
func (l Layout) withDefaults() Layout {
	d := Default()
	if l.Epoch.IsZero() {
		l.Epoch = d.Epoch
	}
	if l.TimeBits == 0 && l.WorkerBits == 0 && l.SequenceBits == 0 {
		l.TimeBits, l.WorkerBits, l.SequenceBits = d.TimeBits, d.WorkerBits-l.ClockBits, d.SequenceBits
	}
	l.Epoch, l.Tick = l.Epoch.UTC(), cmp.Or(l.Tick, d.Tick)
	return l
}

// checked returns the layout with its defaults, or says what is wrong with it.
func (l Layout) checked() (Layout, error) {
	l = l.withDefaults()
	var problem string
	switch {
	case l.ClockBits != 0 && l.ClockBits != 2 && l.ClockBits != 3:
		problem = "give the clock sequence 0, 2 or 3 bits"
	case l.TimeBits < 1 || l.TimeBits > 48:
		problem = "give the time 1 to 48 bits"
	case l.WorkerBits < 0 || l.WorkerBits > 16:
		problem = "give the worker 0 to 16 bits"
	case l.SequenceBits < 1 || l.SequenceBits > 32:
		problem = "give the sequence 1 to 32 bits"
	case l.bits() > 63:
		problem = fmt.Sprintf("it has %d bits; a positive int64 has room for 63", l.bits())
	case l.Tick < time.Millisecond || l.Tick > time.Second || l.Tick%time.Millisecond != 0:
		problem = "make the tick whole milliseconds, up to a second"
	case l.Epoch.Year() < 1970 || l.Epoch.Year() > 9999 || l.Epoch.Nanosecond()%1e6 != 0:
		problem = "put the epoch on a whole millisecond, from 1970 on"
	case l.End().Year() > 9999:
		problem = "it would end after the year 9999; give the time fewer bits"
	default:
		return l, nil
	}
	return l, fmt.Errorf("%w: Snowflake layout %s: %s", allot.ErrInvalid, l, problem)
}

func (l Layout) bits() int { return l.ClockBits + l.TimeBits + l.WorkerBits + l.SequenceBits }

// checkTick refuses a tick that the time bits cannot hold.
func (l Layout) checkTick(tick int64) error {
	switch {
	case tick < 0:
		return fmt.Errorf("%w: the clock reads before the layout's epoch, %s; set the clock, or choose an earlier epoch", allot.ErrInvalid, formatTime(l.Epoch))
	case tick >= 1<<l.TimeBits:
		return fmt.Errorf("%w: the layout's time ran out at %s; check the clock, or move to a layout with more time bits", allot.ErrExhausted, formatTime(l.End()))
	}
	return nil
}

// tickAt returns the tick that holds a Unix millisecond, or -1 before the epoch.
func (l Layout) tickAt(ms int64) int64 {
	if ms -= l.Epoch.UnixMilli(); ms >= 0 {
		return ms / l.Tick.Milliseconds()
	}
	return -1
}

// firstTickFrom returns the first tick that starts at or after a Unix millisecond.
func (l Layout) firstTickFrom(ms int64) int64 { return l.tickAt(ms-1) + 1 }

// startOf returns a tick's first Unix millisecond.
func (l Layout) startOf(tick int64) int64 { return l.Epoch.UnixMilli() + tick*l.Tick.Milliseconds() }

// compose puts an ID together from its fields.
func (l Layout) compose(clockSequence, tick, worker, sequence int64) int64 {
	high := clockSequence<<l.TimeBits | tick
	if l.WorkerLast {
		return (high<<l.SequenceBits|sequence)<<l.WorkerBits | worker
	}
	return (high<<l.WorkerBits|worker)<<l.SequenceBits | sequence
}

// End returns the moment at which the time bits run out.
func (l Layout) End() time.Time {
	l = l.withDefaults()
	return time.UnixMilli(l.startOf(1 << max(l.TimeBits, 0))).UTC()
}

// Worker returns the worker number for a data centre and a machine. In the default
// layout, machine 2 of data centre 1 is worker 34.
func (l Layout) Worker(datacenter, machine int) (int, error) {
	l, err := l.checked()
	if err != nil {
		return 0, err
	}
	datacenters, machines := 1<<(l.WorkerBits/2), l.machinesPerDatacenter()
	if datacenter < 0 || datacenter >= datacenters || machine < 0 || machine >= machines {
		return 0, fmt.Errorf("%w: there is no machine %d of data centre %d; give a data centre from 0 to %d and a machine from 0 to %d",
			allot.ErrInvalid, machine, datacenter, datacenters-1, machines-1)
	}
	return datacenter*machines + machine, nil
}

func (l Layout) machinesPerDatacenter() int { return 1 << (l.WorkerBits - l.WorkerBits/2) }

// Parts are the fields of an ID.
type Parts struct {
	ID         int64     `json:"id,string"`
	Time       time.Time `json:"time"` // in UTC
	Worker     int       `json:"worker"`
	Datacenter int       `json:"datacenter"` // the upper half of Worker
	Machine    int       `json:"machine"`    // the lower half
	Sequence   int64     `json:"sequence"`
	Clock      int       `json:"clock,omitzero"` // the clock sequence
}

// Decode takes an ID apart. It fails with [allot.ErrInvalid] if the ID is not
// positive or has more bits than the layout.
func (l Layout) Decode(id int64) (Parts, error) {
	l, err := l.checked()
	if err != nil {
		return Parts{}, err
	}
	if id < 1 || id>>l.bits() != 0 {
		return Parts{}, fmt.Errorf("%w: %d is not an ID of layout %s, which has positive IDs of %d bits; name the layout that made it", allot.ErrInvalid, id, l, l.bits())
	}
	p := Parts{ID: id}
	take := func(bits int) int64 { // removes the lowest field
		field := id & (1<<bits - 1)
		id >>= bits
		return field
	}
	if l.WorkerLast {
		p.Worker, p.Sequence = int(take(l.WorkerBits)), take(l.SequenceBits)
	} else {
		p.Sequence, p.Worker = take(l.SequenceBits), int(take(l.WorkerBits))
	}
	p.Datacenter, p.Machine = p.Worker/l.machinesPerDatacenter(), p.Worker%l.machinesPerDatacenter()
	p.Time = time.UnixMilli(l.startOf(take(l.TimeBits))).UTC()
	p.Clock = int(id)
	return p, nil
}

// Bounds returns the lowest and highest ID that can be made at or after from and
// before to, for use in SQL's BETWEEN. A tick that is only partly inside the range
// counts in full. It fails with [allot.ErrInvalid] if no ID has such a time, or if the
// layout has clock bits, since its IDs do not sort by time.
func (l Layout) Bounds(from, to time.Time) (lowest, highest int64, err error) {
	switch l, err = l.checked(); {
	case err != nil:
		return 0, 0, err
	case l.ClockBits > 0:
		return 0, 0, fmt.Errorf("%w: IDs with clock bits do not sort by time, so no one range holds a time's IDs; filter on a time column", allot.ErrInvalid)
	case !from.Before(to) || !to.After(l.Epoch) || !from.Before(l.End()):
		return 0, 0, fmt.Errorf("%w: no ID has a time from %s up to %s; give an earlier and a later time that overlap %s to %s",
			allot.ErrInvalid, formatTime(from), formatTime(to), formatTime(l.Epoch), formatTime(l.End()))
	}
	first := max(l.tickAt(from.UnixMilli()), 0)
	last := min(l.tickAt(to.Add(-time.Nanosecond).UnixMilli()), 1<<l.TimeBits-1)
	return max(l.compose(0, first, 0, 0), 1), l.compose(0, last, 1<<l.WorkerBits-1, 1<<l.SequenceBits-1), nil
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
