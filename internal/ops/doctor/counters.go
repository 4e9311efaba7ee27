package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/tune"
	"github.com/allot/allot/snowflake"
)

const (
	day = 24 * time.Hour

	// A limit is near once this share of the IDs is gone, or it is this close in time.
	nearShare = 0.8
	nearTime  = 90 * day
)

func (e *exam) tags() (string, error) {
	slices.SortFunc(e.rows, func(a, b counter.Row) int { return cmp.Compare(a.Tag, b.Tag) })
	const raise = "widen the columns that hold its IDs, then raise it with `allot tag set --limit`; for a table that is being adopted, run `allot adopt finish`"
	now := time.UnixMilli(e.view.Now)
	for _, row := range e.rows {
		secured, err := row.AfterJumps(e.view)
		switch {
		case row.RetiredAt != 0:
			continue
		case errors.Is(err, allot.ErrExhausted):
			e.add(Error, row.Tag, "the jump that must follow a failover would pass its limit",
				"raise the limit with `allot tag set --limit`; or stop every process that uses it and run `allot tag resume --past` with the highest ID in use")
			continue
		case err != nil:
			e.refused(Error, row.Tag, err)
			continue
		}
		forecast := tune.Advise(row, e.view.Now).Forecast
		_, afterFailover := secured.AfterJumps(e.view.WithFailoverNow())
		switch share := secured.UsedShare(); {
		case secured.MaxID >= row.Highest():
			e.add(Error, row.Tag, fmt.Sprintf("it has reached its limit, %d", row.Highest()), raise)
		case forecast != nil && !forecast.LimitAt.IsZero() && forecast.LimitAt.Sub(now) < nearTime:
			e.add(Warning, row.Tag, fmt.Sprintf("at its present pace it reaches its limit, %d, on %s", row.Highest(), forecast.LimitAt.Format(time.DateOnly)), raise)
		case share >= nearShare:
			e.add(Warning, row.Tag, fmt.Sprintf("its counter is at %.0f%% of its limit, %d", math.Floor(100*share), row.Highest()), raise)
		case afterFailover != nil && e.Dialect != sqltext.SQLite:
			e.add(Warning, row.Tag, fmt.Sprintf("a failover now would stop it, as the jump would pass its limit, %d", row.Highest()),
				"make the jump smaller with `allot tag set --max-rate`, raise the limit, or be ready to run `allot tag resume`")
		}
	}
	return fmt.Sprintf("%d tag(s), none near its limit", len(e.rows)), nil
}

func (e *exam) layout(ctx context.Context) (string, error) {
	fleets, err := sqltx.SelectIfMigrated[string](ctx, e.Runner, sqltext.SelectFleetLayout)
	if len(fleets) == 0 {
		return "", unlessDenied(err)
	}
	layout, err := snowflake.ParseLayout(fleets[0])
	if err != nil {
		return "", err
	}
	const remedy = "move to a layout with more time bits, whose IDs start above today's"
	detail := "the layout's time ends on " + layout.End().UTC().Format(time.DateOnly)
	switch left := layout.End().Sub(time.UnixMilli(e.view.Now)); {
	case left <= 0:
		e.add(Error, "", detail, remedy)
	case left < 365*day:
		e.add(Warning, "", detail, remedy)
	}
	return detail, nil
}
