package cli

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/adrg/xdg"
	_ "github.com/go-sql-driver/mysql" // registers "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	"github.com/spf13/cobra"
	_ "modernc.org/sqlite" // registers "sqlite"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/dsn"
	"github.com/allot/allot/migrations"
)

// A database is the one that a command works on.
type database struct {
	*sql.DB
	target   dsn.Target
	embedded bool // it is the default SQLite file, which every command migrates by itself
}

// withDatabase opens the database that the user named, calls f with it, and closes it
// afterwards.
func (a *app) withDatabase(c *cobra.Command, f func(database) error) error {
	named, err := flagOrSecret(c, "dsn", a.dsnFlag, "ALLOT_DSN")
	if err != nil {
		return err
	}
	db := database{embedded: named == ""}
	if db.embedded {
		path, err := xdg.DataFile("allot/allot.db")
		if err != nil {
			return fmt.Errorf("finding a place for the default database: %w; name one with --dsn", err)
		}
		c.PrintErrf("allot: using %s (name another database with --dsn or ALLOT_DSN)\n", path)
		named = "sqlite:" + path
	}
	if db.target, err = dsn.Parse("", named); err != nil {
		return err
	}
	if db.DB, err = db.target.Open(c.Context()); err == nil {
		defer db.Close()
		err = f(db)
	}
	if errors.Is(err, allot.ErrUnavailable) || errors.Is(err, sqltx.ErrConnecting) {
		return fmt.Errorf("%w (the database is %s)", err, db.target)
	}
	return err
}

// withAllocator opens an allocator, calls f with it, and closes it afterwards. If
// migrate is set, it first applies any pending migrations.
func (a *app) withAllocator(c *cobra.Command, migrate bool, f func(*allocator.Allocator) error) error {
	return a.withDatabase(c, func(db database) error { return a.allocatorOn(c, db, migrate, f) })
}

// allocatorOn is [app.withAllocator] for a database that is already open.
func (a *app) allocatorOn(c *cobra.Command, db database, migrate bool, f func(*allocator.Allocator) error) error {
	if migrate || db.embedded {
		if err := migrations.Up(c.Context(), db.DB); err != nil {
			return err
		}
	}
	a.tuning.Logger = a.log
	target := db.target
	if c.Name() != "serve" {
		target = target.ShortLived()
	}
	alloc, err := allocator.Open(c.Context(), target.Driver, target.DSN, a.tuning)
	if err != nil {
		return err
	}
	defer func() {
		if err := alloc.Close(); err != nil {
			a.log.Warn("allot: could not hand back the unused IDs, so they will be skipped", "error", err)
		}
	}()
	return f(alloc)
}

// tagArg returns a tag as it was typed, without the spaces and line ends around it.
func tagArg(arg string) string { return strings.TrimSpace(arg) }
