package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/searchpath"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/dsn"
	"github.com/allot/allot/internal/ops/importer"
	"github.com/allot/allot/migrations"
)

// operatorTimeout is how long an operator's command keeps retrying one transaction.
const operatorTimeout = 20 * time.Second

// withRunner calls f with a runner for the database. It works before the migrations
// too.
func (a *app) withRunner(c *cobra.Command, f func(database, *sqltx.Runner) error) error {
	return a.withDatabase(c, func(db database) error {
		r, err := sqltx.New(c.Context(), db.DB, 1, operatorTimeout)
		if err != nil {
			return err
		}
		defer r.Close()
		return f(db, r)
	})
}

// withStore calls f with the store of the database's tags, and closes it afterwards.
func (a *app) withStore(c *cobra.Command, timeout time.Duration, f func(database, *counter.Store) error) error {
	return a.withDatabase(c, func(db database) error {
		if err := migrateEmbedded(c, db); err != nil {
			return err
		}
		s, err := counter.Open(c.Context(), db.DB, counter.Config{Conns: 1, Timeout: timeout, Logger: a.log})
		if err != nil {
			return searchpath.Explain(c.Context(), db.DB, err)
		}
		defer s.Close()
		return f(db, s)
	})
}

// migrateEmbedded migrates db if it is the default SQLite file.
func migrateEmbedded(c *cobra.Command, db database) error {
	if !db.embedded {
		return nil
	}
	return migrations.Up(c.Context(), db.DB)
}

// withSources connects to the databases of --from, calls f with them, and closes them
// afterwards.
func withSources(c *cobra.Command, own database, from []string, f func([]importer.Source) error) error {
	var sources []importer.Source
	for _, named := range from {
		target, err := dsn.Parse("", named)
		if err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		db, err := target.Open(c.Context())
		if err != nil {
			return err
		}
		defer db.Close()
		source := importer.Source{Name: target.String()}
		if source.Runner, err = sqltx.New(c.Context(), db, 1, operatorTimeout); err != nil {
			return fmt.Errorf("--from %s: %w", target, err)
		}
		defer source.Close()
		// Allot's own database has no name in the records, so doctor can check it without
		// --from.
		if source.Name == own.target.String() {
			source.Name = ""
		}
		sources = append(sources, source)
	}
	return f(sources)
}

// positive refuses a duration that is zero or less.
func positive(flag string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("%w: --%s is %v; give a duration such as 30s", allot.ErrInvalid, flag, d)
	}
	return nil
}
