package cli

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
)

func (a *app) dbCommand() *cobra.Command {
	return parent("db", "Show the failover history, declare a restore, plan a move or set a region", `  allot db history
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
			(*allocator.Allocator).Unseal),
		a.regionCommand())
}

var workerRange = regexp.MustCompile(`^\s*(\d{1,9})\s*(?:-|–|\.\.)\s*(\d{1,9})\s*$`)

func (a *app) regionCommand() *cobra.Command {
	var (
		region  allocator.Region
		workers string
	)
	c := a.historyCommand("region N --workers A-B", "Make the database one of up to 32 independent regions",
		"Region N has the IDs from N × 2^48 + 1 in every tag, and leases only the Snowflake\nworkers A to B. Give each database a number and workers of its own.",
		func(alloc *allocator.Allocator, ctx context.Context) error { return alloc.SetRegion(ctx, region) })
	c.Example = "  allot db region 0 --workers 0-511 --dsn postgres://eu/shop\n  allot db region 1 --workers 512-1023 --dsn postgres://us/shop"
	c.Args = takes("N")
	c.Flags().StringVar(&workers, "workers", "", "its Snowflake workers, as in 0-511")
	c.PreRunE = func(_ *cobra.Command, args []string) error {
		if (number{value: &region.Number}).Set(args[0]) != nil {
			return fmt.Errorf("%w: give the region's number, from 0 to 31", allot.ErrInvalid)
		}
		match := workerRange.FindStringSubmatch(workers)
		if match == nil {
			return fmt.Errorf("%w: give the region's Snowflake workers, as in --workers 0-511, even if you use none yet", allot.ErrInvalid)
		}
		region.FirstWorker, _ = strconv.ParseInt(match[1], 10, 64)
		region.LastWorker, _ = strconv.ParseInt(match[2], 10, 64)
		return nil
	}
	return c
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
	if r := h.Region; r != nil {
		state += fmt.Sprintf(", is region %d with the Snowflake workers %d-%d", r.Number, r.FirstWorker, r.LastWorker)
	}
	c.PrintErrf("allot: the database is %s, and has had %d failover(s)\n", state, len(h.Failovers))
	if len(h.Failovers) == 0 {
		return nil
	}
	return report(c, h.Failovers, []string{"FAILOVER", "RECORDED", "LOST", "REASON"}, func(f allocator.Failover) []string {
		return []string{itoa(f.Number), f.To.Format(time.RFC3339), f.To.Sub(f.From).Round(time.Second).String(), f.Reason}
	})
}
