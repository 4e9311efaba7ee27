package history

import (
	"context"

	"github.com/allot/allot/internal/core/sqltx"
)

// A decision takes the arguments of findLoss, and returns the record to store. If it
// also returns a sign, a failover is recorded with that reason.
type decision func(r reading, s Server, seen Record) (Record, *lossSign, error)

// update stores a decision, in one transaction with the reading that it was made on.
func (h *History) update(ctx context.Context, decide decision) error {
	var (
		next     Record
		file     string
		recorded []Failover
	)
	err := h.runner.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		seen := h.Last().Record
		s, r, err := h.inspectAndRead(ctx, tx)
		if err != nil {
			return err
		}
		var why *lossSign
		file, recorded = "", nil
		if next, why, err = decide(r, s, seen); err != nil || (next == r.Record && why == nil) {
			return err
		}
		if why == nil {
			next = next.withHeartbeat(r.Now)
		} else {
			recorded = make([]Failover, 1)
			next, recorded[0] = next.withFailover(*why, r.Now, seen)
		}
		if err := h.writeRecord(ctx, tx, r.Record, next); err != nil {
			return err
		}
		for _, f := range recorded {
			if err := tx.Insert(ctx, h.runner.Dialect.InsertFailover(), f.From, f.To, sqltx.BoolArg(f.Late), f.Reason); err != nil {
				return err
			}
		}
		if r.replaced {
			// Lower the sidecar before the commit. Otherwise the next process would find it
			// ahead of the record, and record the same restore again.
			if err := writeSidecar(s.File, Record{DatabaseID: r.DatabaseID, Revision: next.Revision}); err != nil {
				return err
			}
		}
		file = s.File
		if r.Crashed || r.LoadBegan || r.LoadEnded {
			return tx.ExecAll(ctx, h.runner.Dialect.ResetMarkers()...)
		}
		return nil
	})
	if err == nil && file != "" {
		err = writeSidecar(file, next)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil && h.view.sentAt.IsZero() { // a process that has a view reports each failover as it accepts it
		h.unlogged = append(h.unlogged, recorded...)
	}
	return err
}

// writeRecord replaces the record, or returns [sqltx.ErrConflict] if old is out of date.
func (h *History) writeRecord(ctx context.Context, tx *sqltx.Tx, old, r Record) error {
	if file := h.Server().File; file != "" && old.Revision == 0 {
		// Create the sidecar before the first heartbeat. A database that has had a heartbeat
		// and has no sidecar counts as restored.
		if err := writeSidecar(file, old); err != nil {
			return err
		}
	}
	return tx.CompareAndSwap(ctx, h.runner.Dialect.UpdateHistory(),
		r.Server, r.Cluster, r.Marker, r.Boot, sqltx.BoolArg(r.Lossy), r.Heartbeat, r.SilenceFrom, r.SilenceTo, r.LastFailover, r.SealedAt,
		r.Region.Number, r.FirstWorker, r.Workers, r.Revision, old.Revision)
}
