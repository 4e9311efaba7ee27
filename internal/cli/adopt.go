package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/adopt"
)

func (a *app) adoptCommand() *cobra.Command {
	return parent("adopt", "Move live tables off AUTO_INCREMENT or their sequences", `  allot adopt plan --all
  allot adopt begin --all
  allot adopt status
  allot adopt finish --all
  allot adopt undo --table orders`,
		a.adoptPlanCommand(), a.adoptBeginCommand(), a.adoptStatusCommand(), a.adoptFinishCommand(), a.adoptUndoCommand())
}

func (a *app) adoptPlanCommand() *cobra.Command {
	var tables tableChoice
	c := &cobra.Command{
		Use: "plan --table T... | --all", Short: "Print the move and its SQL, and change nothing",
		Example: "  allot adopt plan --all\n  allot adopt plan --table orders --tag order",
		Args:    cobra.NoArgs, PreRunE: tables.check,
	}
	tables.addNewFlags(c)
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
			requests, err := tables.requests(c, r, countedTables)
			if err != nil {
				return err
			}
			plans, err := adopt.Prepare(c.Context(), r, requests...)
			switch {
			case err != nil:
				return err
			case !wantsJSON(c):
				return printPlan(c, plans)
			case len(tables.tables) == 1:
				return printJSON(c, plans[0])
			}
			return printJSON(c, plans)
		})
	}
	return jsonFlag(c)
}

// printPlan writes a script. Its second half is commented out, so that piping
// it all to a client does not shut the old writers out.
func printPlan(c *cobra.Command, plans []adopt.Plan) error {
	var tables, notes, begin, finish strings.Builder
	var noted []string
	for _, p := range plans {
		tag, sides := "new", "The sequence stops at %d, and Allot takes the IDs above."
		if p.TagExists {
			tag = "existing"
		}
		if p.AllotBelow {
			sides = "Allot takes the IDs below %d, and AUTO_INCREMENT goes on from there."
		}
		fmt.Fprintf(&tables, "-- Table %s, column %s, moves to the %s tag %q.\n--   Its IDs have reached %d and can go up to %d (%s).\n--   %s\n",
			printable(p.Table), printable(p.Column), tag, p.Tag, p.Highest, p.Capacity, printable(p.Narrowest), fmt.Sprintf(sides, p.Fence))
		for _, note := range p.Notes {
			if !slices.Contains(noted, note) {
				noted = append(noted, note)
				fmt.Fprintf(&notes, "--\n-- %s\n", strings.ReplaceAll(printable(note), ". ", ".\n-- "))
			}
		}
		begin.WriteString(p.BeginSQL)
		finish.WriteString(p.FinishSQL)
	}
	const done = "Nothing is left to run."
	_, err := fmt.Fprintf(c.OutOrStdout(), `%s%s--
-- 1. Run "allot migrate up", then "allot adopt begin". If that user has no DDL
--    rights, a DBA runs this in between, and again if it times out on a lock:

%s
-- 2. Roll out the code that takes its IDs from the tags. Rolling back needs no step.
--
-- 3. When no old writer is left, run "allot adopt finish". It checks that, and
--    then runs this, or prints it for the DBA:
--
--    %s
`, &tables, &notes, cmp.Or(begin.String(), "-- "+done+"\n"),
		strings.NewReplacer("\n", "\n--    ", "\r", "\n--    ").Replace(cmp.Or(strings.TrimSpace(finish.String()), done)))
	return err
}

// An adoptStep is one of the methods of a mover.
type adoptStep func(*cobra.Command, adopt.Mover, []adopt.Request) ([]adopt.Status, error)

// adoptChange makes c take a step on the chosen tables, and print their status.
func (a *app) adoptChange(c *cobra.Command, tables *tableChoice, list tableLister, step adoptStep) *cobra.Command {
	wait := c.Flags().Duration("wait", time.Minute, "how long to keep trying for each table's lock")
	queue := c.Flags().Bool("queue", false, "on MySQL and MariaDB, wait in line for a table that is never free; open transactions can then fail")
	c.Args, c.PreRunE = cobra.NoArgs, tables.check
	c.RunE = func(c *cobra.Command, _ []string) error {
		if err := positive("wait", *wait); err != nil {
			return err
		}
		// One attempt gets half of the timeout, and must outlast its wait for the lock.
		return a.withStore(c, max(*wait, sqltext.IdleTimeout), func(db database, s *counter.Store) error {
			requests, err := tables.requests(c, s.Runner, list)
			if err != nil {
				return err
			}
			progress := func(line string) { c.PrintErrln("allot:", printable(line)) }
			all, err := step(c, adopt.Mover{Store: s, DB: db.DB, Queue: *queue, Progress: progress}, requests)
			if err != nil {
				return err
			}
			return reportAdoptions(c, all)
		})
	}
	return jsonFlag(c)
}

