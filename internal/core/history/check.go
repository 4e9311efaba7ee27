package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/problem"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// witnessWait is how long a new process waits for a running one to confirm that a
	// restart lost nothing.
	witnessWait = PollInterval + time.Second

	// inspectionLife is how long a process goes without inspecting the server.
	inspectionLife = time.Minute

	// maxServers bounds the inspections that a process remembers.
	maxServers = 16
)

var (
	errLoading error = &problem.Error{
		Kind: allot.ErrUnavailable, Cause: "a dump is being loaded, or Allot's tables were restored only in part",
		Remedy: "once all are in place, run `allot db restored` if this error goes on",
	}

	// errUnrecorded ends a read-only attempt that found something to write.
	errUnrecorded = errors.New("the history is out of date")
)

// readRecord makes a reading. file is the path of a SQLite database, and otherwise empty.
func readRecord(ctx context.Context, tx *sqltx.Tx, query, file string) (r reading, err error) {
	var noted sidecar
	if file != "" {
		// The sidecar is written after each commit. By reading it before the record, we know
		// that the record of a file that was not replaced is at least as new.
		if noted, err = readSidecar(file); err != nil {
			return r, err
		}
	}
	switch err := tx.Get(ctx, &r, query); {
	case errors.Is(err, sql.ErrNoRows):
		return r, errLoading
	case err != nil:
		return r, explainAliases(err)
	}
	r.replaced = file != "" && noted.showsReplacement(r.Record)
	return r, nil
}

// checkUsable refuses a reading that nothing may be based on.
func (r reading) checkUsable() error {
	if r.LoadBegan && !r.LoadEnded && r.SealedAt == 0 {
		return errLoading
	}
	// Either comparison alone could be this machine's fault, or a long silence.
	if ahead := time.Until(time.UnixMilli(r.Now)); ahead > time.Hour && r.Now > r.Heartbeat+hour {
		return &problem.Error{
			Kind: allot.ErrUnavailable, Remedy: "set whichever clock is wrong",
			Cause: fmt.Sprintf("the database's clock is %v ahead of this machine's, and a time in the future would be stored for good", ahead.Round(time.Minute)),
		}
	}
	return nil
}

// reread makes a reading, and accepts it if the server and the failovers are those
// that this process knows. Otherwise it returns errStale.
func (h *History) reread(ctx context.Context, tx *sqltx.Tx) (View, error) {
	h.mu.Lock()
	seen, file := h.view, h.server.File
	h.mu.Unlock()
	asked := time.Now()
	r, err := readRecord(ctx, tx, h.query, file)
	if err == nil {
		err = r.checkUsable()
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		s, inspected := h.servers[r.Fingerprint]
		_, lost := findLoss(r, s, seen.Record)
		sameServer := !lost && r.withIdentity(s) == r.Record
		if inspected && r.LastFailover == seen.LastFailover && (r.SealedAt != 0 || sameServer) {
			return h.accept(r, seen.Failovers, asked), nil
		}
		err = errStale
	}
	h.current = false
	return View{}, err
}

// accept makes a reading the process's view, unless it has a later one. h.mu is held.
func (h *History) accept(r reading, failovers []Failover, asked time.Time) View {
	v := View{Record: r.Record, Now: r.Now, Failovers: failovers, guardKey: r.GuardKey, sentAt: asked, receivedAt: time.Now()}
	if later := v.LastFailover > h.view.LastFailover; later || (asked.After(h.view.sentAt) && !v.isBehind(h.view.Record)) {
		h.view, h.current = v, true
	}
	return v
}

