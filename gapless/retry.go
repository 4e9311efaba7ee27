package gapless

import (
	"context"
	"database/sql"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/allot/allot/internal/core/sqlerr"
)

// inOwnTransaction runs body in a transaction that is not the caller's, and runs it again
// whenever it loses a race with another process.
//
// It does not use [sqltx.Runner]. That changes the settings of its connections, and so has
// to close them rather than return them to the pool. This pool is the application's, and
// closing a connection to an in-memory SQLite database would erase the database.
func (s *Series) inOwnTransaction(ctx context.Context, body func(*sql.Tx) error) error {
	attempt := func() error {
		tx, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return s.addRemedy(err)
		}
		defer func() { _ = tx.Rollback() }()
		if err := body(tx); err != nil {
			return err
		}
		return s.addRemedy(tx.Commit())
	}
	backoff := retry.WithMaxDuration(10*time.Second, retry.WithFullJitter(retry.NewConstant(20*time.Millisecond)))
	return retry.Do(ctx, backoff, func(context.Context) error {
		err := attempt()
		if Retryable(err) || sqlerr.Classify(s.dialect, err) == sqlerr.Duplicate {
			return retry.RetryableError(err)
		}
		return err
	})
}
