package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // --zone must work on a machine with no zone files

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/serial"
)

func (a *app) serialCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "serial TAG",
		Short: "Print business numbers such as ORD-20270102-000123",
		Long: `Print business numbers such as ORD-20270102-000123, one a line.

The first run with --format creates the series; after that the tag is enough.

  {n} {n:6}               the number: 123, 000123
  {date}                  20270102
  {yyyy} {yy} {mm} {dd}   2027, 27, 01, 02
  {fy} {fy:2}             the year in which the fiscal year starts: 2026, 26
  {fy_end} {fy_end:2}     the year in which it ends: 2027, 27
  {region} {region:2}     the database's region: 3, 03
  {luhn}                  a check digit for all the digits before it

Give a padded number one digit more than the busiest period needs. A failover
skips about a tenth of its range: 100,000 numbers of a daily {n:6}. That series
gives at most 100,000 at once, and then 11 a second. For more, add a digit.`,
		Example: `  allot serial order --format 'ORD-{date}-{n:6}' --zone Asia/Shanghai
  allot serial order -n 3
  allot serial receipt --format 'R/{fy}-{fy_end:2}/{n:6}' --year-starts april --past 1207
  allot serial ticket --format 'T{n}{luhn}'
  allot serial list`,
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
	c.Flags().StringVar((*string)(&cfg.Reset), "reset", "", "start again each day, month or year, or never (default the shortest that the format shows)")
	c.Flags().Var((*month)(&cfg.YearStarts), "year-starts", "the first month of the fiscal year, as in april or 4 (default january)")
	c.Flags().Var(number{value: &past}, "past", "the period's highest number in use, to go on from; after a failover, it cancels the jump")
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
	c.AddCommand(a.serialListCommand())
	return c
}

func (a *app) serialListCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "list",
		Short:   "List the series, each with its latest serial",
		Long:    "List the series, each with its latest serial.\n\nTo take serials from a series that is itself named list, write `allot serial -- list`.",
		Example: "  allot serial list --json",
		Args:    cobra.NoArgs,
	}
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
			list, err := serial.List(c.Context(), alloc)
			if err != nil {
				return err
			}
			return report(c, list, []string{"TAG", "FORMAT", "ZONE", "RESET", "YEAR STARTS", "LAST"}, func(s serial.Info) []string {
				return []string{s.Tag, s.Format, s.Zone, string(s.Reset), s.YearStarts.String(), cmp.Or(s.Last, "-")}
			})
		})
	}
	return jsonFlag(c)
}

// A month is a flag that takes a month's number, or at least three letters of its name.
type month time.Month

func (m *month) Type() string   { return "month" }
func (m *month) String() string { return strconv.Itoa(int(*m)) }

func (m *month) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	number, _ := strconv.Atoi(text)
	for each := time.January; each <= time.December; each++ {
		if number == int(each) || len(text) >= 3 && strings.HasPrefix(strings.ToLower(each.String()), text) {
			*m = month(each)
			return nil
		}
	}
	return errors.New("give a month's name or its number from 1 to 12, as in april or 4")
}
