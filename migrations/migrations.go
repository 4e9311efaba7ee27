// Package migrations creates and removes Allot's tables, with goose.
//
// It is safe to use in an application's own database: it keeps its own version table,
// and ignores goose's global registry.
//
// Any number of processes may call [Up] at once. They take no lock, since an advisory
// lock works neither through PgBouncer nor across Galera nodes. Instead, every step
// can safely be repeated, and a process that loses a race tries again.
package migrations

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/sethvargo/go-retry"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Migration is one step of the schema.
type Migration struct {
	Version int64  `json:"version"`
	Name    string `json:"name"`
	Applied bool   `json:"applied"`
}

// Up applies the pending migrations. If none is pending, it needs no DDL rights.
//
// If an id_generator table was made by hand, Up keeps its rows and adds Allot's
// columns. If [Check] finds a problem, Up changes nothing, and fails with
// [allot.ErrSchema] and the remedy.
func Up(ctx context.Context, db *sql.DB) error {
	// Check the database only at the first attempt. A later one would find the table that
	// the first created, and take it for a hand-made one. Also, on SQLite every extra read
	// can make another process's commit fail.
	var checked, wasAbsent bool
	return run(ctx, db, func(p *goose.Provider, v versions) error {
		if !checked {
			if pending, err := v.pending(ctx, db); err != nil || len(pending) == 0 {
				return err
			}
			s, err := readState(ctx, db, v)
			if err != nil {
				return err
			}
			if err := refuseProblems(ctx, db, s); err != nil {
				return err
			}
			checked, wasAbsent = true, s.table == nil
		}
		if _, err := p.Up(ctx); err != nil || !wasAbsent {
			return err
		}
		return execAndCommit(ctx, db, v.d.InsertVersion(createdByAllot))
	})
}

// refuseProblems returns an error that lists the problems that stop a migration, if there are any.
func refuseProblems(ctx context.Context, db *sql.DB, s state) error {
	problems, err := s.problems(ctx, db)
	var lines []string
	for _, p := range problems {
		if !p.Tolerated {
			lines = append(lines, p.String())
		}
	}
	if err != nil || len(lines) == 0 {
		return err
	}
	return fmt.Errorf("%w: nothing was changed: %s", allot.ErrSchema, strings.Join(lines, "\n"))
}

// Status lists every migration and whether it has been applied. It changes nothing.
func Status(ctx context.Context, db *sql.DB) ([]Migration, error) {
	var all []Migration
	err := run(ctx, db, func(p *goose.Provider, v versions) error {
		applied, err := v.applied(ctx, db)
		if err != nil {
			return err
		}
		for _, source := range p.ListSources() {
			_, name, _ := strings.Cut(strings.TrimSuffix(path.Base(source.Path), ".sql"), "_")
			all = append(all, Migration{Version: source.Version, Name: name, Applied: slices.Contains(applied, source.Version)})
		}
		return nil
	})
	return all, err
}

// run calls f with a new goose provider, and calls it again whenever it loses a race
// with another process. The provider is never closed, as that would close the caller's
// db.
func run(ctx context.Context, db *sql.DB, f func(*goose.Provider, versions) error) error {
	d, err := sqltx.Detect(ctx, db)
	if err != nil {
		return err
	}
	dir, err := d.MigrationFiles()
	if err != nil {
		return err
	}
	v := versions{d}
	// On SQLite, the pauses must grow until one of many processes has the file to itself.
	backoff := retry.WithMaxDuration(time.Minute, retry.WithFullJitter(retry.WithCappedDuration(3*time.Second, retry.NewExponential(10*time.Millisecond))))
	collisions := 0
	err = retry.Do(ctx, backoff, func(context.Context) error {
		p, err := goose.NewProvider(goose.DialectCustom, db, dir, goose.WithStore(v), goose.WithDisableGlobalRegistry(true))
		if err != nil {
			return err
		}
		err = f(p, v)
		switch sqlerr.Classify(d, err) {
		case sqlerr.Conflict, sqlerr.Locked:
			return retry.RetryableError(err)
		case sqlerr.Exists, sqlerr.Duplicate, sqlerr.Missing:
			// These errors come from losing a race, which can happen only so often. If they go on,
			// an object of the application's is in the way.
			if collisions++; collisions <= 2*len(p.ListSources()) {
				return retry.RetryableError(err)
			}
		default:
		}
		return err
	})
	switch class := sqlerr.Classify(d, err); {
	case err == nil || errors.Is(err, allot.ErrUnsafe) || errors.Is(err, allot.ErrSchema):
		return err
	case class == sqlerr.Denied:
		return fmt.Errorf("migrating: %w; run this as a user with DDL rights, or have a DBA apply `allot sql schema --dialect %s`", err, d)
	default:
		return fmt.Errorf("migrating: %w", err)
	}
}
