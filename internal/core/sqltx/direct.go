package sqltx

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/allot/allot/sqlgen"
)

// Direct runs body once with no transaction, which saves the round trips of BEGIN
// and COMMIT. body may fail or never run; unless it leaves a result, the caller
// turns to Do, which retries and explains.
//
// Behind a proxy each statement may reach another server, and the session may not
// commit durably. So body must read the server's fingerprint and
// [sqlgen.Dialect.WithDurable] on both sides of its write.
func (r *Runner) Direct(ctx context.Context, body func(context.Context, *Tx) error) {
	if r.Dialect == sqlgen.SQLite || r.pooler.Load() {
		return // one has no round trips, and the other needs a transaction to prepare in
	}
	if r.pool.enter(ctx, time.Now().Add(r.timeout/2)) != nil {
		return
	}
	defer r.pool.leave()
	ctx, cancel := context.WithTimeout(ctx, r.timeout/2)
	defer cancel()
	s, err := r.pool.get(ctx)
	if err != nil {
		return
	}
	err = body(ctx, &Tx{session: s, dialect: r.Dialect})
	fault := r.Dialect.Classify(err)
	if fault == sqlgen.LostStatement {
		r.pooler.Store(true)
	}
	answered := err == nil || errors.Is(err, ErrConflict) || errors.Is(err, sql.ErrNoRows) || fault != sqlgen.NoCode
	if !answered || fault == sqlgen.Away || fault == sqlgen.LostStatement {
		r.pool.drop(s)
		return
	}
	r.pool.put(s)
	r.finished.Add(1)
}

// Streak is how long the read after one direct write serves as the read before the next.
const Streak = 10 * time.Millisecond
