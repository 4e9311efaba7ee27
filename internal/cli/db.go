package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
)

func (a *app) dbCommand() *cobra.Command {
	return parent("db", "Show the failover history, declare a restore, or plan a move", `  allot db history
  allot db restored
  allot db seal && pg_dump shop | psql -h new-host shop
  allot db unseal --dsn postgres://new-host/shop`,
		a.historyCommand("history", "List the failovers", "Each one made every counter skip what it can have issued in the lost interval.", nil),
		a.historyCommand("restored", "Declare that the database was put back to an earlier state",
			"Every tag, series, ticket range and Snowflake lease skips what it can have issued\nsince. Run it after any restore, before the applications start.",
			(*allocator.Allocator).Restored),
		a.historyCommand("seal", "Stop all reservations, for a move that skips nothing",
			"Processes go on serving what they hold. Copy the database, then unseal the copy.",
			(*allocator.Allocator).Seal),
		a.historyCommand("unseal", "Let a sealed database go on",
			"This is your word that no other copy has been unsealed, or ever will be. If one\nhas, run `allot db restored` instead.",
			(*allocator.Allocator).Unseal))
}

// historyCommand returns a command that makes a change, if it has one, and then shows the history.
func (a *app) historyCommand(use, short, detail string, change func(*allocator.Allocator, context.Context) error) *cobra.Command {
	return jsonFlag(&cobra.Command{
		Use: use, Short: short, Long: short + ".\n\n" + detail, Example: "  allot db " + use, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
				if change != nil {
					if err := change(alloc, c.Context()); err != nil {
						return err
					}
				}
				h, err := alloc.History(c.Context())
				if err != nil {
					return err
				}
				return reportHistory(c, h)
			})
		},
	})
}

func reportHistory(c *cobra.Command, h allocator.History) error {
	if wantsJSON(c) {
		return printJSON(c, h)
	}
	state := "open"
	if h.Sealed {
		state = "sealed"
	}
	c.PrintErrf("allot: the database is %s, and has had %d failover(s)\n", state, len(h.Failovers))
	if len(h.Failovers) == 0 {
		return nil
	}
	return report(c, h.Failovers, []string{"FAILOVER", "RECORDED", "LOST", "REASON"}, func(f allocator.Failover) []string {
		return []string{itoa(f.Number), f.To.Format(time.RFC3339), f.To.Sub(f.From).Round(time.Second).String(), f.Reason}
	})
}
