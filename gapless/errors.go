package gapless

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

// Retryable reports whether err is a deadlock, a serialization failure or a lock
// timeout. The remedy is to roll back and run the whole transaction again. err may
// come from this package, from the caller's own statements or from the commit.
func Retryable(err error) bool {
	// The other databases' errors are recognized under any dialect, so SQLite's covers all.
	class := sqlerr.Classify(sqltext.SQLite, err)
	return class == sqlerr.Conflict || class == sqlerr.Locked
}

// addRemedy wraps an error of the database or its driver in an error of package allot, and
// says what to do. It returns nil for nil.
func (s *Series) addRemedy(err error) error {
	if err == nil {
		return nil
	}
	switch class := sqlerr.Classify(s.dialect, err); {
	case errors.Is(err, sql.ErrTxDone):
		return fmt.Errorf("%w: series %q needs an open transaction: %w", allot.ErrInvalid, s.name, err)
	case Retryable(err):
		return fmt.Errorf("%w: series %q met another transaction; roll back and run yours again: %w", allot.ErrUnavailable, s.name, err)
	case class == sqlerr.Missing:
		return fmt.Errorf("%w: run `allot migrate up` or call migrations.Up on the database that holds the documents (%w)", allot.ErrSchema, err)
	case class == sqlerr.Denied:
		return fmt.Errorf("%w: the tables are missing or the user lacks a grant; see `allot sql grants --dialect %s` (%w)", allot.ErrSchema, s.dialect, err)
	case class == sqlerr.Unavailable || class == sqlerr.NoCode:
		return fmt.Errorf("%w: series %q: %w", allot.ErrUnavailable, s.name, err)
	default:
		return fmt.Errorf("series %q: %w", s.name, err)
	}
}
