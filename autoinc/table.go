package autoinc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// deleteEvery is how far the counter moves between two DELETEs of old rows.
	deleteEvery = 64

	// inspectEvery is how often the table's creation time is read from the catalogue. An
	// old dump that is loaded in between is noticed all the same, because it lacks the
	// ticket that this generator has issued since its last inspection.
	inspectEvery = time.Second
)

// errCounterWentBack ends an attempt whose INSERT got an ID that was not above the highest row.
var errCounterWentBack = errors.New("the counter of allot_tickets has gone back")

// A table runs the statements on allot_tickets. It needs no lock, since package
// coalesce calls fetch for one batch of waiters at a time.
type table struct {
	store                  *counter.Store
	selectState, insertOne string

	cached   tableState // the latest reading, with HighestRow moved on by this generator's INSERTs
	cachedAt time.Time  // zero if the state must be read again

	lastIssued   int64
	deletedBelow int64 // this generator has deleted the rows below this ID

	created     string // see [tableIdentity]
	inspectedAt time.Time
}

func newTable(store *counter.Store) *table {
	return &table{store: store, selectState: store.Dialect.SelectTicketState(), insertOne: store.Dialect.InsertTicket(store.LockTimeout())}
}

// check fails unless the table exists and has transactions.
func (t *table) check(ctx context.Context) error {
	return t.store.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		v, err := t.store.History.Read(ctx, tx)
		if err == nil {
			_, err = t.readState(ctx, tx, v)
		}
		return err
	})
}

// fetch is a [coalesce.Fetch]. It takes tickets, and reserves a new range first if it must.
func (t *table) fetch(ctx context.Context, _ string, ids []int64) (int, error) {
	ids = ids[:min(len(ids), maxBatch)]
	start := time.Now()
	for refills := 0; ; refills++ {
		n, state, err := t.take(ctx, ids)
		if n > 0 || err != nil {
			return n, err
		}
		// However slow the database is, reserve one range and try it before giving up.
		if refills > 0 && time.Since(start) >= t.store.Timeout() {
			return 0, fmt.Errorf("%w: each range that was reserved for allot_tickets was used up or lost before a ticket could be taken; "+
				"check whether the database is overloaded, and that nothing else writes to that table or sets its counter", allot.ErrUnavailable)
		}
		if err := t.refill(ctx, state, len(ids)); err != nil {
			return 0, err
		}
	}
}

// take sets the first n of ids to tickets. If n is 0, a new range is needed, and state
// says why.
func (t *table) take(ctx context.Context, ids []int64) (n int, state tableState, err error) {
	var deletedBelow int64 // counts only if the attempt is committed
	attempt := func(ctx context.Context, tx *sqltx.Tx) (v history.View, err error) {
		n, deletedBelow = 0, t.deletedBelow
		if v, err = t.store.History.Read(ctx, tx); err != nil {
			return v, err
		}
		if err := v.Writable(); err != nil {
			return v, err
		}
		if state, err = t.currentState(ctx, tx, v); err != nil || state.ticketsLeft() == 0 {
			return v, err
		}
		if err := t.updateRangeRow(ctx, tx, v, state); err != nil {
			return v, err
		}
		// Delete before inserting. A transaction that has to wait here then holds no new
		// rows that another could be waiting for.
		if state.HighestRow-deletedBelow >= deleteEvery {
			if _, err := tx.Exec(ctx, t.store.Dialect.DeleteOldTickets(), max(deletedBelow, 1), state.HighestRow); err != nil {
				return v, err
			}
			deletedBelow = state.HighestRow
		}
		if tx.Autocommit {
			n, err = t.takeOne(ctx, tx, v, state, ids)
		} else {
			n, err = t.takeBatch(ctx, tx, &state, ids)
		}
		return v, err
	}

	if len(ids) == 1 {
		err = t.store.History.Issue(ctx, sqltx.Write|sqltx.Autocommit, attempt)
	}
	if len(ids) > 1 || errors.Is(err, errNeedsTransaction) {
		err = t.store.History.Issue(ctx, sqltx.Write, attempt)
	}
	if err != nil {
		t.forgetState()
		if errors.Is(err, errCounterWentBack) {
			state.counterWentBack = true
			return 0, state, nil
		}
		return 0, state, err
	}
	t.deletedBelow = deletedBelow
	if n > 0 {
		t.lastIssued = ids[n-1]
	}
	return n, state, nil
}

