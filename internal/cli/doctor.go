package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/dsn"
	"github.com/allot/allot/internal/ops/doctor"
	"github.com/allot/allot/internal/ops/importer"
)

func (a *app) doctorCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "doctor", Short: "Check the database, the grants and every counter", Args: cobra.NoArgs,
		Long: `Check the database, the grants and every counter, and change nothing.

The exit status is 1 if there is an error: IDs are refused, or may repeat.
Run it as the application's user, since those are the grants that it checks.`,
		Example: "  allot doctor\n  allot doctor --strict --from mysql://ro@old-db/leaf --json\n  allot doctor --dsn postgres://eu/shop --other-region postgres://us/shop",
	}
	strict := c.Flags().Bool("strict", false, "exit with 1 on a warning too")
	from := c.Flags().StringArray("from", nil, "the `DSN` of a database that tags were imported from, once for each")
	regions := c.Flags().StringArray("other-region", nil, "the `DSN` of another region's database, once for each; it is an error if any two overlap")
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withDatabase(c, func(db database) error {
			if err := migrateEmbedded(c, db); err != nil {
				return err
			}
			return withSources(c, db, *from, func(sources []importer.Source) error {
				findings := doctor.Examine(c.Context(), db.DB, operatorTimeout, sources)
				if len(*regions) > 0 {
					overlaps, err := compareRegions(c, db, *regions)
					if err != nil {
						return err
					}
					findings = append(findings, overlaps...)
				}
				if err := reportFindings(c, findings); err != nil {
					return err
				}
				count := map[doctor.Level]int{}
				for _, f := range findings {
					count[f.Level]++
				}
				if count[doctor.Error] > 0 || *strict && count[doctor.Warning] > 0 {
					return fmt.Errorf("found %d error(s) and %d warning(s)", count[doctor.Error], count[doctor.Warning])
				}
				return nil
			})
		})
	}
	return jsonFlag(c)
}

// compareRegions checks the database against those of other regions.
func compareRegions(c *cobra.Command, own database, others []string) ([]doctor.Finding, error) {
	targets := []dsn.Target{own.target}
	for _, named := range others {
		target, err := dsn.Parse("", named)
		if err != nil {
			return nil, fmt.Errorf("--other-region: %w", err)
		}
		targets = append(targets, target)
	}
	var sites []doctor.Site
	for _, target := range targets {
		db, err := target.Open(c.Context())
		if err != nil {
			return nil, err
		}
		defer db.Close()
		r, err := sqltx.New(c.Context(), db, 1, operatorTimeout)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", target, err)
		}
		defer r.Close()
		sites = append(sites, doctor.Site{Name: target.String(), Runner: r})
	}
	return doctor.Regions(c.Context(), sites), nil
}

func reportFindings(c *cobra.Command, findings []doctor.Finding) error {
	if wantsJSON(c) {
		return printJSON(c, findings)
	}
	var out strings.Builder
	for _, f := range findings {
		if f.Subject != "" {
			f.Subject = printable(f.Subject) + ": "
		}
		fmt.Fprintf(&out, "%-8s %-12s %s%s\n", f.Level, f.Check, f.Subject, printable(f.Detail))
		if f.Remedy != "" {
			fmt.Fprintf(&out, "%-21s remedy: %s\n", "", printable(f.Remedy))
		}
	}
	_, err := fmt.Fprint(c.OutOrStdout(), out.String())
	return err
}
