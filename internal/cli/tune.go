package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/ops/tune"
)

func (a *app) tuneCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "tune [TAG]", Short: "Show each tag's traffic and recommend a step", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeTag,
		Example: "  allot tune\n  allot tune order --apply\n  allot tune --prefix tenant- --json",
	}
	apply := c.Flags().Bool("apply", false, "set the recommended steps; running processes follow at their next reservation")
	prefix := prefixFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		if len(args) == 1 && *prefix != "" {
			return fmt.Errorf("%w: give a tag or --prefix, but not both", allot.ErrInvalid)
		}
		return a.withStore(c, operatorTimeout, func(_ database, s *counter.Store) error {
			ctx := c.Context()
			pages := s.Reader().Pages(ctx, tagArg(*prefix))
			if len(args) == 1 {
				row, _, err := s.Get(ctx, tagArg(args[0]))
				pages = func(yield func([]counter.Row, error) bool) { yield([]counter.Row{row}, err) }
			}
			now := s.History.Last().Now
			var changed int64
			advice := func(yield func(tune.Advice, error) bool) {
				for rows, err := range pages {
					if err == nil && *apply {
						var n int64
						n, err = tune.Apply(ctx, s, rows, now)
						changed += n
					}
					if err != nil {
						yield(tune.Advice{}, err)
						return
					}
					for _, row := range rows {
						if !yield(tune.Advise(row, now), nil) {
							return
						}
					}
				}
			}
			err := reportStream(c, advice, []string{"TAG", "RATE", "SEGMENT_LASTS", "RIDES_OUT", "LOST", "LIMIT_ON", "STEP", "ADVISED", "REASON"}, adviceCells)
			if *apply && (err == nil || changed > 0) {
				c.PrintErrf("allot: changed the step of %d tag(s)\n", changed)
			}
			return err
		})
	}
	return jsonFlag(c)
}

func adviceCells(a tune.Advice) []string {
	rate, segment, outage, limit := "?", "?", "?", "?"
	if f := a.Forecast; f != nil {
		rate, segment, outage, limit = fmt.Sprintf("%.0f/s", f.Rate), roughly(f.Segment), roughly(f.Outage), "never"
		if f.Rate < 10 {
			rate = fmt.Sprintf("%.2g/s", f.Rate)
		}
		if !f.LimitAt.IsZero() {
			limit = f.LimitAt.Format(time.DateOnly)
		}
	}
	return []string{a.Tag, rate, segment, outage, itoa(a.Lost), limit, itoa(a.Step), itoa(a.Recommended), a.Reason}
}

// roughly shows seconds in the one unit that suits them.
func roughly(seconds float64) string {
	switch {
	case seconds == 0:
		return "-"
	case seconds < 1:
		return "<1s"
	case seconds < 120:
		return fmt.Sprintf("%.0fs", seconds)
	case seconds < 2*3600:
		return fmt.Sprintf("%.0fm", seconds/60)
	case seconds < 2*86400:
		return fmt.Sprintf("%.0fh", seconds/3600)
	}
	return fmt.Sprintf("%.0fd", seconds/86400)
}