func (a *app) adoptBeginCommand() *cobra.Command {
	var tables tableChoice
	c := &cobra.Command{
		Use: "begin --table T... | --all", Short: "Fence the native counters and ready the tags",
		Example: "  allot adopt begin --all --except audit_log\n  allot adopt begin --table orders --tag order --table items --tag item",
	}
	tables.addNewFlags(c)
	return a.adoptChange(c, &tables, countedTables, func(c *cobra.Command, mv adopt.Mover, requests []adopt.Request) ([]adopt.Status, error) {
		return mv.Begin(c.Context(), requests...)
	})
}

const allAdopted = "every table whose adoption has begun"

func (a *app) adoptFinishCommand() *cobra.Command {
	var tables tableChoice
	c := &cobra.Command{
		Use: "finish --table T... | --all", Short: "Shut old writers out and lift the fences",
		Example: "  allot adopt finish --all --quiet-for 10m",
	}
	tables.addFlags(c, allAdopted)
	quiet := c.Flags().Duration("quiet-for", 30*time.Second, "how long the native counters must stand still; outlast your rarest old writer")
	return a.adoptChange(c, &tables, adoptedTables, func(c *cobra.Command, mv adopt.Mover, requests []adopt.Request) ([]adopt.Status, error) {
		if err := positive("quiet-for", *quiet); err != nil {
			return nil, err
		}
		return mv.Finish(c.Context(), *quiet, requests...)
	})
}

func (a *app) adoptUndoCommand() *cobra.Command {
	var tables tableChoice
	c := &cobra.Command{
		Use: "undo --table T... | --all", Short: "Give tables back to their native counters, also after finish",
		Example: "  allot adopt undo --table orders",
	}
	tables.addFlags(c, allAdopted)
	tables.addFenceFlag(c, "the ID at which the tag ends and the native counter goes on")
	return a.adoptChange(c, &tables, adoptedTables, func(c *cobra.Command, mv adopt.Mover, requests []adopt.Request) ([]adopt.Status, error) {
		return mv.Undo(c.Context(), requests...)
	})
}

func (a *app) adoptStatusCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "status [--table T...]", Short: "Show the room left on both sides of each fence",
		Example: "  allot adopt status --json", Args: cobra.NoArgs,
	}
	tables := c.Flags().StringArray("table", nil, "only this `TABLE`; once for each")
	tags := c.Flags().StringArray("tag", nil, "only the tables of this `TAG`; once for each")
	c.Flags().Bool("all", false, "every adopted table, which is the default")
	c.MarkFlagsMutuallyExclusive("all", "table")
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
			all, err := adopt.StatusOf(c.Context(), r, *tables...)
			if err != nil {
				return err
			}
			return reportAdoptions(c, slices.DeleteFunc(all, func(s adopt.Status) bool {
				return len(*tags) > 0 && !slices.ContainsFunc(*tags, func(tag string) bool { return tagArg(tag) == s.Tag })
			}))
		})
	}
	return jsonFlag(c)
}

func reportAdoptions(c *cobra.Command, all []adopt.Status) error {
	cells := func(s *adopt.Side) []string {
		if s == nil {
			return []string{"-", "-"}
		}
		return []string{itoa(s.Counter), itoa(s.Room)}
	}
	err := report(c, all, []string{"TABLE", "TAG", "STAGE", "FENCE", "NATIVE_AT", "NATIVE_ROOM", "ALLOT_AT", "ALLOT_ROOM"}, func(s adopt.Status) []string {
		return append(append([]string{s.Table, s.Tag, s.Stage, orNone(s.Fence)}, cells(s.Native)...), cells(s.Allot)...)
	})
	for _, s := range all {
		if s.Problem != "" {
			c.PrintErrf("allot: %s: %s; %s\n", printable(s.Table), printable(s.Problem), printable(s.Remedy))
		}
	}
	return err
}
