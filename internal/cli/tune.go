package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/ops/tune"
)

func (a *app) tuneCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "tune [TAG]", Short: "Show each tag's traffic and recommend a step", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeTag,
		Example: "  allot tune\n  allot tune order --apply",
	}
	apply := c.Flags().Bool("apply", false, "set the recommended steps; running processes follow at their next reservation")
	c.RunE = func(c *cobra.Command, args []string) error {
		return a.withStore(c, operatorTimeout, func(_ database, s *counter.Store) (err error) {
			rows, view := make([]counter.Row, 1), history.View{}
			if len(args) == 1 {
				rows[0], view, err = s.Get(c.Context(), tagArg(args[0]))
			} else {
				rows, view, err = s.List(c.Context())
			}
			if err != nil {
				return err
			}
			advice := make([]tune.Advice, len(rows))
			for i, row := range rows {
				advice[i] = tune.Advise(row, view.Now)
			}
			if *apply {
				changed, err := tune.Apply(c.Context(), s, rows, view.Now)
				if err != nil {
					return err
				}
				c.PrintErrf("allot: changed the step of %d tag(s)\n", changed)
			}
			return report(c, advice, []string{"TAG", "RATE", "SEGMENT_LASTS", "RIDES_OUT", "LOST", "LIMIT_ON", "STEP", "ADVISED", "REASON"}, adviceCells)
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
