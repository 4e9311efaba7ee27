package cli

import (
	"database/sql"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/migrations"
)

func (a *app) migrateCommand() *cobra.Command {
	// Each subcommand does its work, if any, and then shows where the schema stands.
	step := func(use, short string, work func(*cobra.Command, *sql.DB) error) *cobra.Command {
		return jsonFlag(&cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error {
			return a.withDatabase(c, func(db database) error {
				if err := work(c, db.DB); err != nil {
					return err
				}
				all, err := migrations.Status(c.Context(), db.DB)
				if err != nil {
					return err
				}
				return report(c, all, []string{"VERSION", "NAME", "STATE"}, func(m migrations.Migration) []string {
					state := "pending"
					if m.Applied {
						state = "applied"
					}
					return []string{itoa(m.Version), m.Name, state}
				})
			})
		}})
	}
	var force bool
	down := step("down", "Remove the tables that Allot created", func(c *cobra.Command, db *sql.DB) error { return migrateDown(c, db, force) })
	down.Flags().BoolVar(&force, "force", false, "remove them even if they hold tags, series or leases, whose IDs could then be issued again")

	return parent("migrate", "Create, inspect or remove Allot's tables", `  allot migrate up --dsn postgres://app:secret@localhost/shop
  allot migrate status`,
		step("up", "Apply the pending migrations", func(c *cobra.Command, db *sql.DB) error { return migrations.Up(c.Context(), db) }),
		step("status", "List the applied and pending migrations, and any problem with an existing id_generator", printProblems),
		down)
}

func printProblems(c *cobra.Command, db *sql.DB) error {
	problems, err := migrations.Check(c.Context(), db)
	for _, p := range problems {
		c.PrintErrf("allot: %s\n", printable(p.String()))
	}
	return err
}

func migrateDown(c *cobra.Command, db *sql.DB, force bool) error {
	down := migrations.Down
	if force {
		down = migrations.ForceDown
	}
	if err := down(c.Context(), db); err != nil {
		return err
	}
	// If the count fails, it is because the table is gone, and there is nothing to say.
	if rows, err := counter.CountRows(c.Context(), db); err == nil {
		c.PrintErrf("allot: kept id_generator and its %d row(s), as it may have been there before Allot; drop it yourself if nothing uses it\n", rows)
	}
	return nil
}
