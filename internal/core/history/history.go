// Package history records which commits a database may have lost. It keeps the
// server's identity, a heartbeat, and the list of failovers. Every scheme asks here,
// and none looks at the server itself.
//
// A scheme works from a [View] and writes through [History.Issue], which returns
// nil only if the write reached the history that the view showed. rule.go lists
// the signs of lost commits.
package history

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/problem"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// FreshFor is how long a reading may be used without reading again. No promotion
	// or restore is that quick, so a stream of writes reads the history only this often.
	FreshFor = 10 * time.Millisecond

	// A write that checked the history itself needs no second check if its reply came
	// this soon. A slower one may have waited for a lock until after the database was sealed.
	promptReply = 500 * time.Millisecond
)

// errStale ends a transaction that found the history different from this process's view.
var errStale = errors.New("the database's history has changed")

// ErrSealed refuses a change to a sealed database.
var ErrSealed error = &problem.Error{
	Kind: allot.ErrUnavailable, Cause: "the database is sealed for a move",
	Remedy: "run `allot db unseal` on the one server that goes on, or `allot db restored` if another copy has been used since",
}

// A View is a snapshot of the history. A process accepts a reading as its view only
// after it has checked the server and recorded any failover.
type View struct {
	Record
	Now       int64 // the database's time, in Unix milliseconds
	Failovers []Failover

	guardKey   string
	sentAt     time.Time // when the SELECT was sent, by this machine's clock
	receivedAt time.Time // when its reply arrived

	// pinned is whether a write under this view cannot reach any other history,
	// because it shares a transaction with the reading or carries the guard.
	pinned bool
}

// Sealed reports whether the database has been sealed for a move.
func (v View) Sealed() bool { return v.SealedAt != 0 }

// Writable refuses a change to a sealed database.
func (v View) Writable() error {
	if v.Sealed() {
		return ErrSealed
	}
	return nil
}

// Guard returns args with the parameters of [sqltext.Dialect.Guard] added.
func (v View) Guard(args ...any) []any {
	if v.guardKey == "" {
		return args
	}
	return append(args, v.guardKey, v.Revision)
}

// A History follows one database. It is safe for concurrent use.
type History struct {
	runner *sqltx.Runner
	logger *slog.Logger
	query  string // selects a reading

	checking chan struct{} // a lock that a context can interrupt; held while check runs

	mu            sync.Mutex        // guards the fields below
	view          View              // the latest that was accepted
	current       bool              // false once a reading has disagreed with view
	servers       map[string]Server // by fingerprint; several if a proxy spreads a cluster
	server        Server            // the one inspected last
	inspectedAt   time.Time         // when that was
	lastHeartbeat time.Time         // on SQLite, the start of the latest heartbeat
	counted       bool              // this process has had its first heartbeat, and is among the record's Processes

	unlogged []Failover // failovers that logFailovers has yet to log
}

// Open checks that the database can keep IDs unique, records a failover if it
// finds one, and writes a first heartbeat.
func Open(ctx context.Context, r *sqltx.Runner, logger *slog.Logger) (*History, error) {
	h := &History{runner: r, logger: logger, query: r.Dialect.SelectHistory(), checking: make(chan struct{}, 1), servers: map[string]Server{}}
	v, err := h.check(ctx, true)
	if errors.Is(err, errLoading) {
		return h, nil // so that Restored can be called
	}
	if err != nil {
		return nil, err
	}
	// This is no error, so that a user who may only read can still list tags. An old
	// heartbeat is safe: it only makes the next jump larger.
	if err := h.HeartbeatIfDue(ctx, v); err != nil && ctx.Err() == nil {
		logger.Warn("allot: cannot write the heartbeat", "error", err)
	}
	return h, nil
}

// Last returns the latest view that was accepted. It does no I/O.
func (h *History) Last() View {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.view
}

// Server returns the server that was inspected last. It does no I/O.
func (h *History) Server() Server {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.server
}

