package dualbuffer

import (
	"context"
	"maps"
	"slices"
)

// A Watcher is an [allot.Source] that learns when IDs it has given out must no
// longer be issued, as after an advance. A [Pool] over such a source runs Watch
// until the pool is closed.
type Watcher interface {
	// Watch returns when ctx ends. Until then it calls skip with a tag and the
	// highest ID that must not be issued, as often as it likes. tags returns the
	// tags that the pool has in use. Both functions are safe for concurrent use.
	Watch(ctx context.Context, tags func() []string, skip func(tag string, past int64))
}

// watch starts the source's Watch, if it has one.
func (p *Pool) watch() {
	source, ok := p.source.(Watcher)
	if !ok {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	p.loads.Go(func() { source.Watch(ctx, p.tags, p.Skip) })
	p.loads.Go(func() {
		<-p.closing
		stop()
	})
}

func (p *Pool) tags() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.buffers))
}
