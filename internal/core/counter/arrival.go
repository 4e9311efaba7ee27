package counter

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/sqlgen"
)

// seeded is the since_ms of the row that the migration wrote. That row names the
// server's boot, whether or not the boot is part of its identity.
const seeded = -1

// An Arrival is a view that also says since when no commit has been lost. It
// speaks for rows that are missing, which cannot name their server themselves.
type Arrival struct {
	View

	// Since is when the tables were first seen on this server, or 0 if they were
	// made here. Whatever was written before then may be gone. It only rises.
	Since int64
}

// Arrival returns where and when tx runs, and records a change of server.
func (s *Store) Arrival(ctx context.Context, tx *sqltx.Tx) (Arrival, error) {
	var row struct {
		Server string `db:"server_identity"`
		Since  int64  `db:"since_ms"`
		Probe
	}
	err := tx.Get(ctx, &row, s.Dialect.SelectArrival())
	missing := errors.Is(err, sql.ErrNoRows)
	if err != nil && !missing {
		return Arrival{}, err
	}
	if !missing && row.Since != seeded {
		if v, err := s.view(ctx, tx, row.Probe, inspectionLife); err != nil || v.Server == row.Server {
			return Arrival{v, row.Since}, err
		}
	}
	v, err := s.probe(ctx, tx, 0) // never act on old news
	if err != nil {
		return Arrival{}, err
	}
	a := Arrival{v, max(v.Now, row.Since+1)}
	switch {
	case missing:
		return a, s.Insert(ctx, tx, s.Dialect.InsertArrival(), a.Server, a.Since)
	case row.Since == seeded && strings.HasPrefix(row.Server+"/", v.Server+"/"):
		a.Since = 0
	case row.Server == v.Server:
		return Arrival{v, row.Since}, nil
	}
	return a, tx.Swap(ctx, s.Dialect.UpdateArrival(), a.Server, a.Since, row.Since)
}

// Insert adds a row that was found missing, or returns [sqltx.ErrConflict] if
// another process has added it since.
func (s *Store) Insert(ctx context.Context, tx *sqltx.Tx, query string, args ...any) error {
	_, err := tx.Exec(ctx, query, args...)
	if s.Dialect.Classify(err) == sqlgen.Duplicate {
		return sqltx.ErrConflict
	}
	return err
}
