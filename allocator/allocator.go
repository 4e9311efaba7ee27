// Package allocator hands out unique IDs from the id_generator table of a
// MySQL, MariaDB, PostgreSQL or SQLite database. A process reserves a segment
// of a tag, serves it from memory, and loads the next before it runs out.
//
// Create the table with package migrations, and import the database's driver
// as for any use of [database/sql].
package allocator

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/coalesce"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/searchpath"
)

// poolSize is the size of the pool that [Open] makes.
const poolSize = 4

// Config tunes an [Allocator]. The zero value works.
type Config struct {
	// Warm lists tags to load at start, so that their first IDs need no wait.
	Warm []string

	// Preload is the share of a segment that is left when the next one starts to
	// load, above 0 and at most 1. Default: 0.1.
	Preload float64

	// Runway is how much of its recent traffic a tag keeps in memory, and so the
	// database outage that it rides out. Default: 10 minutes.
	Runway time.Duration

	// Timeout is how long a reservation is retried before its callers get
	// [allot.ErrUnavailable]. One attempt may take half of it. Default: 10 seconds.
	Timeout time.Duration

	// Logger receives failed loads, failovers and repairs. Default: [slog.Default].
	Logger *slog.Logger
}

// A Sequence is the buffered [allot.Generator] of one tag.
type Sequence = dualbuffer.Sequence

// An Allocator hands out the IDs of every tag in one database. It is safe for
// concurrent use; a process needs only one.
type Allocator struct {
	store   *counter.Store
	pool    *dualbuffer.Pool
	close   func() error
	batches coalesce.Group // shared by the callers of Ordered
}

var _ allot.Source = (*Allocator)(nil)

// New returns an allocator on the application's own pool, which it never
// closes. It keeps one of db's connections aside, so that a refill never waits
// behind transactions that are themselves waiting for IDs. It fails as [Open]
// does, and also if db allows only one connection.
func New(ctx context.Context, db *sql.DB, cfg Config) (*Allocator, error) {
	switch {
	case db == nil:
		return nil, fmt.Errorf("%w: the *sql.DB is nil", allot.ErrInvalid)
	case db.Stats().MaxOpenConnections == 1:
		return nil, fmt.Errorf("%w: the pool allows one connection, so a transaction that needs an ID would deadlock with the refill; allow two, or use allocator.Open", allot.ErrInvalid)
	}
	return start(ctx, db, 1, func() error { return nil }, cfg)
}

func start(ctx context.Context, db *sql.DB, conns int, closeDB func() error, cfg Config) (*Allocator, error) {
	if cfg.Timeout < 0 {
		return nil, errors.Join(fmt.Errorf("%w: Timeout is %v; give a positive duration", allot.ErrInvalid, cfg.Timeout), closeDB())
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	src := &source{reported: map[string]int64{}}
	pool, err := dualbuffer.New(src, dualbuffer.Config{Preload: cfg.Preload, Runway: cfg.Runway, Logger: cfg.Logger})
	if err != nil {
		return nil, errors.Join(err, closeDB())
	}
	s, err := counter.Open(ctx, db, counter.Config{Conns: conns, Timeout: cmp.Or(cfg.Timeout, 10*time.Second), Logger: cfg.Logger})
	if err != nil {
		return nil, errors.Join(searchpath.Explain(ctx, db, err), closeDB())
	}
	src.store, src.pool = s, pool
	s.AddWatcher(&counter.Watcher{Drop: pool.Skip})

	var watching sync.WaitGroup
	watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	watching.Go(func() { s.Watch(watchCtx) })

	a := &Allocator{store: s, pool: pool}
	src.allocator = a
	a.close = sync.OnceValue(func() error {
		err := pool.Close()
		stopWatching()
		watching.Wait()
		s.Close()
		return errors.Join(err, closeDB())
	})
	if err := a.Warm(ctx, cfg.Warm...); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// Store is for Allot's own schemes, such as packages serial and snowflake, which share
// the allocator's connections and its history of failovers. Programs have no use for
// it: its type is internal, and changes in any release.
func (a *Allocator) Store() *counter.Store { return a.store }

// Sequence returns the generator of a tag. It does no I/O; an unknown tag shows
// as [allot.ErrUnknownTag] at the first ID.
func (a *Allocator) Sequence(tag string) *Sequence { return a.pool.Sequence(tag) }

// Next returns one ID of a tag. Keeping the tag's [Sequence] saves a map lookup.
func (a *Allocator) Next(ctx context.Context, tag string) (int64, error) {
	return a.pool.Next(ctx, tag)
}

// Fill sets every element of ids to a new ID of a tag, in rising order.
func (a *Allocator) Fill(ctx context.Context, tag string, ids []int64) error {
	return a.pool.Sequence(tag).Fill(ctx, ids)
}

// Warm waits until each of the tags has IDs in memory. It loads many tags in batches.
func (a *Allocator) Warm(ctx context.Context, tags ...string) error {
	// A batch locks its rows for two round trips, so a few tags are better loaded one by one.
	const fewestBatched = 16
	if len(tags) >= fewestBatched {
		batches := slices.Collect(slices.Chunk(slices.Sorted(slices.Values(tags)), counter.BatchSize))
		if err := inParallel(ctx, batches, a.pool.Preload); err != nil {
			return err
		}
		tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return a.pool.TagStats(tag).Current > 0 })
	}
	return inParallel(ctx, tags, a.pool.Warm)
}

// inParallel calls do for each item, a few at a time, up to the first error.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(poolSize)
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error { return do(ctx, item) })
	}
	interrupted := ctx.Err()
	return cmp.Or(group.Wait(), interrupted)
}

// Check returns nil if the allocator could reserve IDs now: the database answers,
// is the primary, and is not sealed. It costs one query and takes no ID.
//
// Buffered IDs are still served while Check fails, so use it to report health and
// not to take a process out of service.
func (a *Allocator) Check(ctx context.Context) error {
	v, err := a.store.History.Poll(ctx)
	if err != nil {
		return err
	}
	return v.Writable()
}

// Reserve takes a segment straight from the database, for the caller to issue.
// It makes the allocator an [allot.Source].
func (a *Allocator) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	return a.store.Reserve(ctx, tag, counter.Request{Want: want})
}

// Close hands back each tag's unused IDs if nobody has reserved since, and ends
// the allocator's connections. An error means only that a gap was left.
func (a *Allocator) Close() error { return a.close() }

// Stats is a snapshot of an allocator. Counts run from its start.
type Stats struct {
	Reservations int64 // segments reserved
	Retries      int64 // attempts repeated after a conflict or a lost connection
	Jumps        int64 // counters moved up after a failover
	Repairs      int64 // counters found deleted, or below what this process had reserved

	// Failovers counts those in the database's history, as of the last heartbeat.
	// LastFailover is when the latest was recorded, or zero.
	Failovers    int64
	LastFailover time.Time

	Tags []dualbuffer.Stats // the tags in use, sorted
}

// Stats returns a snapshot. It does no I/O.
func (a *Allocator) Stats() Stats {
	c, v := a.store.Counts(), a.store.History.Last()
	return Stats{
		Reservations: c.Reservations, Retries: c.Retries, Jumps: c.Jumps, Repairs: c.Repairs,
		Failovers: int64(len(v.Failovers)), LastFailover: timeOf(v.LastFailover), Tags: a.pool.Stats(),
	}
}
