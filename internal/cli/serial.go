package cli

import (
	"context"
	_ "time/tzdata" // --zone must work on a machine with no zone files

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/serial"
)

func (a *app) serialCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "serial TAG",
		Short: "Print business numbers that start again each day, month or year",
		Long: `Print business numbers that start again each day, month or year, one a line.

The first run with --format creates the series; after that the tag is enough.
The fields are {n:DIGITS}, {date}, {yyyy}, {yy}, {mm} and {dd}. Give the number
one digit more than the busiest period needs: that is the room for a failover.`,
		Example: `  allot serial order --format 'ORD-{date}-{n:6}' --zone Asia/Shanghai
  allot serial order -n 3
  allot serial invoice --format 'INV/{yyyy}/{n:5}' --past 1207`,
		Args:              takes("TAG"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var (
		cfg  serial.Config
		past int64
	)
	n := countFlag(c)
	c.Flags().StringVar(&cfg.Format, "format", "", "the text of a serial, as in 'ORD-{date}-{n:6}'")
	c.Flags().StringVar(&cfg.Zone, "zone", "", "the time zone of its dates, as in Asia/Shanghai (default UTC)")
	c.Flags().StringVar((*string)(&cfg.Reset), "reset", "", "start again each day, month or year (default the shortest that the format shows)")
	c.Flags().Var(number{value: &past}, "past", "your word that this is the period's highest number in use; takes the place of a failover's jump")
	c.RunE = func(c *cobra.Command, args []string) error {
		cfg.Tag = tagArg(args[0])
		return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
			series, err := serial.New(c.Context(), alloc, cfg)
			if err == nil && c.Flags().Changed("past") {
				err = series.Resume(c.Context(), past)
			}
			if err != nil {
				return err
			}
			serials := make([]string, min(*n, batch))
			return stream(c, *n, func(ctx context.Context, buf []byte, count int) ([]byte, error) {
				err := series.Fill(ctx, serials[:count])
				for _, s := range serials[:count] {
					buf = append(append(buf, s...), '\n')
				}
				return buf, err
			})
		})
	}
	return c
}
