package gapless

import (
	"context"
	"database/sql"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot/internal/core/sqltext"
)

// defaultCreateTimeout bounds createAhead, which may be waiting for a connection or a
// lock that the caller's own transaction holds up. The server cannot detect that deadlock.
const defaultCreateTimeout = time.Second

// addOnMySQL is [Series.add] for MySQL and MariaDB.
func (s *Series) addOnMySQL(ctx context.Context, t transaction, key sqltext.GaplessKey, n int64) (last int64, err error) {
	if !s.known.has(key) {
		s.createAhead(ctx, key)
		// Count the row as known even if createAhead did nothing. The caller's transaction
		// then inserts it, and a second createAhead would wait for that very transaction.
		s.known.add(key)
	}
	var result sql.Result
	switch t.Tx.(type) {
	case *sql.Tx, *sqlx.Tx: // with its values written in, the statement need not be prepared
		result, err = t.ExecContext(ctx, sqltext.TakeGaplessInline(key, n))
	default: // a wrapper such as GORM's may prepare and keep each distinct statement, so send only one
		result, err = t.ExecContext(ctx, s.dialect.TakeGapless(), key.Name, key.Scope, key.Period, n, n)
	}
	if err != nil {
		return 0, err
	}
	if last, err = result.LastInsertId(); err != nil || last > 0 {
		return last, err
	}
	// A trigger on the table, such as an online schema change adds, sets the insert ID to 0.
	counter, err := s.lockCounter(ctx, t, key)
	return counter.Last, err
}

// createAhead commits the counter's row, at 0, on another connection.
//
// Suppose that the caller's transaction inserted the row, and rolled back while two others
// waited for it. InnoDB would give both of them a lock on the gap where the row was. Each
// would then block the other's INSERT, and also the first use of neighbouring scopes.
//
// The numbers are right without this step, since the caller's statement also creates
// the row. So it is skipped when the pool has no connection to spare, and it ignores
// errors: that statement will report any that lasts.
func (s *Series) createAhead(ctx context.Context, key sqltext.GaplessKey) {
	if pool := s.db.Stats(); pool.MaxOpenConnections > 0 && pool.InUse >= pool.MaxOpenConnections {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.createTimeout)
	defer cancel()
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return
	}
	defer conn.Close()

	// Read first: an INSERT would wait for whoever holds the row.
	var exists, autocommit bool
	err = conn.QueryRowContext(ctx, sqltext.FindGapless(key)).Scan(&exists, &autocommit)
	if err == nil && !exists {
		_, _ = conn.ExecContext(ctx, sqltext.CreateGapless(key))
	}
	if exists && key.Period == s.def.PeriodName(s.def.DateAt(time.Now())) {
		s.known.readAhead(ctx, conn, key)
	}
	if !autocommit {
		// Even after a failure, the connection must not return to the pool in a transaction.
		end, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.createTimeout)
		defer cancel()
		_, _ = conn.ExecContext(end, sqltext.Commit)
	}
}
