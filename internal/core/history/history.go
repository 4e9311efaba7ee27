// Package history keeps the one account of what a database may have lost: which
// server it is on, a heartbeat, and the list of failovers. Every scheme asks here,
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
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// FreshFor is how long a reading stands for the present. No replica is promoted and
	// no dump is loaded within it, so a stream of writes reads the history only this often.
	FreshFor = 10 * time.Millisecond

	// A write that checked the history itself is good if its reply came this soon.
	// Otherwise it may have waited for a lock until after a seal.
	prompt = 500 * time.Millisecond
)

// errStale ends a transaction whose reading this process has yet to accept.
var errStale = errors.New("the database's history has changed")

// A View is the history as a process has accepted it.
type View struct {
	Record
	Now       int64 // the database's time, in Unix milliseconds
	Failovers []Failover

	token string
	asked time.Time // when the question was sent
	heard time.Time // when Now was true at the latest

	// pinned is whether a write under this view cannot reach any other history,
	// because it shares a transaction with the reading or carries the guard.
	pinned bool
}

// Sealed reports whether the database has been sealed for a move.
func (v View) Sealed() bool { return v.SealedAt != 0 }

// Writable refuses a change to a sealed database.
func (v View) Writable() error {
	if v.Sealed() {
		return fmt.Errorf("%w: the database is sealed for a move; run `allot db unseal` on the one server that goes on, or `allot db restored` if another copy has been used since", allot.ErrUnavailable)
	}
	return nil
}

// Guard returns args with the parameters of [sqltext.Dialect.Guard] added.
func (v View) Guard(args ...any) []any {
	if v.token == "" {
		return args
	}
	return append(args, v.token, v.Revision)
}

// A History follows one database. It is safe for concurrent use.
type History struct {
	runner *sqltx.Runner
	logger *slog.Logger
	query  string // reads a reading

	checking chan struct{} // holds a token while Check runs

	mu        sync.Mutex        // guards the fields below
	view      View              // the latest that was accepted
	current   bool              // false once a reading has disagreed with view
	servers   map[string]Server // by fingerprint; several if a proxy spreads a cluster
	server    Server            // the one inspected last
	inspected time.Time         // and when
	flushed   time.Time         // on SQLite, the start of the latest heartbeat
	counted   bool              // this process has had its first heartbeat, and is among the record's Processes

	unreported []Failover // yet to be logged
}

// Open checks that the database can keep the promise, records a failover if it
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
	// A user who may only read can still list tags. An old heartbeat is safe.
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
	if tx.Autocommit && current && !v.Sealed() && (guarded || time.Since(v.asked) < FreshFor) {
		v.Now += time.Since(v.heard).Milliseconds()
		if v.pinned = guarded; guarded {
			v.asked = time.Now()
		}
		return v, nil
	}
	v, err := h.reread(ctx, tx)
	v.pinned = guarded || !tx.Autocommit
	return v, err
}

// Recent returns the view for a write whose only risk is a number that
// [History.Issue] then drops. It costs no round trip unless the view is in doubt.
func (h *History) Recent(ctx context.Context, tx *sqltx.Tx) (View, error) {
	h.mu.Lock()
	v, current := h.view, h.current
	h.mu.Unlock()
	if !current || v.Sealed() || h.runner.Dialect == sqltext.Postgres {
		return h.Read(ctx, tx)
	}
	v.Now += time.Since(v.heard).Milliseconds()
	return v, nil
}

// Do is [sqltx.Runner.Do] for a body that calls [History.Read]. If the history has
// changed, Do catches up with it and runs the body again.
func (h *History) Do(ctx context.Context, mode sqltx.Mode, body func(context.Context, *sqltx.Tx) error) error {
	return h.untilCurrent(ctx, func() error { return h.runner.Do(ctx, mode, body) })
}

// Issue is Do for a body that takes numbers, and returns the view that it took them
// under. If the write may have reached another history, such as a replica that was
// promoted a moment ago, its numbers are dropped and the body runs again.
func (h *History) Issue(ctx context.Context, mode sqltx.Mode, body func(context.Context, *sqltx.Tx) (View, error)) error {
	return h.untilCurrent(ctx, func() error {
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

func (h *History) untilCurrent(ctx context.Context, attempt func() error) error {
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

// confirm returns nil if the history was still that of v when a write, which has
// just been acknowledged, was made.
func (h *History) confirm(ctx context.Context, v View) error {
	h.mu.Lock()
	last, current, flushed, file := h.view, h.current, h.flushed, h.server.File
	h.mu.Unlock()
	fresh := (v.pinned && time.Since(v.asked) < prompt) || (current && time.Since(last.asked) < FreshFor)
	if file != "" {
		fresh = time.Since(flushed) < FreshFor // only a heartbeat tells the file from a backup made before the write
	}
	if !fresh {
		var err error
		if last, err = h.Poll(ctx); err == nil && file != "" {
			err = h.beat(ctx, last)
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
	inspected := h.inspected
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
