package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/adopt"
)

func (a *app) adoptCommand() *cobra.Command {
	return parent("adopt", "Move a live table off AUTO_INCREMENT or its sequence", `  allot adopt plan --table orders --tag order
  allot adopt begin --table orders --tag order
  allot adopt status
  allot adopt finish --table orders`,
		a.adoptPlanCommand(), a.adoptBeginCommand(), a.adoptStatusCommand(), a.adoptFinishCommand())
}

// adoptStep returns a command that runs on the request in its flags.
func adoptStep(use, short, example string, run func(*cobra.Command, adopt.Request) error) *cobra.Command {
	var req adopt.Request
	c := &cobra.Command{Use: use, Short: short, Example: example, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error {
		req.Tag, req.Column = tagArg(req.Tag), strings.TrimSpace(req.Column)
		return run(c, req)
	}}
	c.Flags().StringVar(&req.Table, "table", "", "the table, as TABLE or SCHEMA.TABLE")
	c.Flags().StringVar(&req.Tag, "tag", "", "its tag (default: the table's name)")
	if name := c.Name(); name == "plan" || name == "begin" {
		c.Flags().StringVar(&req.Column, "column", "", "its ID column (default: the one with a native counter)")
		c.Flags().Var(number{value: &req.Fence, least: 1}, "fence", "the ID that parts old writers from new (default: at most a quarter of the way to the end)")
	}
	if c.Name() != "status" {
		_ = c.MarkFlagRequired("table")
	}
	return jsonFlag(c)
}

func waitFlag(c *cobra.Command, wait *time.Duration) {
	c.Flags().DurationVar(wait, "wait", time.Minute, "how long to keep trying for the table's lock")
}

func (a *app) adoptPlanCommand() *cobra.Command {
	return adoptStep("plan --table T", "Print the move and its SQL, and change nothing", "  allot adopt plan --table orders --tag order",
		func(c *cobra.Command, req adopt.Request) error {
			return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
				p, err := adopt.Prepare(c.Context(), r, req)
				if err != nil {
					return err
				}
				if wantsJSON(c) {
					return printJSON(c, p)
				}
				return printPlan(c, p)
			})
		})
}

// printPlan writes a script. Its second half is commented out, so that piping
// it all to a client does not shut the old writers out.
func printPlan(c *cobra.Command, p adopt.Plan) error {
	tag := map[bool]string{true: "existing", false: "new"}[p.TagExists]
	sides := map[bool]string{
		true:  "Allot takes the IDs below %d, and AUTO_INCREMENT goes on from there.",
		false: "The sequence stops at %d, and Allot takes the IDs above.",
	}[p.AllotBelow]
	const done = "-- Nothing is left to run.\n"
	_, err := fmt.Fprintf(c.OutOrStdout(), `-- Table %s, column %s, moves to the %s tag %q.
-- Its IDs have reached %d and can go up to %d (%s).
-- %s
--
-- 1. Run "allot migrate up", then "allot adopt begin". If that user has no DDL
--    rights, a DBA runs this in between, and again if it times out on a lock:

%s
-- 2. Roll out the code that takes its IDs from the tag. Rolling back needs no step.
--
-- 3. When no old writer is left, run "allot adopt finish". It checks that, and
--    then runs this, or prints it for the DBA:
--
--    %s
`, printable(p.Table), printable(p.Column), tag, p.Tag, p.Highest, p.Capacity, printable(p.Narrowest), fmt.Sprintf(sides, p.Fence),
		cmp.Or(p.BeginSQL, done), strings.NewReplacer("\n", "\n--    ", "\r", "\n--    ").Replace(strings.TrimSpace(cmp.Or(p.FinishSQL, done[3:]))))
	return err
}

func (a *app) adoptBeginCommand() *cobra.Command {
	var wait time.Duration
	c := adoptStep("begin --table T", "Fence the native counter and ready the tag", "  allot adopt begin --table orders --tag order",
		func(c *cobra.Command, req adopt.Request) error {
			return a.adoptChange(c, wait, func(s *counter.Store) (adopt.Status, error) { return adopt.Begin(c.Context(), s, req) })
		})
	waitFlag(c, &wait)
	return c
}

func (a *app) adoptFinishCommand() *cobra.Command {
	var wait, quiet time.Duration
	c := adoptStep("finish --table T", "Shut old writers out and lift the fence", "  allot adopt finish --table orders --quiet-for 10m",
		func(c *cobra.Command, req adopt.Request) error {
			if err := positive("quiet-for", quiet); err != nil {
				return err
			}
			return a.adoptChange(c, wait, func(s *counter.Store) (adopt.Status, error) {
				if before, err := adopt.StatusOf(c.Context(), s.Runner, req); err == nil && before.Stage != adopt.Planned && before.Native != nil {
					c.PrintErrf("allot: watching %s for old writers, for %v\n", printable(before.Table), quiet)
				}
				return adopt.Finish(c.Context(), s, req, quiet)
			})
		})
	waitFlag(c, &wait)
	c.Flags().DurationVar(&quiet, "quiet-for", 30*time.Second, "how long the native counter must stand still; outlast your rarest old writer")
	return c
}

func (a *app) adoptChange(c *cobra.Command, wait time.Duration, change func(*counter.Store) (adopt.Status, error)) error {
	if err := positive("wait", wait); err != nil {
		return err
	}
	// One attempt gets half of the timeout, and must outlast its wait for the lock.
	return a.withStore(c, max(wait, sqltx.Patience), func(_ database, s *counter.Store) error {
		status, err := change(s)
		if err != nil {
			return err
		}
		return reportAdoptions(c, []adopt.Status{status})
	})
}

func (a *app) adoptStatusCommand() *cobra.Command {
	return adoptStep("status [--table T]", "Show the room left on both sides of each fence", "  allot adopt status --json",
		func(c *cobra.Command, req adopt.Request) error {
			return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
				if c.Flags().Changed("table") {
					s, err := adopt.StatusOf(c.Context(), r, req)
					if err != nil {
						return err
					}
					return reportAdoptions(c, []adopt.Status{s})
				}
				records, err := adopt.Records(c.Context(), r)
				if err != nil {
					return err
				}
				var all []adopt.Status
				for _, record := range records {
					if cmp.Or(req.Tag, record.Tag) != record.Tag {
						continue
					}
					s, err := adopt.Check(c.Context(), r, record)
					if err != nil {
						s.Problem, s.Remedy = err.Error(), "see `allot doctor`"
					}
					all = append(all, s)
				}
				return reportAdoptions(c, all)
			})
		})
}

func reportAdoptions(c *cobra.Command, all []adopt.Status) error {
	cells := func(s *adopt.Side) []string {
		if s == nil {
			return []string{"-", "-"}
		}
		return []string{itoa(s.Counter), itoa(s.Room)}
	}
	err := report(c, all, []string{"TABLE", "TAG", "STAGE", "FENCE", "NATIVE_AT", "NATIVE_ROOM", "ALLOT_AT", "ALLOT_ROOM"}, func(s adopt.Status) []string {
		return append(append([]string{s.Table, s.Tag, s.Stage, itoa(s.Fence)}, cells(s.Native)...), cells(s.Allot)...)
	})
	for _, s := range all {
		if s.Problem != "" {
			c.PrintErrf("allot: %s: %s; %s\n", printable(s.Table), printable(s.Problem), s.Remedy)
		}
	}
	return err
}
