// Package migrations creates and removes Allot's tables, with goose.
//
// It is safe in an application's own database: it keeps a version table of its
// own and ignores goose's global registry. Any number of processes may call
// [Up] at once. They take no lock, which neither PgBouncer nor Galera would
// honour; instead every step can be repeated, and whoever loses a race tries
// again.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/sethvargo/go-retry"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/sqlgen"
)

//go:embed mysql postgres sqlite
var files embed.FS

// A Migration is one step of the schema.
type Migration struct {
	Version int64  `json:"version"`
	Name    string `json:"name"`
	Applied bool   `json:"applied"`
}

// Up applies the pending migrations. It adopts an id_generator table that was
// made by hand, with its rows. With nothing pending it needs no DDL rights.
func Up(ctx context.Context, db *sql.DB) error {
	return run(ctx, db, func(p *goose.Provider, _ versions) error {
		_, err := p.Up(ctx)
		return err
	})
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

// Down removes all of Allot's tables. It refuses with [allot.ErrUnsafe] while
// they hold a tag, a series, a gapless counter or a Snowflake lease, whose IDs
// would be issued again.
func Down(ctx context.Context, db *sql.DB) error {
	err := run(ctx, db, func(_ *goose.Provider, v versions) error {
		for _, held := range []struct{ count, what string }{
			{sqlgen.CountTags, "tag(s), whose IDs would start again at 1"},
			{sqlgen.CountSeries, "series, whose numbers would start again at 1"},
			{sqlgen.CountGapless, "gapless counter(s), whose numbers would start again at 1"},
			{sqlgen.CountLeases, "Snowflake lease(s), whose workers would be leased twice"},
		} {
			n, err := v.query(ctx, db, held.count)
			if err != nil {
				return err
			}
			if len(n) > 0 && n[0] > 0 {
				return fmt.Errorf("%w: the database holds %d %s; if none of them is in use, run `allot migrate down --force` or call ForceDown", allot.ErrUnsafe, n[0], held.what)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return ForceDown(ctx, db)
}

// ForceDown removes all of Allot's tables, and every counter with them.
func ForceDown(ctx context.Context, db *sql.DB) error {
	return run(ctx, db, func(p *goose.Provider, _ versions) error {
		if _, err := p.DownTo(ctx, 0); err != nil {
			return err
		}
		_, err := db.ExecContext(ctx, sqlgen.DropVersionTable)
		return err
	})
}

// SQL returns the schema as a plain script, for a DBA or another migration tool.
// It records the versions too, so [Up] afterwards finds nothing to do.
func SQL(d sqlgen.Dialect) (string, error) {
	dir := folder(d)
	entries, err := files.ReadDir(dir)
	if err != nil {
		return "", fmt.Errorf("%w: unknown dialect %q", allot.ErrInvalid, d)
	}
	var script strings.Builder
	fmt.Fprintf(&script, "%s;\n%s;\n", sqlgen.CreateVersionTable, d.InsertVersion(0))
	for _, entry := range entries {
		text, err := files.ReadFile(path.Join(dir, entry.Name()))
		if err != nil {
			return "", err
		}
		version, err := goose.NumericComponent(entry.Name())
		if err != nil {
			return "", err
		}
		up, _, _ := strings.Cut(strings.TrimPrefix(string(text), "-- +goose Up"), "-- +goose Down")
		fmt.Fprintf(&script, "\n-- %s\n%s\n%s;\n", entry.Name(), strings.TrimSpace(up), d.InsertVersion(version))
	}
	return script.String(), nil
}

func folder(d sqlgen.Dialect) string {
	if d.IsMySQL() {
		return string(sqlgen.MySQL)
	}
	return string(d)
}

// run calls f with a fresh provider until it stops losing races. The provider
// is never closed, as that would close the caller's db.
func run(ctx context.Context, db *sql.DB, f func(*goose.Provider, versions) error) error {
	d, err := sqltx.Detect(ctx, db)
	if err != nil {
		return err
	}
	dir, err := fs.Sub(files, folder(d))
	if err != nil {
		return err
	}
	v := versions{d}
	backoff := retry.WithMaxDuration(time.Minute, retry.WithFullJitter(retry.WithCappedDuration(200*time.Millisecond, retry.NewExponential(10*time.Millisecond))))
	clashes := 0
	err = retry.Do(ctx, backoff, func(context.Context) error {
		p, err := goose.NewProvider(goose.DialectCustom, db, dir, goose.WithStore(v), goose.WithDisableGlobalRegistry(true))
		if err != nil {
			return err
		}
		err = f(p, v)
		switch d.Classify(err) {
		case sqlgen.Conflict, sqlgen.Locked:
			return retry.RetryableError(err)
		case sqlgen.Exists, sqlgen.Duplicate, sqlgen.Missing:
			// A race is lost at most once a statement; more means a real clash.
			if clashes++; clashes <= 2*len(p.ListSources()) {
				return retry.RetryableError(err)
			}
		default:
		}
		return err
	})
	switch fault := d.Classify(err); {
	case err == nil || errors.Is(err, allot.ErrUnsafe):
		return err
	case fault == sqlgen.Denied:
		return fmt.Errorf("migrating: %w; run this as a user with DDL rights, or have a DBA apply `allot sql schema --dialect %s`", err, d)
	case fault == sqlgen.Duplicate:
		return fmt.Errorf("migrating: %w; id_generator has tags that are equal or differ only by case, so rename one or keep only the one with the highest max_id", err)
	default:
		return fmt.Errorf("migrating: %w", err)
	}
}
