package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/snowflake"
)

// milliseconds is RFC 3339 with a fixed width.
const milliseconds = "2006-01-02T15:04:05.000Z07:00"

// layoutFlag adds a flag for a Snowflake layout, and returns its reader. The
// reader gives the zero layout if none was named.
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
// returns their reader.
func (a *app) snowflakeFlags(c *cobra.Command, prefix string) func() (snowflake.Config, error) {
	layout := layoutFlag(c, prefix+"layout")
	workers := new(int64(1))
	c.Flags().Var(number{value: workers, least: 1}, prefix+"workers", "how many workers to lease, to issue more in a millisecond")
	floor := c.Flags().String(prefix+"floor", "", "an ID or a time that new IDs must sort above")
	rollback := choiceFlag(c, prefix+"rollback", "what to do when the clock goes back",
		string(snowflake.Continue), string(snowflake.Reject), string(snowflake.Wait), string(snowflake.ClockSequence))
	maxWait := c.Flags().Duration(prefix+"max-wait", time.Second, "the largest step back that the wait policy waits out")
	return func() (cfg snowflake.Config, err error) {
		cfg = snowflake.Config{Workers: int(*workers), MaxWait: *maxWait, Logger: a.log}
		if c.Flags().Changed(prefix + "rollback") {
			cfg.Rollback = snowflake.Rollback(*rollback)
		}
		if c.Flags().Changed(prefix+"floor") && (number{value: &cfg.Floor}).Set(*floor) != nil {
			if cfg.FloorTime, err = parseTime(*floor); err != nil {
				return cfg, fmt.Errorf("--%sfloor is not an ID, and %w", prefix, err)
			}
		}
		cfg.Layout, err = layout()
		return cfg, err
	}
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
With --worker, or --datacenter and --machine, no database is used, and you vouch
that no other machine has that worker.`,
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

// onLayout makes c a report on the layout that was named, or else on the database's.
func (a *app) onLayout(c *cobra.Command, run func(l snowflake.Layout, args []string) error) *cobra.Command {
	named := layoutFlag(c, "layout")
	c.RunE = func(c *cobra.Command, args []string) error {
		l, err := named()
		if err == nil && l == (snowflake.Layout{}) {
			err = a.withAllocator(c, false, func(alloc *allocator.Allocator) (err error) {
				l, err = snowflake.LayoutOf(c.Context(), alloc)
				return err
			})
			if err != nil {
				return fmt.Errorf("reading the database's layout (--layout needs no database): %w", err)
			}
		}
		if err != nil {
			return err
		}
		return run(l, args)
	}
	return jsonFlag(c)
}

func (a *app) decodeCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "decode ID...", Short: "Show the time, worker and sequence of IDs",
		Example: "  allot snowflake decode 397923847561216123\n  allot snowflake decode 1608123456789012345 --layout twitter --json",
		Args:    func(c *cobra.Command, args []string) error { return takes("ID")(c, args[:min(len(args), 1)]) },
	}
	return a.onLayout(c, func(l snowflake.Layout, args []string) (err error) {
		parts := make([]snowflake.Parts, len(args))
		for i, arg := range args {
			var id int64
			if err := (number{value: &id, least: 1}).Set(arg); err != nil {
				return fmt.Errorf("%.24q is not an ID; %w", arg, err)
			}
			if parts[i], err = l.Decode(id); err != nil {
				return err
			}
		}
		return report(c, parts, []string{"ID", "TIME", "WORKER", "DATACENTER", "MACHINE", "SEQUENCE", "CLOCK"}, func(p snowflake.Parts) []string {
			return []string{itoa(p.ID), p.Time.Format(milliseconds), fmt.Sprint(p.Worker), fmt.Sprint(p.Datacenter), fmt.Sprint(p.Machine), itoa(p.Sequence), fmt.Sprint(p.Clock)}
		})
	})
}

func (a *app) boundsCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "bounds FROM TO", Short: "Show the lowest and highest ID made at or after FROM and before TO", Args: takes("FROM", "TO"),
		Example: "  allot snowflake bounds 2027-01-01 2027-02-01\n  allot snowflake bounds 2027-01-02T09:00:00+08:00 2027-01-02T10:00:00+08:00",
	}
	type bounds struct {
		Lowest  int64 `json:"lowest,string"`
		Highest int64 `json:"highest,string"`
	}
	return a.onLayout(c, func(l snowflake.Layout, args []string) error {
		from, badFrom := parseTime(args[0])
		to, badTo := parseTime(args[1])
		lowest, highest, err := l.Bounds(from, to)
		if err := cmp.Or(errors.Join(badFrom, badTo), err); err != nil {
			return err
		}
		return report(c, []bounds{{lowest, highest}}, []string{"LOWEST", "HIGHEST"}, func(b bounds) []string { return []string{itoa(b.Lowest), itoa(b.Highest)} })
	})
}

func (a *app) layoutCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "layout", Short: "Show a layout and the date on which it ends", Args: cobra.NoArgs,
		Example: "  allot snowflake layout\n  allot snowflake layout --layout js-seconds",
	}
	type info struct {
		Layout string    `json:"layout"`
		End    time.Time `json:"end"`
	}
	return a.onLayout(c, func(l snowflake.Layout, _ []string) error {
		return report(c, []info{{l.String(), l.End()}}, []string{"LAYOUT", "END"}, func(i info) []string { return []string{i.Layout, i.End.Format(milliseconds)} })
	})
}

func (a *app) leasesCommand() *cobra.Command {
	return jsonFlag(&cobra.Command{
		Use: "leases", Short: "List the workers that are leased", Args: cobra.NoArgs,
		Example: "  allot snowflake leases\n  allot snowflake leases --json",
		RunE: func(c *cobra.Command, _ []string) error {
			return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
				leases, err := snowflake.Leases(c.Context(), alloc)
				if err != nil {
					return err
				}
				return report(c, leases, []string{"WORKER", "HOLDER", "UNTIL"}, func(l snowflake.LeaseInfo) []string {
					return []string{fmt.Sprint(l.Worker), l.Holder, l.Until.Format(milliseconds)}
				})
			})
		},
	})
}
