package cli

// This file holds the subcommands of `allot snowflake`, which issue no IDs.

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/snowflake"
)

// timeWithMilliseconds is RFC 3339 with three decimals, so that a column of times lines up.
const timeWithMilliseconds = "2006-01-02T15:04:05.000Z07:00"

// withLayout makes c call run with the layout that the user named, or else with the database's.
func (a *app) withLayout(c *cobra.Command, run func(l snowflake.Layout, args []string) error) *cobra.Command {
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
	return a.withLayout(c, func(l snowflake.Layout, args []string) (err error) {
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
			return []string{itoa(p.ID), p.Time.Format(timeWithMilliseconds), fmt.Sprint(p.Worker), fmt.Sprint(p.Datacenter), fmt.Sprint(p.Machine), itoa(p.Sequence), fmt.Sprint(p.Clock)}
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
	return a.withLayout(c, func(l snowflake.Layout, args []string) error {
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
	return a.withLayout(c, func(l snowflake.Layout, _ []string) error {
		return report(c, []info{{l.String(), l.End()}}, []string{"LAYOUT", "END"}, func(i info) []string { return []string{i.Layout, i.End.Format(timeWithMilliseconds)} })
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
					return []string{fmt.Sprint(l.Worker), l.Holder, l.Until.Format(timeWithMilliseconds)}
				})
			})
		},
	})
}
