// Package dualbuffer serves the IDs of any [allot.Source] from memory. For each
// tag it issues from one segment while the next loads in the background, and it
// sizes segments so that a busy tag can ride out an outage of the source.
//
// Programs that keep their counters in SQL use package allocator, which is
// built on this one.
package dualbuffer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
)

// closeTimeout bounds each of the two things that Close waits for: loads in
// flight, and the hand-back.
const closeTimeout = 3 * time.Second

// Config tunes a [Pool]. The zero value works.
type Config struct {
	// Preload is the share of a segment that is left when the next one starts to
	// load, above 0 and at most 1. Default: 0.1.
	Preload float64

	// Runway is how much of its recent traffic a tag keeps in memory, and so the
	// outage that it rides out. Default: 10 minutes.
	Runway time.Duration

	// Logger receives failed loads. Default: [slog.Default].
	Logger *slog.Logger
}

// A Pool holds one buffer for each tag in use. It is safe for concurrent use.
type Pool struct {
	source      allot.Source
	cfg         Config
	emptyWindow *window // has no IDs, so a new Sequence starts on the slow path

	// byName is a read-only copy of buffers, so that a lookup needs no lock. It may lack
	// the newest tags.
	byName atomic.Pointer[index]

	loads   sync.WaitGroup
	loadCtx context.Context
	abort   context.CancelFunc
	closing chan struct{}

	mu      sync.Mutex // guards the fields below; taken before any buffer's mu
	buffers map[string]*buffer
	misses  int // lookups that byName could have served had it been current
	closed  bool
	failed  failedStarts
}

// New returns a pool over source. It does no I/O, and never closes source.
func New(source allot.Source, cfg Config) (*Pool, error) {
	if !(cfg.Preload >= 0 && cfg.Preload <= 1) {
		return nil, fmt.Errorf("%w: Preload is %v; give a share between 0 and 1, such as 0.1", allot.ErrInvalid, cfg.Preload)
	}
	if cfg.Runway < 0 {
		return nil, fmt.Errorf("%w: Runway is %v; give a positive duration", allot.ErrInvalid, cfg.Runway)
	}
	cfg = cfg.withDefaults()
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())

	p := &Pool{source: source, cfg: cfg, emptyWindow: &window{}, closing: make(chan struct{}), buffers: map[string]*buffer{}}
	p.loadCtx, p.abort = context.WithCancel(context.Background())
	p.byName.Store(&index{})
	p.watch()
	return p, nil
}

// Sequence returns the generator of a tag. It does no I/O, and the pool keeps
// nothing for the tag until the source has given it a segment.
func (p *Pool) Sequence(tag string) *Sequence {
	if s := p.byName.Load().find(tag); s != nil {
		return s
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.buffers[tag]
	if b == nil {
		return newSequence(p, tag)
	}
	// Copying once per len(buffers) misses keeps the cost of adding tags linear.
	if p.misses++; p.misses >= len(p.buffers) {
		p.byName.Store(newIndex(p.buffers))
		p.misses = 0
	}
	return b.seq
}

// Next returns one ID of a tag. See [Sequence.Next].
func (p *Pool) Next(ctx context.Context, tag string) (int64, error) {
	s := p.byName.Load().find(tag)
	if s == nil {
		s = p.Sequence(tag)
	}
	return s.Next(ctx)
}

// Warm waits until the tag has IDs in memory, without issuing any.
func (p *Pool) Warm(ctx context.Context, tag string) error {
	return p.Sequence(tag).fillSlow(ctx, nil)
}

// Skip drops the tag's buffered IDs up to and including past.
func (p *Pool) Skip(tag string, past int64) {
	if b := p.find(tag); b != nil {
		b.skip(past)
	}
}

// Close makes every call fail with [allot.ErrClosed]. If the source is an
// [allot.Releaser], it then offers each tag's unused tail back, once. It takes
// at most six seconds. An error means only that a gap was left, and says for how
// many tags.
func (p *Pool) Close() error {
	p.mu.Lock()
	wasClosed := p.closed
	p.closed = true
	p.mu.Unlock()
	if wasClosed {
		return nil
	}
	close(p.closing)
	buffers := p.all()
	for _, b := range buffers {
		b.close()
	}
	// A load in flight gets time to finish: its segment is the tail to hand back.
	grace := time.AfterFunc(closeTimeout, p.abort)
	p.loads.Wait()
	grace.Stop()
	p.abort()

	return p.handBack(buffers)
}

func (p *Pool) find(tag string) *buffer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.buffers[tag]
}

func (p *Pool) all() []*buffer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.buffers))
}

// lock returns the tag's buffer with its mu held, making it if need be.
func (p *Pool) lock(tag string) (*buffer, error) {
	for {
		p.mu.Lock()
		if p.closed {
			p.mu.Unlock()
			return nil, allot.ErrClosed
		}
		b := p.buffers[tag]
		if b == nil {
			b = newBuffer(p, tag)
			p.buffers[tag] = b
		}
		p.mu.Unlock()

		b.mu.Lock()
		if !b.closed {
			return b, nil
		}
		b.mu.Unlock()
	}
}

// forget removes a buffer that never got a segment, so that requests for
// unknown tags leave nothing behind.
func (p *Pool) forget(b *buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed && !b.loading && b.reservations == 0 {
		b.closed = true
		delete(p.buffers, b.seq.tag)
		p.failed.record(b.snapshot())
	}
}
