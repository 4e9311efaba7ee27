package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/snowflake"
)

// layoutFlag adds a flag for a Snowflake layout, and returns a function that reads
// it. That function returns the zero layout if none was named.
func layoutFlag(c *cobra.Command, name string) func() (snowflake.Layout, error) {
	text := c.Flags().String(name, "", "default, twitter, sonyflake, discord, js or js-seconds, then any changes, as in js,epoch=2020-01-01 (default $ALLOT_LAYOUT)")
	return func() (snowflake.Layout, error) {
		if !c.Flags().Changed(name) {
			if *text = os.Getenv("ALLOT_LAYOUT"); *text == "" {
				return snowflake.Layout{}, nil
			}
		}
		return snowflake.ParseLayout(*text)
	}
}

// snowflakeFlags adds the flags of a generator, each named with the prefix, and
// returns a function that reads them.
func (a *app) snowflakeFlags(c *cobra.Command, prefix string) func() (snowflake.Config, error) {
	layout := layoutFlag(c, prefix+"layout")
	workers := new(int64(1))
	c.Flags().Var(number{value: workers, least: 1}, prefix+"workers", "how many workers to lease, to issue more in a millisecond")
	floor := c.Flags().String(prefix+"floor", "", "an ID or a time that new IDs must sort above")
	rollback := choiceFlag(c, prefix+"rollback", "what to do when the clock goes back",
		string(snowflake.Continue), string(snowflake.Reject), string(snowflake.Wait), string(snowflake.ClockSequence))
	maxWait := c.Flags().Duration(prefix+"max-wait", time.Second, "with the wait policy, how far the clock may go back before calls fail")
	return func() (cfg snowflake.Config, err error) {
		cfg = snowflake.Config{Workers: int(*workers), MaxWait: *maxWait, Logger: a.log}
		if c.Flags().Changed(prefix + "rollback") {
			cfg.Rollback = snowflake.Rollback(*rollback)
		}
		if c.Flags().Changed(prefix + "floor") {
			if cfg.Floor, cfg.FloorTime, err = parseFloor(*floor); err != nil {
				return cfg, fmt.Errorf("--%sfloor is not an ID, and %w", prefix, err)
			}
		}
		cfg.Layout, err = layout()
		return cfg, err
	}
}

// parseFloor reads either an ID or a time.
func parseFloor(text string) (id int64, at time.Time, err error) {
	if (number{value: &id}).Set(text) == nil {
		return id, time.Time{}, nil
	}
	at, err = parseTime(text)
	return 0, at, err
}

// parseTime reads a date, which is in UTC, or a time with its offset.
func parseTime(text string) (time.Time, error) {
	for _, form := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(form, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time; give a date in UTC, as in 2027-01-02, or a time with its offset, as in 2027-01-02T15:04:05+08:00", text)
}

func (a *app) snowflakeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "snowflake",
		Short: "Print 64-bit IDs that sort by time, one a line",
		Long: `Print 64-bit IDs that sort by time, one a line.

The worker is leased from the database, whose layout is used unless you name one.
With --worker, or --datacenter and --machine, no database is used, and you must
make sure that no other machine has that worker.`,
		Example: `  allot snowflake -n 5
  allot snowflake --layout js
  allot snowflake --layout twitter --floor 1608123456789012345
  allot snowflake --worker 7 --state-file /var/lib/app/snowflake.state`,
		Args: cobra.NoArgs,
	}
	n := countFlag(c)
	config := a.snowflakeFlags(c, "")
	var worker, datacenter, machine int64
	c.Flags().Var(number{value: &worker}, "worker", "a fixed worker, in place of a lease")
	c.Flags().Var(number{value: &datacenter}, "datacenter", "the upper half of a fixed worker")
	c.Flags().Var(number{value: &machine}, "machine", "the lower half of a fixed worker")
	stateFile := c.Flags().String("state-file", "", "where a fixed worker keeps its reservation (default in your config directory)")
	c.MarkFlagsRequiredTogether("datacenter", "machine")
	c.MarkFlagsMutuallyExclusive("worker", "machine")

	printAndClose := func(gen *snowflake.Generator, err error) error {
		if err != nil {
			return err
		}
		defer func() {
			if err := gen.Close(); err != nil {
				a.log.Warn("allot: the worker stays reserved until its lease ends", "error", err)
			}
		}()
		return printIDs(c, gen, *n)
	}
	c.RunE = func(c *cobra.Command, _ []string) error {
		cfg, err := config()
		if err != nil {
			return err
		}
		if cfg.StateFile = *stateFile; c.Flags().Changed("state-file") && cfg.StateFile == "" {
			return fmt.Errorf("%w: --state-file is empty; name a file, or leave the flag out", allot.ErrInvalid)
		}
		switch {
		case c.Flags().Changed("worker"):
			return printAndClose(snowflake.Fixed(int(worker), cfg))
		case c.Flags().Changed("machine"):
			worker, err := cfg.Layout.Worker(int(datacenter), int(machine))
			if err != nil {
				return err
			}
			return printAndClose(snowflake.Fixed(worker, cfg))
		}
		return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
			if cfg.Layout == (snowflake.Layout{}) {
				if cfg.Layout, err = snowflake.LayoutOf(c.Context(), alloc); err != nil {
					return err
				}
			}
			return printAndClose(snowflake.Lease(c.Context(), alloc, cfg))
		})
	}
	c.AddCommand(a.decodeCommand(), a.boundsCommand(), a.layoutCommand(), a.leasesCommand())
	return c
}
