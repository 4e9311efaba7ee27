package snowflake

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
)

// renewalsPerRunway makes a lease of ten minutes renew every 30 seconds.
const renewalsPerRunway = 20

// Lease returns a generator whose workers are leased from a's database and
// renewed in the background. The first lease fixes the database's layout; any
// other is refused with [allot.ErrUnsafe].
func Lease(ctx context.Context, a *allocator.Allocator, cfg Config) (*Generator, error) {
	cfg, err := cfg.checked()
	switch {
	case err != nil:
		return nil, err
	case a == nil:
		return nil, fmt.Errorf("%w: the allocator is nil; with no database, use Fixed", allot.ErrInvalid)
	case cfg.StateFile != "":
		return nil, fmt.Errorf("%w: a state file is for a fixed worker; name the worker, or leave the file out", allot.ErrInvalid)
	}
	cfg.Holder = holderName(cfg.Holder)
	store := newLeaseStore(sqlDatabase{a.Store()}, cfg)
	g, err := start(ctx, cfg, store, cfg.Runway/renewalsPerRunway)
	if err != nil {
		return nil, err
	}
	// After a failover or a change of region, renew at once.
	g.stopWatching = a.Store().AddWatcher(&counter.Watcher{NewEpoch: g.requestRenewal})
	return g, nil
}

// holderName returns [Config.Holder], or its default, as text that every database
// can store: up to 128 characters of UTF-8, with no zero byte.
func holderName(name string) string {
	if name == "" {
		host, _ := os.Hostname()
		name = fmt.Sprintf("%s:%d", host, os.Getpid())
	}
	name = strings.ToValidUTF8(strings.ReplaceAll(name, "\x00", ""), "?")
	return fmt.Sprintf("%.128s", name)
}

// A leaseDatabase holds the lease tables. It decides nothing: each method reads the
// tables, calls the rule, and commits the rows that the rule returns, all in one
// transaction. It may call the rule several times, and commits only the last answer.
type leaseDatabase interface {
	// commitGrant returns nil only if no failover came between reading and committing.
	commitGrant(ctx context.Context, rule func(leaseTables) (grant, error)) error
	commitRelease(ctx context.Context, rule func(leaseTables) []leaseRow) error

	// recordRewind records a failover, unless one has been recorded since v was read.
	recordRewind(ctx context.Context, v history.View) error
}

// A leaseStore is the [reservationStore] of a generator that leases its workers.
type leaseStore struct {
	db     leaseDatabase
	holder leaseHolder

	lastFailover int64 // the time of the last failover before the latest reservation
}

func newLeaseStore(db leaseDatabase, cfg Config) *leaseStore {
	return &leaseStore{db: db, holder: leaseHolder{Config: cfg, token: rand.Text()}}
}

func (s *leaseStore) reserve(ctx context.Context, req request) (reservation, error) {
	for {
		var (
			g    grant
			view history.View
		)
		err := s.db.commitGrant(ctx, func(tables leaseTables) (_ grant, err error) {
			view = tables.view
			g, err = tables.grant(s.holder, req)
			return g, err
		})
		if err != nil {
			return reservation{}, err
		}
		if !g.rewound {
			g.reservation.abandonPrevious = s.mayBeShared(req.held, view)
			s.lastFailover = view.LastFailover
			return g.reservation, nil
		}
		// Other holders may have lost their leases too. Recording a failover makes them renew.
		if err := s.db.recordRewind(ctx, view); err != nil {
			return reservation{}, err
		}
	}
}

// mayBeShared reports whether another generator may have been given part of held. That
// is so if a loss was noticed only after the database had gone on leasing, or if a
// worker now belongs to another region.
func (s *leaseStore) mayBeShared(held reservation, v history.View) bool {
	if slices.ContainsFunc(v.FailoversAfter(s.lastFailover), func(f history.Failover) bool { return f.Late }) {
		return true
	}
	workers, err := leasableWorkers(s.holder.Layout, v.Region, s.holder.Workers)
	return err != nil || slices.ContainsFunc(held.workers, func(worker int) bool { return !workers.contains(worker) })
}

// release is safe to retry, since it changes only rows that still have this holder's token.
func (s *leaseStore) release(ctx context.Context, lastUsed int64) error {
	return s.db.commitRelease(ctx, func(tables leaseTables) []leaseRow { return tables.release(s.holder.token, lastUsed) })
}