// currentState returns the state to insert under. A transaction always reads it. A single
// ticket uses the cached one, if that is fresh and has a ticket left.
func (t *table) currentState(ctx context.Context, tx *sqltx.Tx, v history.View) (tableState, error) {
	if tx.Autocommit && t.cacheIsFresh() {
		state := t.cached
		state.lastIssued, state.now, state.identity = t.lastIssued, v.Now, t.identity(v)
		if state.ticketsLeft() > 0 {
			return state, nil
		}
	}
	return t.readState(ctx, tx, v)
}

func (t *table) cacheIsFresh() bool { return time.Since(t.cachedAt) < history.FreshFor }

func (t *table) forgetState() { t.cachedAt = time.Time{} }

// readState reads the range, the highest row and the tag. In a transaction, the read also
// locks the table's definition, so TRUNCATE has to wait for the commit.
func (t *table) readState(ctx context.Context, tx *sqltx.Tx, v history.View) (tableState, error) {
	t.forgetState()
	state, start := tableState{lastIssued: t.lastIssued, now: v.Now}, time.Now()
	err := tx.Get(ctx, &state, t.selectState, Tag)
	if errors.Is(err, sql.ErrNoRows) {
		return state, fmt.Errorf("%w %q: the tickets' row of id_generator was deleted; create it again with `allot tag create --start`, above every ticket in use", allot.ErrUnknownTag, Tag)
	}
	if err != nil {
		return state, err
	}
	if state.Identity != t.identity(v).String() || time.Since(t.inspectedAt) >= inspectEvery {
		if err := t.inspect(ctx, tx); err != nil {
			return state, err
		}
	}
	state.identity = t.identity(v)
	t.cached, t.cachedAt = state, start
	return state, nil
}

// inspect reads the table's entry in the catalogue.
func (t *table) inspect(ctx context.Context, tx *sqltx.Tx) error {
	var entry struct {
		Created       string `db:"created"`
		Transactional bool   `db:"transactional"`
	}
	if err := tx.Get(ctx, &entry, t.store.Dialect.InspectTickets()); err != nil {
		return err
	}
	if !entry.Transactional {
		return fmt.Errorf("%w: allot_tickets can lose its counter in a crash; run ALTER TABLE allot_tickets ENGINE = InnoDB", allot.ErrUnsafe)
	}
	t.created, t.inspectedAt = entry.Created, time.Now()
	return nil
}

func (t *table) identity(v history.View) tableIdentity {
	if v.Cluster != "" {
		// Each Galera node has its own creation time, and they all share one range.
		return tableIdentity{epoch: v.Epoch(), server: "galera"}
	}
	return tableIdentity{epoch: v.Epoch(), server: v.Server + "/" + v.Marker, created: t.created}
}

// isDuplicate reports whether an INSERT failed because the counter gave an ID that a row has.
func (t *table) isDuplicate(err error) bool {
	return sqlerr.Classify(t.store.Dialect, err) == sqlerr.Duplicate
}

// lastInsertID takes the results of an INSERT, and returns the first ID that it generated.
func lastInsertID(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	id, err := result.LastInsertId()
	if err == nil && id < 1 {
		err = fmt.Errorf("%w: the reply to an INSERT had no LAST_INSERT_ID; check that allot_tickets.id is AUTO_INCREMENT and that no proxy drops the value", allot.ErrUnsafe)
	}
	return id, err
}
