package cli

import (
	"context"
	"database/sql"

	"github.com/spf13/cobra"

	"github.com/allot/allot/migrations"
)

func (a *app) migrateCommand() *cobra.Command {
	// Each subcommand does its work, if any, and then shows where the schema stands.
	step := func(use, short string, work func(context.Context, *sql.DB) error) *cobra.Command {
		return jsonFlag(&cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error {
			return a.withDatabase(c, func(db database) error {
				if err := work(c.Context(), db.DB); err != nil {
					return err
				}
				all, err := migrations.Status(c.Context(), db.DB)
				if err != nil {
					return err
				}
				return report(c, all, []string{"VERSION", "NAME", "STATE"}, func(m migrations.Migration) []string {
					return []string{itoa(m.Version), m.Name, map[bool]string{true: "applied", false: "pending"}[m.Applied]}
				})
			})
		}})
	}
	var force bool
	down := step("down", "Remove all of Allot's tables", func(ctx context.Context, db *sql.DB) error {
		if force {
			return migrations.ForceDown(ctx, db)
		}
		return migrations.Down(ctx, db)
	})
	down.Flags().BoolVar(&force, "force", false, "even if tags, series or leases exist; their IDs would be issued again")

	return parent("migrate", "Create, inspect or remove Allot's tables", `  allot migrate up --dsn postgres://app:secret@localhost/shop
  allot migrate status`,
		step("up", "Apply the pending migrations", migrations.Up),
		step("status", "List the migrations and their state", func(context.Context, *sql.DB) error { return nil }),
		down)
}
