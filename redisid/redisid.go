// Package redisid hands out IDs from a counter in Redis. A tag's IDs rise
// strictly across processes, and concurrent callers share one round trip.
//
// Redis counts only through ranges that were reserved in id_generator. So it needs no
// persistence: a restart, an eviction, a flush or a failover leaves a gap, and never a
// duplicate. For the same reason, its IDs never equal those of the tag's segments.
package redisid

import (
	"cmp"
	"runtime"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
)

// Config tunes a [Dispenser]. The zero value works.
type Config struct {
	// Prefix starts every key, as in allot:{order}. All processes on a database
	// must agree on it. Databases that share a Redis should each have their own,
	// or they keep replacing each other's ranges. Default: "allot:".
	Prefix string
}

// A Dispenser hands out the IDs of every tag through one Redis. It is safe for
// concurrent use. Callers share round trips within a Dispenser, so a process
// should keep one.
type Dispenser struct {
	store  *counter.Store
	client redis.Scripter
	prefix string

	takeScript, claimScript, installScript *redis.Script

	batches coalesce.Group
	tags    *tagCache
}

// New returns a dispenser that works until a is closed. It does no I/O.
//
// client is any client of go-redis: single, Sentinel or Cluster. The dispenser never
// closes it. The allocator's Timeout applies to Redis only if the client has
// ContextTimeoutEnabled; otherwise the client's own timeouts do.
func New(a *allocator.Allocator, client redis.Scripter, cfg Config) *Dispenser {
	d := &Dispenser{
		store: a.Store(), client: client, prefix: cmp.Or(cfg.Prefix, "allot:"), tags: new(tagCache),
		takeScript: redis.NewScript(takeScript), claimScript: redis.NewScript(claimScript), installScript: redis.NewScript(installScript),
	}
	stop := d.store.AddWatcher(&counter.Watcher{Drop: d.tags.drop})
	// A Dispenser has no Close, so its watcher is removed when it is garbage collected.
	runtime.AddCleanup(d, func(stop func()) { stop() }, stop)
	return d
}

// Sequence returns the generator of a tag. It does no I/O; an unknown tag shows
// as [allot.ErrUnknownTag] at the first ID, and a Redis that hides its
// replication ID as [allot.ErrUnsafe].
func (d *Dispenser) Sequence(tag string) allot.Generator {
	return new(d.batches.Generator(tag, d.fetch))
}
