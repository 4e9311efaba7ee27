package allocator

import "github.com/allot/allot"

// TagOf returns the allocator and the tag behind a generator that came from
// [Allocator.Sequence] or [Allocator.Ordered]. For any other generator, ok is false.
//
// It lets code that is given only a generator, such as an ORM hook, look at the tag.
func TagOf(g allot.Generator) (a *Allocator, tag string, ok bool) {
	switch g := g.(type) {
	case *ordered:
		return g.allocator, g.tag, true
	case *Sequence:
		from, tag := g.Origin()
		if from, ok := from.(*source); ok {
			return from.allocator, tag, true
		}
	}
	return nil, "", false
}

// ordered is the generator of [Allocator.Ordered].
type ordered struct {
	allot.Generator
	allocator *Allocator
	tag       string
}
