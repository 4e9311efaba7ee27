package adopt

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/catalog"
)

// A lockWatcher is a second MySQL connection, beside the one that runs DDL. It lets
// the DDL start only when no transaction would be at risk, and cancels the DDL if such
// a transaction gets in first.
type lockWatcher struct {
	conn   *sqlx.Conn
	ddlID  int64      // the ID of the connection that runs the DDL
	locks  *sqlx.Stmt // selects the locks on the tables; nil if the user cannot see them
	args   []any      // for locks
	tables int        // how many the DDL locks
}

// selectSeesLocks is true if the server lists metadata locks. If it does, the list is
// never empty, since this very query holds one.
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

// run calls exec, which runs the DDL, unless a transaction is at risk. It cancels the
// DDL if that then has to wait for such a transaction.
func (w *lockWatcher) run(ctx context.Context, exec func() error) error {
	if w.locks != nil {
		_, atRisk, err := w.poll(ctx)
		if err != nil {
			return err
		}
		if atRisk {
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
			if waiting, atRisk, watchErr = w.poll(ctx); waiting && atRisk {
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

// poll reports whether the DDL is waiting for a lock, and whether its waiting could
// fail a transaction. If the user cannot see the locks, it assumes that it could.
func (w *lockWatcher) poll(ctx context.Context) (waiting, atRisk bool, err error) {
	if w.locks != nil {
		var locks []lock
		err = w.locks.SelectContext(ctx, &locks, w.args...)
		waiting, atRisk = assessLocks(locks, w.tables)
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

// assessLocks does the same from the locks on the tables that the DDL needs. A
// transaction that has written to all those tables will ask for no further lock on
// them, so the DDL can safely wait for it. Any other that holds one of them is at
// risk.
func assessLocks(locks []lock, tables int) (waiting, atRisk bool) {
	written := map[int64]map[catalog.Table]bool{} // for each thread that holds a lock, the tables that it has written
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
	for _, writtenTables := range written {
		atRisk = atRisk || len(writtenTables) < tables
	}
	return waiting, atRisk
}
