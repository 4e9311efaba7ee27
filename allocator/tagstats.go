package allocator

import "github.com/allot/allot/dualbuffer"

// TagStats returns the snapshot of one tag's buffer, which is zero if the tag
// is not in use. It does no I/O.
func (a *Allocator) TagStats(tag string) dualbuffer.Stats { return a.pool.TagStats(tag) }
