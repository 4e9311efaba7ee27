package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// witnessWait is how long a new process gives running ones to vouch for a restart.
	witnessWait = PollInterval + time.Second

	// inspectionLife is how long a process goes without looking at the server's catalogue.
	inspectionLife = time.Minute

	// maxServers bounds the inspections that a process remembers.
	maxServers = 16
)

var (
	errLoading = fmt.Errorf("%w: a dump is being loaded, or Allot's tables were restored only in part; once all are in place, run `allot db restored` if this error goes on", allot.ErrUnavailable)

	// errUnrecorded ends a read-only attempt that found something to write.
	errUnrecorded = errors.New("the history is out of date")
)

// take makes a reading. file is the SQLite database's, if any.
func take(ctx context.Context, tx *sqltx.Tx, query, file string) (r reading, err error) {
	var beside sidecar
	if file != "" {
		// Read first, so that the record must be at or above it.
		if beside, err = readSidecar(file); err != nil {
			return r, err
		}
	}
	switch err := tx.Get(ctx, &r, query); {
	case errors.Is(err, sql.ErrNoRows):
		return r, errLoading
	case err != nil:
		return r, explainAliases(err)
	}
	r.replaced = file != "" && beside.misses(r.Record)
	return r, nil
}

// usable refuses a reading that nothing may be based on.
func (r reading) usable() error {
	if r.LoadBegan && !r.LoadEnded && r.SealedAt == 0 {
		return errLoading
	}
	// Either comparison alone could be this machine's fault, or a long silence.
	if ahead := time.Until(time.UnixMilli(r.Now)); ahead > time.Hour && r.Now > r.Heartbeat+hour {
		return fmt.Errorf("%w: the database's clock is %v ahead of this machine's, and a time in the future would be stored for good; set whichever clock is wrong",
			allot.ErrUnavailable, ahead.Round(time.Minute))
	}
	return nil
}

// reread makes a reading and accepts it, if all is as this process last knew it.
func (h *History) reread(ctx context.Context, tx *sqltx.Tx) (View, error) {
	h.mu.Lock()
	seen, file := h.view, h.server.File
	h.mu.Unlock()
	asked := time.Now()
	r, err := take(ctx, tx, h.query, file)
	if err == nil {
		err = r.usable()
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		s, inspected := h.servers[r.Fingerprint]
		_, lost := judge(r, s, seen.Record)
		if inspected && r.LastFailover == seen.LastFailover && (r.SealedAt != 0 || (!lost && r.on(s) == r.Record)) {
			return h.accept(r, seen.Failovers, asked), nil
		}
		err = errStale
	}
	h.current = false
	return View{}, err
}

// accept makes a reading the process's view, unless it has a later one. h.mu is held.
func (h *History) accept(r reading, failovers []Failover, asked time.Time) View {
	v := View{Record: r.Record, Now: r.Now, Failovers: failovers, token: r.Token, asked: asked, heard: time.Now()}
	if later := v.LastFailover > h.view.LastFailover; later || (asked.After(h.view.asked) && !v.behind(h.view.Record)) {
		h.view, h.current = v, true
	}
	return v
}

// check inspects the server, records whatever has happened to the database, and
// returns the view. At a process's start, a replica is refused at once; later it
// may be about to be promoted.
func (h *History) check(ctx context.Context, starting bool) (View, error) {
	defer h.report()
	select {
	case h.checking <- struct{}{}:
		defer func() { <-h.checking }()
	case <-ctx.Done():
		return View{}, fmt.Errorf("%w: %w", allot.ErrUnavailable, ctx.Err())
	}
	for start := time.Now(); time.Since(start) < h.runner.Timeout()+witnessWait; {
		v, err := h.examine(ctx, starting)
		if !errors.Is(err, errUnrecorded) {
			return v, err
		}
		var waiting bool
		err = h.update(ctx, func(r reading, s Server, seen Record) (Record, *sign, error) {
			found, lost := judge(r, s, seen)
			waiting = lost && found.innocent && r.Processes > 0 && r.Now-r.Heartbeat <= longestRestart && time.Since(start) < witnessWait
			switch {
			case r.SealedAt != 0 || waiting:
				return r.Record, nil, r.usable()
			case lost:
				return r.on(s), &found, r.usable()
			}
			return r.on(s), nil, r.usable()
		})
		if err != nil {
			return View{}, err
		}
		if waiting {
			time.Sleep(100 * time.Millisecond)
		}
	}
	return View{}, fmt.Errorf("%w: %w again and again; send all of Allot's traffic to one primary", allot.ErrUnavailable, errStale)
}