// check inspects the server, records whatever has happened to the database, and
// returns the view. A process that is starting refuses a replica at once. A running
// one retries, since the replica may be about to be promoted.
func (h *History) check(ctx context.Context, starting bool) (View, error) {
	defer h.logFailovers()
	select {
	case h.checking <- struct{}{}:
		defer func() { <-h.checking }()
	case <-ctx.Done():
		return View{}, fmt.Errorf("%w: %w", allot.ErrUnavailable, ctx.Err())
	}
	for start := time.Now(); time.Since(start) < h.runner.Timeout()+witnessWait; {
		v, err := h.inspectAndAccept(ctx, starting)
		if !errors.Is(err, errUnrecorded) {
			return v, err
		}
		var waiting bool
		err = h.update(ctx, func(r reading, s Server, seen Record) (Record, *lossSign, error) {
			found, lost := findLoss(r, s, seen)
			waiting = lost && found.ambiguous && r.Processes > 0 && r.Now-r.Heartbeat <= longestRestart && time.Since(start) < witnessWait
			switch {
			case r.SealedAt != 0 || waiting:
				return r.Record, nil, r.checkUsable()
			case lost:
				return r.withIdentity(s), &found, r.checkUsable()
			}
			return r.withIdentity(s), nil, r.checkUsable()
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

// inspectAndAccept inspects the server and accepts a reading, or returns errUnrecorded.
func (h *History) inspectAndAccept(ctx context.Context, starting bool) (v View, err error) {
	var refusal error
	err = h.runner.Do(ctx, sqltx.UrgentRead|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		seen, asked := h.Last(), time.Now()
		s, r, err := h.inspectAndRead(ctx, tx)
		if starting && errors.Is(err, sqltx.ErrWrongServer) {
			refusal = err
			return nil
		}
		if err == nil {
			err = r.checkUsable()
		}
		if err != nil {
			return err
		}
		if _, lost := findLoss(r, s, seen.Record); r.SealedAt == 0 && (lost || r.withIdentity(s) != r.Record) {
			return errUnrecorded
		}
		failovers := seen.Failovers
		if r.LastFailover != seen.LastFailover {
			if failovers, err = readFailovers(ctx, tx, r.Record); err != nil {
				return err
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if len(h.servers) >= maxServers {
			clear(h.servers)
		}
		h.servers[s.Fingerprint], h.inspectedAt = s, asked
		before := h.view
		if v = h.accept(r, failovers, asked); !before.sentAt.IsZero() {
			h.unlogged = append(h.unlogged, v.FailoversAfter(before.LastFailover)...)
		}
		return nil
	})
	return v, errors.Join(err, refusal)
}

// inspectAndRead inspects the server, refuses it if it is unfit, and makes a reading on it.
func (h *History) inspectAndRead(ctx context.Context, tx *sqltx.Tx) (Server, reading, error) {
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
	r, err := readRecord(ctx, tx, h.runner.Dialect.SelectHistoryAndCrash(), s.File)
	if err == nil && r.Fingerprint != s.Fingerprint {
		err = sqltx.ErrConflict // a proxy changed servers between the two
	}
	return s, r, err
}

// readFailovers reads the failovers. If someone has deleted the row of the record's
// latest failover, it assumes that that one lost a day.
func readFailovers(ctx context.Context, tx *sqltx.Tx, r Record) (failovers []Failover, err error) {
	if err := tx.Select(ctx, &failovers, sqltext.SelectFailovers); err != nil {
		return nil, err
	}
	if n := len(failovers); r.LastFailover != 0 && (n == 0 || failovers[n-1].To < r.LastFailover) {
		failovers = append(failovers, Failover{budget.LostInterval{From: r.LastFailover - day, To: r.LastFailover}, "its row of allot_failovers is gone"})
	}
	return failovers, nil
}

// logFailovers logs each failover once. The logger is the user's code, so no lock is held.
func (h *History) logFailovers() {
	h.mu.Lock()
	failovers := h.unlogged
	h.unlogged = nil
	h.mu.Unlock()
	for _, f := range failovers {
		attrs := []any{"reason", f.Reason, "lost_from", time.UnixMilli(f.From).UTC(), "lost_to", time.UnixMilli(f.To).UTC()}
		if f.Late && f.Reason != declaredRestore {
			h.logger.Error("allot: the database has gone back, so every counter jumps and buffered IDs are dropped; check any IDs issued since the restore for duplicates", attrs...)
		} else {
			h.logger.Warn("allot: the database may have lost commits, so every counter jumps past what the old server can have reserved", attrs...)
		}
	}
}
