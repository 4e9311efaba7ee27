// Package sqltx runs Allot's transactions: on connections of its own, within
// deadlines that cover COMMIT, and again after a conflict or a lost connection.
package sqltx

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

// grace is ample time for a transaction on a healthy server.
const grace = 400 * time.Millisecond

// A Mode says what kind of transaction to run.
type Mode int

const (
	// Read changes nothing.
	Read Mode = iota
	// UrgentRead takes an extra connection rather than wait long for its turn.
	UrgentRead
	// Write is retried, even when a COMMIT may have taken effect.
	Write
	// WriteOnce is tried again only after a conflict or a refused lock, which
	// leave no doubt that nothing was written.
	WriteOnce

	// Autocommit, added to another mode, makes the first attempt run with no
	// transaction. That saves the round trips of BEGIN and COMMIT, and holds no
	// lock between statements, so each write must be guarded by what was read.
	// Later attempts run in a transaction, where the body can take locks.
	Autocommit Mode = 4
)

func (m Mode) kind() Mode { return m &^ Autocommit }

// ErrConflict, returned by a transaction's body, asks for another attempt
// because someone else changed what the body had read.
var ErrConflict = errors.New("another process changed the row first")

// ErrWrongServer, wrapped by a body's error, asks for another attempt on a new
// connection.
var ErrWrongServer = errors.New("the server is read-only")

// A RetryAfterError, returned by a body, asks for another attempt after a delay.
type RetryAfterError struct {
	Delay  time.Duration
	Reason string
	Kind   error // an error of package allot that it wraps, if any
}

func (e *RetryAfterError) Error() string { return e.Reason }
func (e *RetryAfterError) Unwrap() error { return e.Kind }

// A Runner runs transactions on one database. It is safe for concurrent use.
type Runner struct {
	Dialect sqltext.Dialect

	pool     *pool
	timeout  time.Duration
	retries  atomic.Int64
	finished atomic.Int64 // transactions that the server saw through
	pooler   atomic.Bool  // prepared statements do not outlive a transaction
}

// New returns a runner that takes up to conns connections from db and keeps
// them. A call of Do gives up after about timeout.
func New(ctx context.Context, db *sql.DB, conns int, timeout time.Duration) (*Runner, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// pgx speaks only to PostgreSQL, so a connection that opens saves the five round
	// trips of identify. If it does not open, identify says why.
	if t := reflect.TypeOf(db.Driver()); t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), "github.com/jackc/pgx/") {
		r := newRunner(db, sqltext.Postgres, conns, timeout)
		if s, err := r.pool.get(ctx); err == nil {
			r.pool.put(s)
			return r, nil
		}
	}
	d, _, err := identify(ctx, db)
	if err != nil {
		return nil, explainFullPool(db, err)
	}
	return newRunner(db, d, conns, timeout), nil
}

func newRunner(db *sql.DB, d sqltext.Dialect, conns int, timeout time.Duration) *Runner {
	if d == sqltext.SQLite {
		conns = 1 // it has one writer at a time
	}
	r := &Runner{Dialect: d, timeout: timeout}
	r.pool = newPool(db, d, conns, d.SetUpSession(r.LockTimeout(), sqltext.IdleTimeout))
	return r
}

// LockTimeout is how long a statement waits for a lock. It is shorter than an
// attempt, so that a locked row is reported as that and not as a silent server.
func (r *Runner) LockTimeout() time.Duration {
	return max(min(r.timeout/4, sqltext.IdleTimeout), time.Millisecond)
}

// Close ends the runner's connections, but not the db that they came from.
func (r *Runner) Close() { r.pool.close() }

// Timeout returns how long Do goes on trying.
func (r *Runner) Timeout() time.Duration { return r.timeout }

// Closed reports whether Close has been called.
func (r *Runner) Closed() bool {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.pool.closed
}

// Retries counts the attempts that were repeated.
func (r *Runner) Retries() int64 { return r.retries.Load() }

// Do runs body in a transaction, and returns nil only once the server has
// acknowledged its COMMIT. body may run several times, so only what its last
// run produced may be used. Failures that could pass wrap
// [allot.ErrUnavailable]; body's own errors are returned as they are.
func (r *Runner) Do(ctx context.Context, mode Mode, body func(context.Context, *Tx) error) error {
	deadline := time.Now().Add(r.timeout)
	backoff := retry.WithFullJitter(retry.WithCappedDuration(50*time.Millisecond, retry.NewExponential(time.Millisecond)))
	var cause error
	for attempt := 0; ; attempt++ {
		leave, err := r.queue(ctx, mode, &deadline)
		if err != nil {
			return r.giveUp(ctx, cause, err)
		}
		limit := min(r.timeout/2, time.Until(deadline))
		connected, err := r.attempt(ctx, limit, mode, attempt > 0, body)
		leave()
		if err == nil {
			return nil
		}

		pause, _ := backoff.Next()
		fault := sqlerr.Classify(r.Dialect, err)
		if wait, ok := errors.AsType[*RetryAfterError](err); ok {
			pause += wait.Delay
		} else if !connected && fault != sqlerr.Locked && fault != sqlerr.LostStatement {
			pause *= 5 // spare a server that is starting up
		}
		if fault == sqlerr.LostStatement {
			r.pooler.Store(true)
		}
		if !retryable(err, fault, connected) {
			return explain(err, fault, r.Dialect)
		}
		unwritten := fault == sqlerr.Locked || fault == sqlerr.LostStatement || errors.Is(err, ErrConflict)
		if (mode.kind() == WriteOnce && !unwritten) || time.Until(deadline) < pause {
			return r.giveUp(ctx, cause, err)
		}
		cause = err
		r.retries.Add(1)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return r.giveUp(ctx, cause, ctx.Err())
		}
	}
}

