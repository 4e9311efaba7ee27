package dualbuffer

import (
	"slices"

	"github.com/allot/allot"
)

// Origin returns the source that s takes its IDs from, and its tag there.
func (s *Sequence) Origin() (source allot.Source, tag string) { return s.pool.source, s.tag }

// Buffered returns the IDs that s holds in memory and has not issued, in rising
// order. It is a snapshot: other callers may take them at any moment.
func (s *Sequence) Buffered() []allot.Segment {
	b := s.pool.find(s.tag)
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	held := slices.Clone(b.queue)
	if !b.windowOpen {
		return held
	}
	used := b.issuedFromWindow(b.seq.window.Load().taken.Load())
	if used == held[0].Len() {
		return held[1:]
	}
	held[0].First += used
	return held
}
