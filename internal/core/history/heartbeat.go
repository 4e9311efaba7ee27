package history

import (
	"context"
	"errors"
	"time"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// PollInterval is how often a process reads the history. It is well under
	// [sqltext.IdleTimeout], so it also keeps one connection alive.
	PollInterval = 2 * time.Second

	// A process writes the heartbeat if it is older than this many milliseconds, so
	// that many processes cost the database no more writes than one.
	heartbeatAge = 1500

	// An idle process disturbs the other writers of a SQLite file less often.
	sqliteHeartbeatAge = 30_000

	// After this many milliseconds with no heartbeat, the processes that were counted are dead.
	deadAge = 30_000
)

// HeartbeatIfDue writes the heartbeat if it is due, as of a view that was just read.
func (h *History) HeartbeatIfDue(ctx context.Context, v View) error {
	if v.Sealed() {
		return nil // a sealed copy must show when it stopped
	}
	d := h.runner.Dialect
	h.mu.Lock()
	first := !h.counted
	h.mu.Unlock()
	if d.IsMySQL() && (first || v.Processes == 0) {
		if err := h.countProcess(ctx, sqltx.Write, sqltext.AddProcess, v.Now-deadAge); err != nil {
			return err
		}
	}
	h.mu.Lock()
	h.counted = true
	h.mu.Unlock()

	due := int64(heartbeatAge)
	if d == sqltext.SQLite {
		due = sqliteHeartbeatAge
	}
	// A new process always writes one, so that it would notice if any earlier copy came back.
	if age := v.Now - v.Heartbeat; !first && age < due && age > -hour {
		return nil
	}
	return h.writeHeartbeat(ctx, v)
}

// writeHeartbeat writes a heartbeat, unless another process has since v was read.
func (h *History) writeHeartbeat(ctx context.Context, v View) error {
	start, next := time.Now(), v.Record.withHeartbeat(v.Now)
	var overtaken bool
	err := h.runner.Do(ctx, sqltx.Write|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		err := h.writeRecord(ctx, tx, v.Record, next)
		if overtaken = errors.Is(err, sqltx.ErrConflict); overtaken {
			return nil
		}
		return err
	})
	if err != nil || overtaken {
		return err
	}
	if file := h.Server().File; file != "" {
		err = writeSidecar(file, next)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lastHeartbeat = start; h.view.Record == v.Record {
		h.view.Record = next
	}
	return err
}

// countProcess changes the number of running processes. Too high a number costs at most a
// jump, so an addition may be retried, and a removal may not.
func (h *History) countProcess(ctx context.Context, mode sqltx.Mode, statement string, args ...any) error {
	return h.runner.Do(ctx, mode|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	})
}

// Close records that this process has ended. If it cannot do so within a second,
// a MySQL server's next restart may count as a failover.
func (h *History) Close() {
	h.mu.Lock()
	counted, file := h.counted, h.server.File
	h.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	switch {
	case counted && h.runner.Dialect.IsMySQL():
		_ = h.countProcess(ctx, sqltx.WriteOnce, sqltext.RemoveProcess)
	case counted && file != "":
		// A last heartbeat, so that a backup that missed only the last few writes is noticed.
		if v, err := h.Poll(ctx); err == nil && !v.Sealed() {
			_ = h.writeHeartbeat(ctx, v)
		}
	}
}
