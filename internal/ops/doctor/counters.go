package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/snowflake"
)

const day = 24 * time.Hour

// maxListed is how many tags doctor names. It only counts the findings of the rest.
const maxListed = 1000

func (e *exam) tags(ctx context.Context) (string, error) {
	rules := diagnosis.Rules{Dialect: e.Dialect, View: e.view}
	noBuffer := func(string) dualbuffer.Stats { return dualbuffer.Stats{} }
	summary, err := rules.Scan(ctx, e.Runner, maxListed, noBuffer)
	if err != nil {
		return "", err
	}
	for _, t := range summary.Attention {
		e.addAll(t.Name, t.Findings...)
	}
	if unlisted := summary.Errors + summary.Warnings - int64(len(summary.Attention)); unlisted > 0 {
		e.add(Warning, "", fmt.Sprintf("%d more tag(s) need attention; in all, %d have an error and %d a warning", unlisted, summary.Errors, summary.Warnings),
			"correct the tags above, which are the worst, and run doctor again")
	}
	return fmt.Sprintf("%d tag(s), none near its limit", summary.Tags), nil
}

func (e *exam) layout(ctx context.Context) (string, error) {
	layouts, err := sqltx.SelectIfMigrated[string](ctx, e.Runner, selectLayout)
	if len(layouts) == 0 {
		return "", unlessDenied(err)
	}
	layout, err := snowflake.ParseLayout(layouts[0])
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