// examine inspects the server and accepts a reading, or returns errUnrecorded.
func (h *History) examine(ctx context.Context, starting bool) (v View, err error) {
	var refusal error
	err = h.runner.Do(ctx, sqltx.UrgentRead|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		seen, asked := h.Last(), time.Now()
		s, r, err := h.look(ctx, tx)
		if starting && errors.Is(err, sqltx.ErrWrongServer) {
			refusal = err
			return nil
		}
		if err == nil {
			err = r.usable()
		}
		if err != nil {
			return err
		}
		if _, lost := judge(r, s, seen.Record); r.SealedAt == 0 && (lost || r.on(s) != r.Record) {
			return errUnrecorded
		}
		failovers := seen.Failovers
		if r.LastFailover != seen.LastFailover {
			if failovers, err = list(ctx, tx, r.Record); err != nil {
				return err
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if len(h.servers) >= maxServers {
			clear(h.servers)
		}
		h.servers[s.Fingerprint], h.inspected = s, asked
		before := h.view
		if v = h.accept(r, failovers, asked); !before.asked.IsZero() {
			h.unreported = append(h.unreported, v.FailoversAfter(before.LastFailover)...)
		}
		return nil
	})
	return v, errors.Join(err, refusal)
}

// look inspects the server, refuses it if it is unfit, and makes a reading on it.
func (h *History) look(ctx context.Context, tx *sqltx.Tx) (Server, reading, error) {
	s, err := inspect(ctx, tx, h.runner.Dialect)
	if err == nil {
		err = s.Refusal(h.runner.Dialect)
	}
	h.mu.Lock()
	if err == nil {
		h.server = s
	} else {
		h.current = false
		clear(h.servers)
	}
	h.mu.Unlock()
	if err != nil {
		return s, reading{}, err
	}
	r, err := take(ctx, tx, h.runner.Dialect.SelectHistoryAndCrash(), s.File)
	if err == nil && r.Fingerprint != s.Fingerprint {
		err = sqltx.ErrConflict // a proxy changed servers between the two
	}
	return s, r, err
}

// list reads the failovers. If the record's latest is missing from the table, it
// stands in for that one with an interval of a day.
func list(ctx context.Context, tx *sqltx.Tx, r Record) (failovers []Failover, err error) {
	if err := tx.Select(ctx, &failovers, sqltext.SelectFailovers); err != nil {
		return nil, err
	}
	if n := len(failovers); r.LastFailover != 0 && (n == 0 || failovers[n-1].To < r.LastFailover) {
		failovers = append(failovers, Failover{budget.LostInterval{From: r.LastFailover - day, To: r.LastFailover}, "its row of allot_failovers is gone"})
	}
	return failovers, nil
}

// report logs each failover once. The logger is the user's code, so no lock is held.
func (h *History) report() {
	h.mu.Lock()
	failovers := h.unreported
	h.unreported = nil
	h.mu.Unlock()
	for _, f := range failovers {
		attrs := []any{"reason", f.Reason, "lost_from", time.UnixMilli(f.From).UTC(), "lost_to", time.UnixMilli(f.To).UTC()}
		if f.Late && f.Reason != declared {
			h.logger.Error("allot: the database has gone back, so every counter jumps and buffered IDs are dropped; check any IDs issued since the restore for duplicates", attrs...)
		} else {
			h.logger.Warn("allot: the database may have lost commits, so every counter jumps past what the old server can have reserved", attrs...)
		}
	}
}

// A decision returns the record to store in place of a reading's and, if there is
// a failover to add to it, the reason.
type decision func(r reading, s Server, seen Record) (Record, *sign, error)

// update stores a decision, in one transaction with the reading that it was made on.
func (h *History) update(ctx context.Context, decide decision) error {
	var (
		next     Record
		file     string
		recorded []Failover
	)
	err := h.runner.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		seen := h.Last().Record
		s, r, err := h.look(ctx, tx)
		if err != nil {
			return err
		}
		var why *sign
		file, recorded = "", nil
		if next, why, err = decide(r, s, seen); err != nil || (next == r.Record && why == nil) {
			return err
		}
		if why == nil {
			next = next.beat(r.Now)
		} else {
			recorded = make([]Failover, 1)
			next, recorded[0] = next.failedOver(*why, r.Now, seen)
		}
		if err := h.write(ctx, tx, r.Record, next); err != nil {
			return err
		}
		for _, f := range recorded {
			if err := tx.Insert(ctx, h.runner.Dialect.InsertFailover(), f.From, f.To, sqltx.BoolArg(f.Late), f.Reason); err != nil {
				return err
			}
		}
		if r.replaced {
			// Once the transaction ends, others must find the file no further ahead than this.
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
	if err == nil && h.view.asked.IsZero() { // a process that has a view reports each failover as it accepts it
		h.unreported = append(h.unreported, recorded...)
	}
	return err
}

// write replaces the record, or returns [sqltx.ErrConflict] if old is out of date.
func (h *History) write(ctx context.Context, tx *sqltx.Tx, old, r Record) error {
	if file := h.Server().File; file != "" && old.Revision == 0 {
		// Nobody may find a database that has had a heartbeat without the file.
		if err := writeSidecar(file, old); err != nil {
			return err
		}
	}
	return tx.CompareAndSwap(ctx, h.runner.Dialect.UpdateHistory(),
		r.Server, r.Cluster, r.Marker, r.Boot, sqltx.BoolArg(r.Lossy), r.Heartbeat, r.SilenceFrom, r.SilenceTo, r.LastFailover, r.SealedAt,
		r.Region.Number, r.FirstWorker, r.Workers, r.Revision, old.Revision)
}
