package dualbuffer

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot"
)

// Stats is a snapshot of one tag's buffer. Counts run from the pool's start.
type Stats struct {
	Tag string

	Issued       int64 // IDs given to callers
	Reserved     int64 // IDs received from the source
	Reservations int64 // loads that succeeded
	Failures     int64 // loads that failed
	Waits        int64 // calls that found the buffer empty

	Current     int64 // IDs left in the segment being served
	CurrentSize int64 // that segment's full size
	Preloaded   int64 // IDs held beyond it

	// Needed is how many IDs the caller who has waited longest still lacks, or 0 if
	// nobody waits. A source that is low on budget can give just that many.
	Needed int64

	Rate float64 // IDs a second, over about the last half minute

	// Runway is how long the held IDs last at Rate, capped at a year.
	Runway time.Duration

	// Err is why the latest load failed, or nil if it succeeded. FailedAt is when it failed.
	Err      error
	FailedAt time.Time
}

// Held returns how many IDs the buffer has in memory.
func (s Stats) Held() int64 { return s.Current + s.Preloaded }

// Stats returns a snapshot of every tag in use, sorted by tag. A tag is in use once
// it has had a segment. Up to 100 tags whose first load failed within the last
// minute are included too, unless the source said that they do not exist.
func (p *Pool) Stats() []Stats {
	p.mu.Lock()
	failed := p.failed.recent()
	p.mu.Unlock()
	buffers := p.all()
	all := make([]Stats, 0, len(buffers)+len(failed))
	for _, b := range buffers {
		if s := b.stats(); s.Reservations > 0 {
			all = append(all, s)
			delete(failed, s.Tag)
		}
	}
	all = slices.AppendSeq(all, maps.Values(failed))
	slices.SortFunc(all, func(a, b Stats) int { return cmp.Compare(a.Tag, b.Tag) })
	return all
}

// TagStats returns the snapshot of one tag, which is zero if it is not in use.
func (p *Pool) TagStats(tag string) Stats {
	s := Stats{Tag: tag}
	if b := p.find(tag); b != nil {
		if s = b.stats(); s.Reservations > 0 {
			return s
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if failed := p.failed[tag]; isRecent(failed) {
		s.Failures, s.Err, s.FailedAt = failed.Failures, failed.Err, failed.FailedAt
	}
	return s
}

// failedStarts holds the last snapshot of some buffers that never got a segment. The
// pool drops such a buffer, and without this its failure could not be reported.
type failedStarts map[string]Stats

const maxFailedStarts = 100

func isRecent(s Stats) bool { return time.Since(s.FailedAt) < time.Minute }

func (f *failedStarts) record(s Stats) {
	if *f == nil {
		*f = failedStarts{}
	}
	delete(*f, s.Tag)
	if errors.Is(s.Err, allot.ErrUnknownTag) {
		return
	}
	if len(*f) == maxFailedStarts {
		oldest := slices.MinFunc(slices.Collect(maps.Values(*f)), func(a, b Stats) int { return a.FailedAt.Compare(b.FailedAt) })
		delete(*f, oldest.Tag)
	}
	(*f)[s.Tag] = s
}

func (f failedStarts) recent() failedStarts {
	recent := maps.Clone(f)
	maps.DeleteFunc(recent, func(_ string, s Stats) bool { return !isRecent(s) })
	return recent
}

func (b *buffer) stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.snapshot()
}

// snapshot is stats for a caller that holds b.mu.
func (b *buffer) snapshot() Stats {
	var used int64
	if b.windowOpen {
		used = b.issuedFromWindow(b.seq.window.Load().taken.Load())
	}
	s := Stats{
		Tag: b.seq.tag, Issued: b.issued + used, Reserved: b.reserved,
		Reservations: b.reservations, Failures: b.failures, Waits: b.waits, Err: b.lastErr,
	}
	if s.Err != nil {
		s.FailedAt = b.failedAt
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
