package autoinc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// maxRows is the most tickets that one transaction takes.
	maxRows = 1024

	// Spent rows are deleted once the counter has moved this far, so that a lone
	// caller seldom pays for a DELETE.
	sweepEvery = 64

	// inspectionLife is how long one look at the catalogue serves. A dump that is
	// older than this and loaded within it lacks the generator's own last ticket.
	inspectionLife = time.Second
)

// errRewound ends a transaction whose tickets were not above the highest row.
var errRewound = errors.New("the counter of allot_tickets has gone back")

// A table runs the statements on allot_tickets. It needs no lock, as a generator
// has one trip under way at a time.
type table struct {
	store            *counter.Store
	query, insertOne string

	last   state     // the latest that was read,
	readAt time.Time // at this time, or zero if it must not be built on

	own       int64 // the last ticket issued
	swept     int64 // rows below this have been deleted
	copy      string
	inspected time.Time
}

// check fails unless the table is there and fit for use.
func (t *table) check(ctx context.Context) error {
	return t.store.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		v, err := t.store.History.Read(ctx, tx)
		if err == nil {
			_, err = t.read(ctx, tx, v)
		}
		return err
	})
}

// read comes before any INSERT. In a transaction, its lock on the table's
// definition keeps TRUNCATE out until the end.
func (t *table) read(ctx context.Context, tx *sqltx.Tx, v history.View) (state, error) {
	s, start := state{own: t.own, now: v.Now}, time.Now()
	t.readAt = time.Time{}
	err := tx.Get(ctx, &s, t.query, Tag)
	if errors.Is(err, sql.ErrNoRows) {
		return s, fmt.Errorf("%w %q: the tickets' row of id_generator was deleted; create it again with `allot tag create --start`, above every ticket in use", allot.ErrUnknownTag, Tag)
	}
	if err != nil {
		return s, err
	}
	if s.here = t.origin(v); s.Origin != s.here.String() || time.Since(t.inspected) >= inspectionLife {
		var i struct {
			Copy          string `db:"copy"`
			Transactional bool   `db:"transactional"`
		}
		if err := tx.Get(ctx, &i, t.store.Dialect.InspectTickets()); err != nil {
			return s, err
		}
		if !i.Transactional {
			return s, fmt.Errorf("%w: allot_tickets can lose its counter in a crash; run ALTER TABLE allot_tickets ENGINE = InnoDB", allot.ErrUnsafe)
		}
		t.copy, t.inspected = i.Copy, time.Now()
		s.here = t.origin(v)
	}
	t.last, t.readAt = s, start
	return s, nil
}

func (t *table) origin(v history.View) origin {
	if v.Cluster != "" {
		return origin{epoch: v.Epoch(), place: "galera"} // each node has a copy of its own
	}
	return origin{epoch: v.Epoch(), place: v.Server + "/" + v.Marker, copy: t.copy}
}

// errNeedsTransaction ends an attempt without one that has work for one.
var errNeedsTransaction = errors.New("the ticket needs a transaction")

// take sets the first n of ids to tickets. If n is 0, the range needs renewing.
func (t *table) take(ctx context.Context, ids []int64) (n int, s state, err error) {
	var swept int64
	attempt := func(ctx context.Context, tx *sqltx.Tx) (v history.View, err error) {
		n, swept = 0, t.swept
		if v, err = t.store.History.Read(ctx, tx); err != nil {
			return v, err
		}
		if err := v.Writable(); err != nil {
			return v, err
		}
		s = t.last
		s.own, s.now, s.here = t.own, v.Now, t.origin(v)
		if !tx.Autocommit || time.Since(t.readAt) >= history.FreshFor || s.room() == 0 {
			if s, err = t.read(ctx, tx, v); err != nil || s.room() == 0 {
				return v, err
			}
		}
		switch {
		case !tx.Autocommit:
			n, swept, err = t.takeMany(ctx, tx, v, &s, ids)
		case t.needsTransaction(s, v):
			err = errNeedsTransaction
		default:
			if ids[0], err = t.takeOne(ctx, tx, v, s); errors.Is(err, sqltx.ErrConflict) {
				err = errNeedsTransaction
			}
			n = 1
		}
		return v, err
	}
	err = errNeedsTransaction
	if len(ids) == 1 {
		err = t.store.History.Issue(ctx, sqltx.Write|sqltx.Autocommit, attempt)
	}
	if errors.Is(err, errNeedsTransaction) {
		err = t.store.History.Issue(ctx, sqltx.Write, attempt)
	}
	if err != nil {
		t.readAt = time.Time{}
		if s.rewound = errors.Is(err, errRewound); s.rewound {
			err = nil
		}
		return 0, s, err
	}
	t.swept = swept
	if n > 0 {
		t.own = ids[n-1]
	}
	return n, s, nil
}

