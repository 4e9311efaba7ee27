package adopt

// On MySQL and MariaDB, DDL that waits for a table blocks every later request for a
// lock on it. Suppose that a transaction has read the table, and now writes to it.
// It waits for the DDL, which waits for the transaction. The server ends that
// deadlock by failing the transaction with error 1213.
//
// So the DDL must not wait. MariaDB lets it give up at once, and there it is simply
// tried again until the table is free. MySQL waits for at least a second, so there a
// [lockWatcher] picks the moment.

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

const (
	// pollInterval is the mean time between two checks of whether a table is free.
	pollInterval = 2 * time.Millisecond

	// firstCancelPause is the pause after DDL was cancelled. It doubles each time, up to
	// lockRetryPause, because every attempt puts transactions at risk.
	firstCancelPause = 50 * time.Millisecond

	// reportWaitAfter is how long a table must be held before the operator is told.
	reportWaitAfter = 300 * time.Millisecond
)

var (
	errHeld      = errors.New("a transaction holds the table")
	errCancelled = errors.New("the DDL had to wait, and was cancelled")
)

// alterMySQL makes a change one statement at a time, since DDL there commits by
// itself.
func (mv Mover) alterMySQL(ctx context.Context, m *move, c change) error {
	conn, err := mv.connect(ctx, m.d)
	if err != nil {
		return err
	}
	defer discard(conn)
	for _, statement := range c.ddl {
		if err := mv.runDDL(ctx, conn, m, statement); err != nil {
			return err
		}
	}
	// These statements lock only Allot's own table, so they may wait.
	for _, statement := range append([]string{setUpDDL(m.d, true)}, c.record...) {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// connect takes a connection from the pool and sets it up for DDL. Release it with
// [discard].
func (mv Mover) connect(ctx context.Context, d sqltext.Dialect) (*sqlx.Conn, error) {
	conn, err := sqlx.NewDb(mv.DB, "mysql").Unsafe().Connx(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", allot.ErrUnavailable, err)
	}
	for _, statement := range []string{"SET NAMES utf8mb4, SESSION autocommit = 1", setUpDDL(d, mv.Queue)} {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			discard(conn)
			return nil, err
		}
	}
	return conn, nil
}

// discard closes a connection instead of returning it to the pool, so that nobody else
// inherits its settings.
func discard(conn *sqlx.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// runDDL tries one statement until it gets its lock.
func (mv Mover) runDDL(ctx context.Context, conn *sqlx.Conn, m *move, statement string) error {
	attempt := func() error {
		_, err := conn.ExecContext(ctx, statement)
		return err
	}
	if m.d == sqltext.MySQL && !mv.Queue {
		w, err := mv.watch(ctx, conn, m.Table, strings.HasPrefix(statement, "ALTER"))
		if err != nil {
			return err
		}
		defer discard(w.conn)
		exec := attempt
		attempt = func() error { return w.run(ctx, exec) }
	}
	start, reported, cancelPause := time.Now(), false, firstCancelPause
	for {
		var pause time.Duration
		switch err := attempt(); {
		case err == nil || strings.HasPrefix(err.Error(), "Error 1359"): // another run has created the trigger
			return nil
		case errors.Is(err, errCancelled):
			pause, cancelPause = cancelPause, min(2*cancelPause, lockRetryPause)
		case errors.Is(err, errHeld), m.d == sqltext.MariaDB && !mv.Queue && sqlerr.Classify(m.d, err) == sqlerr.Locked:
			pause = rand.N(2 * pollInterval) // random, or a writer with a steady rhythm could win every time
		case sqlerr.Classify(m.d, err) == sqlerr.Locked, sqlerr.Classify(m.d, err) == sqlerr.Conflict:
			pause = lockRetryPause
		default:
			return fmt.Errorf("changing table %s: %w", m.Table, err)
		}
		waited := time.Since(start) + pause
		if waited > mv.Store.Timeout() {
			return fmt.Errorf("%w: transactions held table %s for all of %v; end the long ones or allow a longer --wait, and run this again; if the table is never free, add --queue, which can fail the transactions that are open at that moment",
				allot.ErrUnavailable, m.Table, mv.Store.Timeout())
		}
		if !reported && waited >= reportWaitAfter {
			reported = true
			mv.report(waitingMessage, m.Table)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}
