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
	c := parent("adopt", "Move live tables off AUTO_INCREMENT or their sequences", `  allot adopt plan --all
  allot adopt begin --all
  allot adopt status
  allot adopt finish --all
  allot adopt undo --table orders`,
		a.adoptPlanCommand(), a.adoptBeginCommand(), a.adoptStatusCommand(), a.adoptFinishCommand(), a.adoptUndoCommand())
	c.Long = `Move live tables off their native counters: AUTO_INCREMENT, or a sequence.

Run begin, deploy the code that takes its IDs from Allot, and then run finish.
In between, old and new code can both insert. An ID called the fence keeps them
apart: one kind takes the IDs below it, and the other those above.`
	return c
}

func (a *app) adoptPlanCommand() *cobra.Command {
	var tables tableChoice
	c := &cobra.Command{
		Use: "plan --table T... | --all", Short: "Print what begin and finish would do, with their SQL, and change nothing",
		Example: "  allot adopt plan --all\n  allot adopt plan --table orders --tag order",
		Args:    cobra.NoArgs, PreRunE: tables.check,
	}
	tables.addBeginFlags(c)
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
			requests, err := tables.requests(c, r, tablesWithCounter)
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

// printPlan prints the plans as an SQL script. The statements of finish are commented
// out, so that a DBA who pipes the whole output to a client does not lock the old code
// out.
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
	commentOut := strings.NewReplacer("\n", "\n--    ", "\r", "\n--    ").Replace // a table's name may hold either line end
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
		commentOut(cmp.Or(strings.TrimSpace(finish.String()), done)))
	return err
}

// An adoptStep calls Begin, Finish or Undo on a mover.
type adoptStep func(*cobra.Command, adopt.Mover, []adopt.Request) ([]adopt.Status, error)

// adoptStepCommand completes c as a command that runs a step on the chosen tables, and
// prints their status.
func (a *app) adoptStepCommand(c *cobra.Command, tables *tableChoice, list tableLister, step adoptStep) *cobra.Command {
	wait := c.Flags().Duration("wait", time.Minute, "how long to keep trying for each table's lock")
	queue := c.Flags().Bool("queue", false, "on MySQL and MariaDB, wait in line for a table that is never free; open transactions can then fail")
	c.Args, c.PreRunE = cobra.NoArgs, tables.check
	c.RunE = func(c *cobra.Command, _ []string) error {
		if err := positive("wait", *wait); err != nil {
			return err
		}
		// The store gives each attempt half of its timeout. With a very short --wait, that
		// would not be enough for even one wait for a lock.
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
		Use: "begin --table T... | --all", Short: "Create the tags, and let old and new code insert side by side",
		Example: "  allot adopt begin --all --except audit_log\n  allot adopt begin --table orders --tag order --table items --tag item",
	}
	tables.addBeginFlags(c)
	return a.adoptStepCommand(c, &tables, tablesWithCounter, func(c *cobra.Command, mv adopt.Mover, requests []adopt.Request) ([]adopt.Status, error) {
		return mv.Begin(c.Context(), requests...)
	})
}

const allAdopted = "every table whose adoption has begun"

func (a *app) adoptFinishCommand() *cobra.Command {
	var tables tableChoice
	c := &cobra.Command{
		Use: "finish --table T... | --all", Short: "Make inserts without an ID fail, once no old code is left",
		Example: "  allot adopt finish --all --quiet-for 10m",
	}
	tables.addFlags(c, allAdopted)
	quiet := c.Flags().Duration("quiet-for", 30*time.Second, "how long to watch for old code; make it longer than the pause between its rarest inserts")
	return a.adoptStepCommand(c, &tables, adoptedTables, func(c *cobra.Command, mv adopt.Mover, requests []adopt.Request) ([]adopt.Status, error) {
		if err := positive("quiet-for", *quiet); err != nil {
			return nil, err
		}
		return mv.Finish(c.Context(), *quiet, requests...)
	})
}

func (a *app) adoptUndoCommand() *cobra.Command {
	var tables tableChoice
	c := &cobra.Command{
		Use: "undo --table T... | --all", Short: "Give tables back to AUTO_INCREMENT or their sequences, even after finish",
		Example: "  allot adopt undo --table orders",
	}
	tables.addFlags(c, allAdopted)
	tables.addFenceFlag(c, "the ID at which the tag stops and the native counter continues")
	return a.adoptStepCommand(c, &tables, adoptedTables, func(c *cobra.Command, mv adopt.Mover, requests []adopt.Request) ([]adopt.Status, error) {
		return mv.Undo(c.Context(), requests...)
	})
}

func (a *app) adoptStatusCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "status [--table T...]", Short: "Show each table's stage, and how many IDs old and new code have left",
		Example: "  allot adopt status --json", Args: cobra.NoArgs,
	}
	tables := c.Flags().StringArray("table", nil, "only this `TABLE`; repeat it for more")
	tags := c.Flags().StringArray("tag", nil, "only the tables of this `TAG`; repeat it for more")
	c.Flags().Bool("all", false, "every adopted table, which is the default")
	c.MarkFlagsMutuallyExclusive("all", "table")
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
			all, err := adopt.StatusOf(c.Context(), r, *tables...)
			if err != nil {
				return err
			}
			if len(*tags) > 0 {
				all = slices.DeleteFunc(all, func(s adopt.Status) bool {
					return !slices.ContainsFunc(*tags, func(tag string) bool { return tagArg(tag) == s.Tag })
				})
			}
			return reportAdoptions(c, all)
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
		return slices.Concat([]string{s.Table, s.Tag, s.Stage, orNone(s.Fence)}, cells(s.Native), cells(s.Allot))
	})
	for _, s := range all {
		if s.Problem != "" {
			c.PrintErrf("allot: %s: %s; %s\n", printable(s.Table), printable(s.Problem), printable(s.Remedy))
		}
	}
	return err
}
