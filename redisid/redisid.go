// Package redisid hands out IDs from a counter in Redis. A tag's IDs rise
// strictly across processes, and concurrent callers share one round trip.
//
// Redis counts only through ranges that were reserved in id_generator. So it
// needs no persistence: a restart, an eviction, a flush or a failover leaves a
// gap, never a repeat, and the tag's other generators never give the same IDs.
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

	drawScript, claimScript, installScript *redis.Script

	trips coalesce.Group
	tags  *tags
}

// New returns a dispenser that works until a is closed. client is any client of
// go-redis: single, Sentinel or Cluster. New does no I/O, and client is never
// closed. Unless it has ContextTimeoutEnabled, its own timeouts bound each trip.
func New(a *allocator.Allocator, client redis.Scripter, cfg Config) *Dispenser {
	d := &Dispenser{
		store: a.Store(), client: client, prefix: cmp.Or(cfg.Prefix, "allot:"), tags: new(tags),
		drawScript: redis.NewScript(drawScript), claimScript: redis.NewScript(claimScript), installScript: redis.NewScript(installScript),
	}
	stop := d.store.AddWatcher(&counter.Watcher{Drop: d.tags.drop})
	runtime.AddCleanup(d, func(stop func()) { stop() }, stop)
	return d
}

// Sequence returns the generator of a tag. It does no I/O; an unknown tag shows
// as [allot.ErrUnknownTag] at the first ID, and a Redis that hides its
// replication ID as [allot.ErrUnsafe].
func (d *Dispenser) Sequence(tag string) allot.Generator {
	return new(d.trips.Generator(tag, d.draw))
}
