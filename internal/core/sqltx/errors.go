package sqltx

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

// ErrConflict, returned by a transaction's body, asks for another attempt
// because someone else changed what the body had read.
var ErrConflict = errors.New("another process changed the row first")

// ErrWrongServer, wrapped by a body's error, asks for another attempt on a new
// connection.
var ErrWrongServer = errors.New("the server is read-only")

// A RetryAfterError, returned by a body, asks for another attempt after a delay.
type RetryAfterError struct {
	Delay  time.Duration
	Reason string
	Kind   error // the error of package allot that it wraps, or nil
}

func (e *RetryAfterError) Error() string { return e.Reason }
func (e *RetryAfterError) Unwrap() error { return e.Kind }

// retryable reports whether another attempt may succeed. connected is whether the
// connection still worked after the failure.
func retryable(err error, class sqlerr.Class, connected bool) bool {
	switch class {
	case sqlerr.Conflict, sqlerr.Locked, sqlerr.Unavailable, sqlerr.LostStatement:
		return true
	case sqlerr.NoCode:
		_, wait := errors.AsType[*RetryAfterError](err)
		return wait || errors.Is(err, ErrConflict) || (!connected && !errors.Is(err, allot.ErrClosed))
	default:
		return errors.Is(err, context.DeadlineExceeded)
	}
}

// giveUp returns the error for a call that has run out of attempts. If the last
// error only says that time ran out, the earlier one is the real cause and is used.
func (r *Runner) giveUp(ctx context.Context, earlier, err error) error {
	if errors.Is(err, allot.ErrClosed) {
		return err
	}
	if earlier != nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errQueueTimeout)) {
		err = earlier
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	switch locked := sqlerr.Classify(r.Dialect, err) == sqlerr.Locked; {
	case locked && r.Dialect == sqltext.SQLite:
		err = fmt.Errorf("%w; another transaction holds the SQLite file, so give Allot a file of its own rather than the application's", err)
	case locked:
		err = fmt.Errorf("%w; the row or its table is locked by another transaction, so end that one, and keep Allot's tables out of the application's transactions", err)
	}
	return fmt.Errorf("%w: %w", allot.ErrUnavailable, err)
}

// addRemedy adds the remedy to a refusal by the server.
func addRemedy(err error, class sqlerr.Class, d sqltext.Dialect) error {
	switch class {
	case sqlerr.Missing:
		return fmt.Errorf("%w: run `allot migrate up` or call migrations.Up on this database (%w)", allot.ErrSchema, err)
	case sqlerr.Denied:
		return fmt.Errorf("%w: the tables are missing or the user lacks a grant; see `allot sql grants --dialect %s` (%w)", allot.ErrSchema, d, err)
	default:
		return err
	}
}
