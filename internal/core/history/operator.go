package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const declaredRestore = "an operator declared a restore"

// Restored records a failover on an operator's word that the database has gone
// back. It also ends a seal, and the refusal that follows a partial restore.
func (h *History) Restored(ctx context.Context) error {
	restored := func(r reading, s Server, _ Record) (Record, *lossSign, error) {
		r.LoadBegan = false
		return r.withIdentity(s), &lossSign{reason: declaredRestore, late: true}, r.checkUsable()
	}
	err := h.update(ctx, restored)
	if errors.Is(err, errLoading) { // the row itself is gone
		err = h.runner.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
			_, err := tx.Exec(ctx, h.runner.Dialect.InsertHistory(), rand.Text())
			return err
		})
		if err == nil || sqlerr.Classify(h.runner.Dialect, err) == sqlerr.Duplicate {
			err = h.update(ctx, restored)
		}
	}
	return h.thenCheck(ctx, err)
}

// RecordRewind records a failover because a process found less in a table than it had
// itself written there. It does nothing if one has been recorded since v.
func (h *History) RecordRewind(ctx context.Context, v View, reason string) error {
	return h.thenCheck(ctx, h.update(ctx, func(r reading, s Server, _ Record) (Record, *lossSign, error) {
		if r.LastFailover != v.LastFailover || r.SealedAt != 0 {
			return r.Record, nil, nil
		}
		return r.withIdentity(s), &lossSign{reason: reason, late: true}, r.checkUsable()
	}))
}

// Seal stops all reservations. Once it has returned, the database holds every
// number that any process has been given.
func (h *History) Seal(ctx context.Context) error {
	err := h.changeRecord(ctx, func(r reading) (Record, error) {
		r.SealedAt = cmp.Or(r.SealedAt, r.Now)
		return r.Record, nil
	})
	if err != nil {
		return err
	}
	// Wait out the writes that checked the history just before the seal. One that takes
	// longer than promptReply checks again, finds the seal, and drops its numbers.
	select {
	case <-time.After(2 * promptReply):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unseal lets a sealed database go on with no failover, on an operator's word that
// it is the only copy that does. It does nothing to one that is not sealed.
func (h *History) Unseal(ctx context.Context) error {
	return h.thenCheck(ctx, h.update(ctx, func(r reading, s Server, _ Record) (Record, *lossSign, error) {
		if r.SealedAt == 0 {
			return r.Record, nil, nil
		}
		r.SealedAt = 0
		return r.withIdentity(s), nil, r.checkUsable()
	}))
}

// changeRecord changes the record, once any failover that is due has been recorded.
func (h *History) changeRecord(ctx context.Context, change func(reading) (Record, error)) error {
	return h.thenCheck(ctx, h.retryWhileStale(ctx, func() error {
		return h.update(ctx, func(r reading, s Server, seen Record) (Record, *lossSign, error) {
			if r.SealedAt == 0 {
				if _, lost := findLoss(r, s, seen); lost {
					return r.Record, nil, errStale
				}
				r.Record = r.withIdentity(s)
			}
			next, err := change(r)
			return next, nil, cmp.Or(r.checkUsable(), err)
		})
	}))
}

// thenCheck brings this process's view up to date after a change that ended with err.
func (h *History) thenCheck(ctx context.Context, err error) error {
	if err == nil {
		_, err = h.check(ctx, false)
	}
	return err
}

// A Report is what a database shows to someone who changes nothing in it.
type Report struct {
	View
	Server Server

	// Pending is the failover that the next process would record. It is the last of
	// the view's Failovers too.
	Pending *Failover

	// Refusal is why no process can use the history now, apart from the server's own.
	Refusal error
}

// Examine reads the history without acting on it, on any server.
func Examine(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect) (report Report, err error) {
	if report.Server, err = inspect(ctx, tx, d); err != nil {
		return report, err
	}
	query := d.SelectHistoryAndCrash()
	if report.Server.ReadOnly {
		query = d.SelectHistory()
	}
	r, err := readRecord(ctx, tx, query, report.Server.File)
	if errors.Is(err, errLoading) {
		return Report{View: View{Now: time.Now().UnixMilli()}, Server: report.Server, Refusal: err}, nil
	} else if err != nil {
		return report, err
	}
	report.View, report.Refusal = View{Record: r.Record, Now: r.Now}, r.checkUsable()
	if report.Failovers, err = readFailovers(ctx, tx, r.Record); err != nil {
		return report, err
	}
	if found, lost := findLoss(r, report.Server, Record{}); lost && r.SealedAt == 0 && !report.Server.ReadOnly {
		_, pending := r.withFailover(found, r.Now, Record{})
		report.Pending, report.Failovers = &pending, append(report.Failovers, pending)
	}
	return report, nil
}
