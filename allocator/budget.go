package allocator

import "github.com/allot/allot/internal/core/counter"

// Budget returns how many of the tag's IDs all processes together may reserve: burst
// at once, and rate more each second. With a MaxRate of 100, these are 60,000 and 100.
func (t TagInfo) Budget() (burst, rate int64) {
	b := counter.Settings{Limit: t.Limit, MaxRate: t.MaxRate}.Budget()
	return b.Burst, b.Rate
}
