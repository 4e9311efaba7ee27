package snowflake

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// renewals is how often a lease is renewed within its runway.
const renewals = 20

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
	if cfg.Holder == "" {
		host, _ := os.Hostname()
		cfg.Holder = fmt.Sprintf("%s:%d", host, os.Getpid())
	}
	cfg.Holder = fmt.Sprintf("%.128s", strings.ToValidUTF8(strings.ReplaceAll(cfg.Holder, "\x00", ""), "?"))
	d := &database{Store: a.Store(), cfg: cfg, token: rand.Text()}
	g, err := start(ctx, cfg, d, cfg.Runway/renewals)
	if err != nil {
		return nil, err
	}
	d.unwatch = d.AddWatcher(&counter.Watcher{NewEpoch: g.askRenewal})
	return g, nil
}

// A database keeps one generator's stretches in the lease tables.
type database struct {
	*counter.Store
	cfg   Config
	token string

	unwatch func()
	since   int64 // the To of the last failover before the latest stretch
}

func (d *database) reserve(ctx context.Context, req request) (stretch, error) {
	var (
		l       ledger
		s       stretch
		rewound bool
	)
	layout := d.cfg.Layout.String()
	grant := func(ctx context.Context, tx *sqltx.Tx) (err error) {
		if l, err = readLedger(ctx, d.Store, tx, true); err != nil {
			return err
		}
		if err := l.view.Writable(); err != nil {
			return err
		}
		if l.Layout != "" && l.Layout != layout {
			return fmt.Errorf("%w: this database's Snowflake layout is %s, and IDs of %s could equal its IDs; use that layout, or another database", allot.ErrUnsafe, l.Layout, layout)
		}
		if err := l.limitTo(d.cfg.Layout, d.cfg.Workers); err != nil {
			return err
		}
		// After a rewind the fence is committed first, as a grant may have to wait for it.
		if s, rewound = (stretch{}), l.secure(req.held); !rewound {
			if s, err = l.grant(d.token, d.cfg.Workers, d.cfg.Runway.Milliseconds(), req); err != nil {
				return err
			}
		}
		// Written every time, so that grants conflict even where locks are per node.
		args := []any{layout, l.Since, l.Fence, l.SpareFence, l.Revision}
		if l.Layout == "" {
			err = tx.Insert(ctx, d.Dialect.InsertFleet(), args...)
		} else {
			err = tx.CompareAndSwap(ctx, d.Dialect.UpdateFleet(), args...)
		}
		for _, w := range s.workers {
			if err == nil {
				err = d.write(ctx, tx, l, lease{w, d.token, d.cfg.Holder, s.from, s.until})
			}
		}
		return err
	}
	err := d.History.Issue(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (history.View, error) {
		err := grant(ctx, tx)
		return l.view, err
	})
	if err != nil {
		return s, err
	}
	if rewound {
		// Other holders hear of it in this way, and move too.
		if err := d.History.RecordRewind(ctx, l.view, "a running process saw its Snowflake lease go back"); err != nil {
			return s, err
		}
		return d.reserve(ctx, req)
	}
	s.displaces = slices.ContainsFunc(l.view.FailoversAfter(d.since), func(f history.Failover) bool { return f.Late })
	s.displaces = s.displaces || slices.ContainsFunc(req.held.workers, func(w int) bool { return !l.owns(w) })
	d.since = l.view.LastFailover
	return s, nil
}

// release may be retried: it touches only rows that still bear this token.
func (d *database) release(ctx context.Context, used int64) error {
	d.unwatch()
	return d.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		l, err := readLedger(ctx, d.Store, tx, true)
		for _, row := range l.leases {
			if err == nil && row.Token == d.token {
				err = d.write(ctx, tx, l, row.released(used))
			}
		}
		return err
	})
}

// write stores a worker's row, if it is still as the ledger has it.
func (d *database) write(ctx context.Context, tx *sqltx.Tx, l ledger, row lease) error {
	args := []any{row.Token, row.Holder, row.From, row.Until, row.Worker}
	switch old, exists := l.leases[row.Worker]; {
	case !exists:
		return tx.Insert(ctx, d.Dialect.InsertLease(), args...)
	case old != row:
		return tx.CompareAndSwap(ctx, d.Dialect.UpdateLease(), append(args, old.Token, old.Until)...)
	}
	return nil
}

func readLedger(ctx context.Context, s *counter.Store, tx *sqltx.Tx, lock bool) (ledger, error) {
	l := ledger{leases: map[int]lease{}}
	if err := tx.Get(ctx, &l.fleet, s.Dialect.SelectFleet(lock)); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return l, err
	}
	var rows []lease
	err := tx.Select(ctx, &rows, sqltext.SelectLeases)
	if err == nil {
		l.view, err = s.History.Read(ctx, tx)
	}
	for _, row := range rows {
		l.leases[row.Worker] = row
	}
	return l, err
}