// Read returns the view for a body that runs under [History.Do] or
// [History.Issue]. The body must return its error as it is.
//
// Outside a transaction it costs no round trip if the last reading is fresh, or on
// PostgreSQL, where each write carries the guard instead.
func (h *History) Read(ctx context.Context, tx *sqltx.Tx) (View, error) {
	h.mu.Lock()
	v, current := h.view, h.current
	h.mu.Unlock()
	guarded := h.runner.Dialect == sqltext.Postgres
	if tx.Autocommit && current && !v.Sealed() && (guarded || time.Since(v.sentAt) < FreshFor) {
		v.Now += time.Since(v.receivedAt).Milliseconds()
		if v.pinned = guarded; guarded {
			v.sentAt = time.Now()
		}
		return v, nil
	}
	v, err := h.reread(ctx, tx)
	v.pinned = guarded || !tx.Autocommit
	return v, err
}

// Recent is [History.Read] for a write that does no harm if the view is out of date,
// because [History.Issue] then drops its numbers. It costs no round trip unless a
// reading has disagreed with the view.
func (h *History) Recent(ctx context.Context, tx *sqltx.Tx) (View, error) {
	h.mu.Lock()
	v, current := h.view, h.current
	h.mu.Unlock()
	if !current || v.Sealed() || h.runner.Dialect == sqltext.Postgres {
		return h.Read(ctx, tx)
	}
	v.Now += time.Since(v.receivedAt).Milliseconds()
	return v, nil
}

// Do is [sqltx.Runner.Do] for a body that calls [History.Read]. If the history has
// changed, Do catches up with it and runs the body again.
func (h *History) Do(ctx context.Context, mode sqltx.Mode, body func(context.Context, *sqltx.Tx) error) error {
	return h.retryWhileStale(ctx, func() error { return h.runner.Do(ctx, mode, body) })
}

// Issue is Do for a body that takes numbers, and returns the view that it took them
// under. If the write may have reached another history, such as a replica that was
// promoted a moment ago, its numbers are dropped and the body runs again.
func (h *History) Issue(ctx context.Context, mode sqltx.Mode, body func(context.Context, *sqltx.Tx) (View, error)) error {
	return h.retryWhileStale(ctx, func() error {
		var v View
		err := h.runner.Do(ctx, mode, func(ctx context.Context, tx *sqltx.Tx) (err error) {
			v, err = body(ctx, tx)
			return err
		})
		if err != nil {
			return err
		}
		return h.confirm(ctx, v)
	})
}

func (h *History) retryWhileStale(ctx context.Context, attempt func() error) error {
	for start := time.Now(); ; {
		err := attempt()
		if !errors.Is(err, errStale) {
			return err
		}
		if _, err := h.check(ctx, false); err != nil {
			return err
		}
		if time.Since(start) > 2*h.runner.Timeout() {
			return fmt.Errorf("%w: %w again and again; send all of Allot's traffic to one primary", allot.ErrUnavailable, errStale)
		}
	}
}

// confirm is called right after a write that was based on v. It returns nil if no
// failover, seal or change of region came before the write, and errStale if one may have.
func (h *History) confirm(ctx context.Context, v View) error {
	h.mu.Lock()
	last, current, lastHeartbeat, file := h.view, h.current, h.lastHeartbeat, h.server.File
	h.mu.Unlock()
	fresh := (v.pinned && time.Since(v.sentAt) < promptReply) || (current && time.Since(last.sentAt) < FreshFor)
	if file != "" {
		// A backup of a SQLite file is recognised by its older heartbeat. So a heartbeat must
		// follow the write, or a backup from just before the write would pass for the file.
		fresh = time.Since(lastHeartbeat) < FreshFor
	}
	if !fresh {
		var err error
		if last, err = h.Poll(ctx); err == nil && file != "" {
			err = h.writeHeartbeat(ctx, last)
		}
		if err != nil {
			return err
		}
	}
	if last.Epoch() != v.Epoch() || last.SealedAt != v.SealedAt {
		return errStale
	}
	return nil
}

// Poll reads the history now, and records a failover if it finds one.
func (h *History) Poll(ctx context.Context) (v View, err error) {
	h.mu.Lock()
	inspected := h.inspectedAt
	h.mu.Unlock()
	if time.Since(inspected) > inspectionLife {
		return h.check(ctx, false)
	}
	err = h.runner.Do(ctx, sqltx.UrgentRead|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		v, err = h.reread(ctx, tx)
		return err
	})
	if errors.Is(err, errStale) {
		return h.check(ctx, false)
	}
	return v, err
}