// queue waits for a connection's turn. Time spent behind transactions that are
// getting through does not count against the deadline.
func (r *Runner) queue(ctx context.Context, mode Mode, deadline *time.Time) (leave func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if mode.kind() == UrgentRead && r.Dialect != sqltext.SQLite {
		if r.pool.enter(ctx, time.Now().Add(grace)) != nil {
			return func() {}, ctx.Err()
		}
		return r.pool.leave, nil
	}
	for {
		before, start := r.finished.Load(), time.Now()
		err := r.pool.enter(ctx, *deadline)
		moving := r.finished.Load() != before
		if moving {
			*deadline = deadline.Add(time.Since(start))
		}
		if !moving || !errors.Is(err, errQueue) {
			return r.pool.leave, err
		}
	}
}

// attempt runs body once, and reports whether the connection came through it.
func (r *Runner) attempt(caller context.Context, limit time.Duration, mode Mode, again bool, body func(context.Context, *Tx) error) (bool, error) {
	// Cancelling a statement closes its connection, and a full pool may not give
	// another. So a cancelled caller's attempt gets a moment to finish.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), limit)
	defer cancel()
	if caller.Done() != nil {
		defer context.AfterFunc(caller, func() { time.AfterFunc(grace, cancel) })()
	}
	s, err := r.pool.get(ctx)
	if err != nil {
		return false, err
	}
	tx := &Tx{IsRetry: again, session: s, dialect: r.Dialect, pooler: r.pooler.Load(), writing: mode.kind() >= Write}
	// Behind a pooler, a statement can be prepared only within a transaction.
	tx.Autocommit = mode&Autocommit != 0 && !again && !tx.pooler

	var connected bool
	if tx.Autocommit {
		err = body(ctx, tx)
		connected = !tx.unanswered
	} else {
		connected, err = r.transact(ctx, tx, body)
	}
	fault := sqlerr.Classify(r.Dialect, err)
	if !connected || fault == sqlerr.Unavailable || fault == sqlerr.LostStatement || errors.Is(err, ErrWrongServer) {
		r.pool.drop(s)
		return false, err
	}
	r.pool.put(s)
	if err == nil || !retryable(err, fault, true) {
		r.finished.Add(1)
	}
	return true, err
}

// transact runs body between BEGIN and COMMIT. It sends them by hand because the
// MySQL driver's Tx.Commit has no deadline, and because SQLite must take its
// write lock at once.
func (r *Runner) transact(ctx context.Context, tx *Tx, body func(context.Context, *Tx) error) (connected bool, err error) {
	conn := tx.session.conn
	_, err = conn.ExecContext(ctx, r.Dialect.Begin(tx.writing, r.LockTimeout(), sqltext.IdleTimeout))
	if sqlerr.Classify(r.Dialect, err) == sqlerr.Locked {
		return true, err // SQLite is busy, and nothing has begun
	}
	if err == nil {
		err = body(ctx, tx)
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, sqltext.Commit)
	}
	if err == nil {
		return true, nil
	}
	_, lost := conn.ExecContext(ctx, sqltext.Rollback)
	return lost == nil, err
}

// retryable reports whether another attempt may end better.
func retryable(err error, fault sqlerr.Class, connected bool) bool {
	switch fault {
	case sqlerr.Conflict, sqlerr.Locked, sqlerr.Unavailable, sqlerr.LostStatement:
		return true
	case sqlerr.NoCode:
		_, wait := errors.AsType[*RetryAfterError](err)
		return wait || errors.Is(err, ErrConflict) || (!connected && !errors.Is(err, allot.ErrClosed))
	default:
		return errors.Is(err, context.DeadlineExceeded)
	}
}

// giveUp words the last error, or the one before it if the last only says that
// time ran out.
func (r *Runner) giveUp(ctx context.Context, earlier, err error) error {
	if errors.Is(err, allot.ErrClosed) {
		return err
	}
	if earlier != nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errQueue)) {
		err = earlier
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	switch locked := sqlerr.Classify(r.Dialect, err) == sqlerr.Locked; {
	case locked && r.Dialect == sqltext.SQLite:
		err = fmt.Errorf("%w; another transaction holds the SQLite file, so give Allot a file of its own rather than the application's", err)
	case locked:
		err = fmt.Errorf("%w; the row or its table is locked by another transaction, so end that one, and keep Allot's tables out of the application's transactions", err)
	}
	return fmt.Errorf("%w: %w", allot.ErrUnavailable, err)
}

// explain adds the remedy to a refusal by the server.
func explain(err error, fault sqlerr.Class, d sqltext.Dialect) error {
	switch fault {
	case sqlerr.Missing:
		return fmt.Errorf("%w: run `allot migrate up` or call migrations.Up on this database (%w)", allot.ErrSchema, err)
	case sqlerr.Denied:
		return fmt.Errorf("%w: the tables are missing or the user lacks a grant; see `allot sql grants --dialect %s` (%w)", allot.ErrSchema, d, err)
	default:
		return err
	}
}
