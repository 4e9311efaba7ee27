// Package sqltx runs Allot's transactions. It keeps connections of its own, gives
// each attempt a deadline that also covers COMMIT, and retries after a conflict or a
// lost connection.
package sqltx

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

// healthyTxTime is ample time for a transaction on a healthy server.
const healthyTxTime = 400 * time.Millisecond

// A Runner runs transactions on one database. It is safe for concurrent use.
type Runner struct {
	Dialect sqltext.Dialect

	pool         *pool
	timeout      time.Duration
	retries      atomic.Int64
	finished     atomic.Int64 // counts attempts that ended in a commit or a final answer
	behindPooler atomic.Bool  // a pooler such as PgBouncer has lost a prepared statement
}

// New returns a runner that takes up to conns connections from db and keeps
// them. A call of Do gives up after about timeout.
func New(ctx context.Context, db *sql.DB, conns int, timeout time.Duration) (*Runner, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The pgx driver works only with PostgreSQL, so its dialect is known without the
	// five round trips of identify. If it cannot connect, identify explains why.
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
// run produced may be used. A failure that a later call might not meet wraps
// [allot.ErrUnavailable]. Errors that body makes itself are returned as they are.
func (r *Runner) Do(ctx context.Context, mode Mode, body func(context.Context, *Tx) error) error {
	deadline := time.Now().Add(r.timeout)
	var (
		backoff retry.Backoff
		cause   error
	)
	for attempt := 0; ; attempt++ {
		release, err := r.waitForSlot(ctx, mode, &deadline)
		if err != nil {
			return r.giveUp(ctx, cause, err)
		}
		limit := min(r.timeout/2, time.Until(deadline))
		connected, err := r.attempt(ctx, limit, mode, attempt > 0, body)
		release()
		if err == nil {
			return nil
		}

		if attempt == 0 { // most calls need none
			backoff = retry.WithFullJitter(retry.WithCappedDuration(50*time.Millisecond, retry.NewExponential(time.Millisecond)))
		}
		pause, _ := backoff.Next()
		class := sqlerr.Classify(r.Dialect, err)
		if wait, ok := errors.AsType[*RetryAfterError](err); ok {
			pause += wait.Delay
		} else if !connected && class != sqlerr.Locked && class != sqlerr.LostStatement {
			pause *= 5 // spare a server that is starting up
		}
		if class == sqlerr.LostStatement {
			r.behindPooler.Store(true)
		}
		if !retryable(err, class, connected) {
			return addRemedy(err, class, r.Dialect)
		}
		nothingWritten := class == sqlerr.Locked || class == sqlerr.LostStatement || errors.Is(err, ErrConflict)
		if (mode.withoutAutocommit() == WriteOnce && !nothingWritten) || time.Until(deadline) < pause {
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

// waitForSlot waits until the caller may use a connection. As long as other
// transactions keep finishing, the database is only busy and not down, so the time
// spent waiting is added to the deadline.
func (r *Runner) waitForSlot(ctx context.Context, mode Mode, deadline *time.Time) (release func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if mode.withoutAutocommit() == UrgentRead && r.Dialect != sqltext.SQLite {
		if r.pool.acquireSlot(ctx, time.Now().Add(healthyTxTime)) != nil {
			return func() {}, ctx.Err() // go ahead with no slot, on an extra connection
		}
		return r.pool.releaseSlot, nil
	}
	for {
		before, start := r.finished.Load(), time.Now()
		err := r.pool.acquireSlot(ctx, *deadline)
		othersFinished := r.finished.Load() != before
		if othersFinished {
			*deadline = deadline.Add(time.Since(start))
		}
		if !othersFinished || !errors.Is(err, errQueueTimeout) {
			return r.pool.releaseSlot, err
		}
	}
}

// attempt runs body once, and reports whether the connection still works afterwards.
func (r *Runner) attempt(caller context.Context, limit time.Duration, mode Mode, isRetry bool, body func(context.Context, *Tx) error) (bool, error) {
	// Cancelling a statement closes its connection, and the application's pool may be
	// too full to give another. So when the caller cancels, the attempt still gets
	// healthyTxTime to finish.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), limit)
	defer cancel()
	if caller.Done() != nil {
		defer context.AfterFunc(caller, func() { time.AfterFunc(healthyTxTime, cancel) })()
	}
	s, err := r.pool.get(ctx)
	if err != nil {
		return false, err
	}
	tx := &Tx{IsRetry: isRetry, session: s, dialect: r.Dialect, behindPooler: r.behindPooler.Load(), writing: mode.writes()}
	// Behind a pooler, a statement can be prepared only within a transaction.
	tx.Autocommit = mode&Autocommit != 0 && !isRetry && !tx.behindPooler

	var connected bool
	if tx.Autocommit {
		err = body(ctx, tx)
		connected = !tx.unanswered
	} else {
		connected, err = r.transact(ctx, tx, body)
	}
	class := sqlerr.Classify(r.Dialect, err)
	if !connected || class == sqlerr.Unavailable || class == sqlerr.LostStatement || errors.Is(err, ErrWrongServer) {
		r.pool.discard(s)
		return false, err
	}
	r.pool.put(s)
	if err == nil || !retryable(err, class, true) {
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
	_, rollbackErr := conn.ExecContext(ctx, sqltext.Rollback)
	return rollbackErr == nil, err
}
