package adopt

// In the MySQL family, DDL that waits for a table blocks every later request for
// it. A transaction that has read the table and now writes to it then waits for
// the DDL, which waits for the transaction. The server ends that deadlock by
// failing the transaction with error 1213.
//
// MariaDB lets DDL give up without waiting, so there it is simply tried until the
// table is free. MySQL waits for at least a second. So there a second connection
// looks for a moment when no such transaction is open, and cancels the DDL if one
// got in first.

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/catalog"
)

const (
	// lookPause is the mean time between two looks for a moment when a table is free.
	lookPause = 2 * time.Millisecond

	// After DDL was cancelled, the pause starts at this and doubles up to lockPause,
	// since every attempt puts transactions at risk.
	firstCancelPause = 50 * time.Millisecond
)

var (
	errHeld      = errors.New("a transaction holds the table")
	errCancelled = errors.New("the DDL had to wait, and was cancelled")
)

// alterMySQL makes a change one statement at a time, as each commits by itself.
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
	for _, statement := range append([]string{setUpDDL(m.d, true)}, c.record...) {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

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

// discard closes a connection for good, so that its settings reach nobody else.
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
	start, told, cancelPause := time.Now(), false, firstCancelPause
	for {
		var pause time.Duration
		switch err := attempt(); {
		case err == nil || strings.HasPrefix(err.Error(), "Error 1359"): // another run has created the trigger
			return nil
		case errors.Is(err, errCancelled):
			pause, cancelPause = cancelPause, min(2*cancelPause, lockPause)
		case errors.Is(err, errHeld), m.d == sqltext.MariaDB && !mv.Queue && sqlerr.Classify(m.d, err) == sqlerr.Locked:
			pause = rand.N(2 * lookPause) // at random, so as not to keep in step with a steady writer
		case sqlerr.Classify(m.d, err) == sqlerr.Locked, sqlerr.Classify(m.d, err) == sqlerr.Conflict:
			pause = lockPause
		default:
			return fmt.Errorf("changing table %s: %w", m.Table, err)
		}
		waited := time.Since(start) + pause
		if waited > mv.Store.Timeout() {
			return fmt.Errorf("%w: transactions held table %s for all of %v; end the long ones or allow a longer --wait, and run this again; if the table is never free, add --queue, which can fail the transactions that are open at that moment",
				allot.ErrUnavailable, m.Table, mv.Store.Timeout())
		}
		if !told && waited >= lockPause {
			told = true
			mv.report(waitingFor, m.Table)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// A lockWatcher is the second connection, which watches the one that runs DDL.
type lockWatcher struct {
	conn   *sqlx.Conn
	ddlID  int64      // the other connection's
	locks  *sqlx.Stmt // selects the locks on the tables; nil if the user cannot see them
	args   []any
	tables int // how many the DDL locks
}

// selectSeesLocks is true if locks are listed: this very query holds one.
const selectSeesLocks = "SELECT EXISTS (SELECT 1 FROM performance_schema.metadata_locks)"

// watch prepares to watch DDL on t. ALTER TABLE also locks the tables whose
// foreign keys refer to t.
func (mv Mover) watch(ctx context.Context, ddl *sqlx.Conn, t catalog.Table, withChildren bool) (_ *lockWatcher, err error) {
	w := &lockWatcher{}
	if w.conn, err = mv.connect(ctx, sqltext.MySQL); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			discard(w.conn)
		}
	}()
	var server, ddlServer string
	if err := errors.Join(
		ddl.QueryRowContext(ctx, "SELECT CONNECTION_ID(), @@server_uuid").Scan(&w.ddlID, &ddlServer),
		w.conn.GetContext(ctx, &server, "SELECT @@server_uuid"),
	); err != nil {
		return nil, err
	}
	if server != ddlServer {
		return nil, fmt.Errorf("%w: two connections reached different servers, so one cannot watch the other's DDL; connect straight to the primary", allot.ErrUnsafe)
	}
	var seesLocks bool
	if w.conn.GetContext(ctx, &seesLocks, selectSeesLocks) != nil || !seesLocks {
		return w, nil
	}

	var tables []catalog.Table
	if withChildren {
		err := w.conn.SelectContext(ctx, &tables, `SELECT DISTINCT IF(constraint_schema = DATABASE(), '', constraint_schema) AS table_schema, table_name AS table_name
FROM information_schema.referential_constraints WHERE unique_constraint_schema = `+catalog.MySQLSchema+` AND referenced_table_name = ?`, t.Schema, t.Name)
		if err != nil {
			return nil, err
		}
	}
	if !slices.Contains(tables, t) {
		tables = append(tables, t)
	}
	for _, t := range tables {
		w.args = append(w.args, t.Schema, t.Name)
	}
	w.tables = len(tables)
	w.locks, err = w.conn.PreparexContext(ctx, `SELECT COALESCE(owner_thread_id, 0) AS thread, object_schema AS table_schema, object_name AS table_name,
  lock_type AS type, lock_status AS status FROM performance_schema.metadata_locks WHERE object_type = 'TABLE' AND (0`+
		strings.Repeat(" OR object_schema = "+catalog.MySQLSchema+" AND object_name = ?", len(tables))+")")
	return w, err
}

// run runs DDL if no transaction is at risk, and cancels it if it then waits for one.
func (w *lockWatcher) run(ctx context.Context, exec func() error) error {
	if w.locks != nil {
		if _, atRisk, err := w.look(ctx); err != nil {
			return err
		} else if atRisk {
			return errHeld
		}
	}
	var (
		watching  sync.WaitGroup
		cancelled bool
		watchErr  error
	)
	running, done := context.WithCancel(ctx)
	watching.Go(func() {
		for running.Err() == nil && watchErr == nil && !cancelled {
			var waiting, atRisk bool
			if waiting, atRisk, watchErr = w.look(ctx); waiting && atRisk {
				// If the DDL has ended meanwhile, this does nothing.
				_, watchErr = w.conn.ExecContext(ctx, fmt.Sprint("KILL QUERY ", w.ddlID))
				cancelled = true
			}
		}
	})
	err := exec()
	done()
	watching.Wait()
	switch {
	case err != nil && watchErr != nil:
		return watchErr
	case cancelled && sqlerr.Classify(sqltext.MySQL, err) == sqlerr.Conflict:
		return errCancelled
	}
	return err
}

// A lock is a row of performance_schema.metadata_locks.
type lock struct {
	catalog.Table
	Thread int64  `db:"thread"`
	Type   string `db:"type"`
	Status string `db:"status"`
}

// look reports whether the DDL is waiting for a lock, and whether that could fail
// a transaction. For a user who cannot see the locks, it always could.
func (w *lockWatcher) look(ctx context.Context) (waiting, atRisk bool, err error) {
	if w.locks != nil {
		var locks []lock
		err = w.locks.SelectContext(ctx, &locks, w.args...)
		waiting, atRisk = judgeLocks(locks, w.tables)
		return waiting, atRisk, err
	}
	var sessions []struct {
		ID    int64          `db:"Id"`
		State sql.NullString `db:"State"`
	}
	err = w.conn.SelectContext(ctx, &sessions, "SHOW PROCESSLIST")
	for _, s := range sessions {
		waiting = waiting || s.ID == w.ddlID && s.State.String == "Waiting for table metadata lock"
	}
	return waiting, true, err
}

// judgeLocks reads the locks on the tables that DDL needs. A transaction that has
// written to all of them asks for no further lock, so DDL can safely wait for it.
func judgeLocks(locks []lock, tables int) (waiting, atRisk bool) {
	written := map[int64]map[catalog.Table]bool{} // by each thread that holds any
	for _, l := range locks {
		writes := strings.HasPrefix(l.Type, "SHARED_WRITE")
		switch {
		case l.Status == "PENDING" && l.Type == "EXCLUSIVE":
			waiting = true
		case l.Status == "GRANTED" && (writes || l.Type == "SHARED_READ"):
			if written[l.Thread] == nil {
				written[l.Thread] = map[catalog.Table]bool{}
			}
			if writes {
				written[l.Thread][l.Table] = true
			}
		}
	}
	for _, of := range written {
		atRisk = atRisk || len(of) < tables
	}
	return waiting, atRisk
}
