package dualbuffer

import (
	"cmp"
	"slices"
	"time"
)

// Stats is a snapshot of one tag's buffer. Counts run from the pool's start.
type Stats struct {
	Tag string

	Issued       int64 // IDs given to callers
	Reserved     int64 // IDs received from the source
	Reservations int64 // loads that succeeded
	Failures     int64 // loads that failed
	Waits        int64 // calls that found the buffer dry

	Current     int64 // IDs left in the segment being served
	CurrentSize int64 // that segment's full size
	Preloaded   int64 // IDs held beyond it

	// Needed is how many IDs the caller who has waited longest still lacks, or 0 if
	// nobody waits. A source that is short of IDs can give just that many.
	Needed int64

	Rate float64 // IDs a second, over about the last half minute

	// Runway is how long the held IDs last at Rate, capped at a year.
	Runway time.Duration

	// Err is why the latest load failed, or nil if it succeeded.
	Err error
}

// Stats returns a snapshot of every tag in use, sorted by tag.
func (p *Pool) Stats() []Stats {
	var all []Stats
	for _, b := range p.all() {
		if s := b.stats(); s.Reservations > 0 {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b Stats) int { return cmp.Compare(a.Tag, b.Tag) })
	return all
}

// TagStats returns the snapshot of one tag, which is zero if it is not in use.
func (p *Pool) TagStats(tag string) Stats {
	if b := p.find(tag); b != nil {
		return b.stats()
	}
	return Stats{Tag: tag}
}

func (b *buffer) stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	var used int64
	if b.windowOpen {
		used = b.issuedFromWindow(b.seq.window.Load().taken.Load())
	}
	s := Stats{
		Tag: b.seq.tag, Issued: b.issued + used, Reserved: b.reserved,
		Reservations: b.reservations, Failures: b.failures, Waits: b.waits, Err: b.lastErr,
	}
	s.Rate = b.traffic.observed(time.Now(), s.Issued).rate()
	if w := b.oldestWaiter(); w != nil {
		s.Needed = max(int64(len(w.ids)), w.block.need, 1)
	}
	held := b.held() - used
	if held > 0 {
		s.Current = b.queue[0].Len() - used
		s.CurrentSize = b.queue[0].Len() + b.frontUsed
		s.Preloaded = held - s.Current
		const year = 365 * 24 * 60 * 60
		s.Runway = time.Duration(min(float64(held)/s.Rate, year) * float64(time.Second))
	}
	return s
}
