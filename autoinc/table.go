package autoinc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/sqlgen"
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

// A table runs the transactions on allot_tickets. It needs no lock, as a
// generator has one trip under way at a time.
type table struct {
	store *counter.Store
	query string // reads a state

	last   state     // read after the last direct INSERT,
	lastAt time.Time // at this time, or zero if it must not be built on

	own       int64 // the last ticket issued
	swept     int64 // rows below this have been deleted
	copy      string
	inspected time.Time
}

// check fails unless the table is there and fit for use.
func (t *table) check(ctx context.Context) error {
	return t.store.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		_, err := t.read(ctx, tx)
		return err
	})
}

// read comes before any INSERT. Its lock on the table's definition keeps TRUNCATE
// out until the transaction ends.
func (t *table) read(ctx context.Context, tx *sqltx.Tx) (state, error) {
	s := state{own: t.own}
	err := tx.Get(ctx, &s, t.query, Tag)
	if errors.Is(err, sql.ErrNoRows) {
		return s, fmt.Errorf("%w %q: the tickets' row of id_generator was deleted; create it again with `allot tag create --start`, above every ticket in use", allot.ErrUnknownTag, Tag)
	}
	if err != nil {
		return s, err
	}
	v, err := t.store.ViewOf(ctx, tx, s.Probe)
	if err != nil {
		return s, err
	}
	if s.here = t.origin(v); s.Origin == s.here && time.Since(t.inspected) < inspectionLife {
		return s, nil
	}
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
	return s, nil
}

func (t *table) origin(v counter.View) string {
	if onGalera(v.Server) {
		return v.Server // each node has a copy of its own
	}
	return v.Server + "/" + t.copy
}

func onGalera(origin string) bool { return strings.HasPrefix(origin, "galera:") }

// take sets the first n of ids to tickets. If n is 0, the range needs renewing.
func (t *table) take(ctx context.Context, ids []int64) (n int, s state, err error) {
	if len(ids) == 1 {
		if ids[0], s = t.takeOne(ctx); ids[0] > 0 {
			return 1, s, nil
		} else if s.rewound {
			return 0, s, nil
		}
	}
	var swept int64
	err = t.store.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		n, swept = 0, t.swept
		if s, err = t.read(ctx, tx); err != nil || s.room() == 0 {
			return err
		}
		if onGalera(s.here) {
			// A node's counter is above only the tickets that the node has heard of.
			if _, err := tx.Exec(ctx, sqlgen.TouchTicketRange, rand.Int64()); err != nil {
				return err
			}
		}
		if s.Highest == 0 {
			if _, err := tx.Exec(ctx, sqlgen.BeginTickets); err != nil {
				return err
			}
		}
		// Before the INSERT, so that a transaction that waits here holds no new
		// rows for another to wait on.
		if s.Highest-swept >= sweepEvery {
			if _, err := tx.Exec(ctx, t.store.Dialect.SweepTickets(), max(swept, 1), s.Highest); err != nil {
				return err
			}
			swept = s.Highest
		}
		drawn, err := t.insert(ctx, tx, int(min(int64(len(ids)), s.room())), s.Highest)
		if err != nil {
			return err
		}
		// Rows past the range are committed unissued, and show where the counter is.
		for n < len(drawn) && drawn[n] <= s.Last {
			n++
		}
		copy(ids, drawn[:n])
		s.Highest = drawn[len(drawn)-1]
		return nil
	})
	if s.rewound = errors.Is(err, errRewound); s.rewound {
		return 0, s, nil
	}
	if err != nil {
		return 0, s, err
	}
	t.swept, t.last, t.lastAt = swept, s, time.Time{}
	if n > 0 {
		t.own = ids[n-1]
	}
	return n, s, nil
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
	switch {
	case t.store.Dialect.Classify(err) == sqlgen.Duplicate, len(ids) > 0 && ids[0] <= highest:
		err = errRewound
	case err == nil && len(ids) != n:
		err = fmt.Errorf("%w: an INSERT of %d rows into allot_tickets gave %d IDs; remove any trigger from the table", allot.ErrUnsafe, n, len(ids))
	}
	return ids, err
}

func insertOnMySQL(ctx context.Context, tx *sqltx.Tx, n int) (ids []int64, err error) {
	trip := rand.Int64()
	result, err := tx.Exec(ctx, sqlgen.InsertTickets(n, trip))
	if err != nil {
		return nil, err
	}
	first, err := result.LastInsertId()
	switch {
	case err != nil:
		return nil, err
	case first < 1:
		return nil, fmt.Errorf("%w: the reply to an INSERT had no LAST_INSERT_ID; check that allot_tickets.id is AUTO_INCREMENT and that no proxy drops the value", allot.ErrUnsafe)
	case n == 1:
		return []int64{first}, nil
	}
	// The others are read, not computed: the stride may have just changed.
	err = tx.Select(ctx, &ids, sqlgen.SelectTickets, first, trip)
	return ids, err
}

// renew makes room for n tickets, unless another process has since seen was read.
func (t *table) renew(ctx context.Context, seen state, n int) error {
	t.swept = 0 // for rows that committed late, below an earlier sweep
	if seen.behind() > maxCatchUp {
		if err := t.store.CatchUp(ctx, Tag, seen.floor()); err != nil {
			return err
		}
	}
	var s state
	return t.store.Supply(ctx, Tag, counter.Supply{
		Need: func(ctx context.Context, tx *sqltx.Tx) (_ counter.Request, err error) {
			if s, err = t.read(ctx, tx); err != nil {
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
