package allocator

import (
	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
)

// Store leads from a [Sequence] to the row of its tag. The ORM packages are given
// only the sequence, and check that row against the column that it feeds.
func (s *source) Store() *counter.Store { return s.store }

// ordered is the generator of [Allocator.Ordered].
type ordered struct {
	allot.Generator
	source *source
	tag    string
}

// Origin does for an ordered generator what [Sequence.Origin] does for a buffered one.
func (o *ordered) Origin() (allot.Source, string) { return o.source, o.tag }