// takeMany sets the first n of ids to tickets, in the transaction that has read s.
// It also returns how far the spent rows are now deleted.
func (t *table) takeMany(ctx context.Context, tx *sqltx.Tx, v history.View, s *state, ids []int64) (n int, swept int64, err error) {
	swept = t.swept
	exec := func(query string, args ...any) {
		if err == nil {
			_, err = tx.Exec(ctx, query, args...)
		}
	}
	if v.Cluster != "" {
		// A node's counter is above only the tickets that the node has heard of.
		exec(sqltext.TouchTicketRange, rand.Int64())
	}
	if s.Origin != s.here.String() {
		exec(t.store.Dialect.MoveTicketOrigin(), s.here.String(), s.Origin)
		t.readAt = time.Time{}
	}
	if s.Highest == 0 {
		exec(sqltext.BeginTickets)
		t.readAt = time.Time{}
	}
	// Before the INSERT, so that a transaction that waits here holds no new rows for
	// another to wait on.
	if s.Highest-swept >= sweepEvery {
		exec(t.store.Dialect.SweepTickets(), max(swept, 1), s.Highest)
		swept = s.Highest
	}
	if err != nil {
		return 0, swept, err
	}
	drawn, err := t.insert(ctx, tx, int(min(int64(len(ids)), s.room())), s.Highest)
	if err != nil {
		return 0, swept, err
	}
	// Rows past the range are committed unissued, and show where the counter is.
	for n < len(drawn) && drawn[n] <= s.Last {
		n++
	}
	copy(ids, drawn[:n])
	s.Highest = drawn[len(drawn)-1]
	t.last.Highest = s.Highest
	return n, swept, nil
}

// checkRising turns the signs of a counter that has gone back into errRewound. err
// is the INSERT's, and first is the lowest number that it took.
func (t *table) checkRising(first, highest int64, err error) error {
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return sqltx.ErrConflict // the guard failed
	case sqlerr.Classify(t.store.Dialect, err) == sqlerr.Duplicate, err == nil && first <= highest:
		return errRewound
	}
	return err
}

// insert takes n numbers from the counter, and returns them in rising order. They
// must be above highest.
func (t *table) insert(ctx context.Context, tx *sqltx.Tx, n int, highest int64) (ids []int64, err error) {
	if t.store.Dialect.IsMySQL() {
		ids, err = insertOnMySQL(ctx, tx, n)
	} else {
		err = tx.Select(ctx, &ids, t.store.Dialect.ReturnTickets(), n)
	}
	slices.Sort(ids)
	first := int64(math.MaxInt64)
	if len(ids) > 0 {
		first = ids[0]
	}
	if err = t.checkRising(first, highest, err); err == nil && len(ids) != n {
		err = fmt.Errorf("%w: an INSERT of %d rows into allot_tickets gave %d IDs; remove any trigger from the table", allot.ErrUnsafe, n, len(ids))
	}
	return ids, err
}

func insertOnMySQL(ctx context.Context, tx *sqltx.Tx, n int) (ids []int64, err error) {
	trip := rand.Int64()
	first, err := lastInsertID(tx.Exec(ctx, sqltext.InsertTickets(n, trip)))
	if err != nil || n == 1 {
		return []int64{first}, err
	}
	// The others are read, not computed: the stride may have just changed.
	err = tx.Select(ctx, &ids, sqltext.SelectTickets, first, trip)
	return ids, err
}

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

// renew makes room for n tickets, unless another process has since seen was read.
func (t *table) renew(ctx context.Context, seen state, n int) error {
	defer func() { t.readAt = time.Time{} }()
	t.swept = 0 // for rows that committed late, below an earlier sweep
	if seen.behind() > maxCatchUp {
		if err := t.store.CatchUp(ctx, Tag, seen.floor()); err != nil {
			return err
		}
	}
	var s state
	return t.store.Refill(ctx, Tag, counter.Dispenser{
		Need: func(ctx context.Context, tx *sqltx.Tx, v history.View) (_ counter.Request, err error) {
			if s, err = t.read(ctx, tx, v); err != nil {
				return counter.Request{}, err
			}
			s.rewound = seen.rewound && s.After == seen.After
			return s.need(n), nil
		},
		Install: func(ctx context.Context, tx *sqltx.Tx, seg allot.Segment) error {
			next, raise := s.renewed(seg.First, seg.Last)
			if raise {
				for _, statement := range t.store.Dialect.RaiseTickets(next.After) {
					if _, err := tx.Exec(ctx, statement); err != nil {
						return err
					}
				}
			}
			values := []any{next.Origin, next.After, next.Last, next.Size, next.At}
			_, err := tx.Exec(ctx, t.store.Dialect.SetTicketRange(), slices.Concat(values, values)...)
			return err
		},
	})
}
