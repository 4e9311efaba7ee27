package tune

import (
	"context"

	"github.com/allot/allot/internal/core/counter"
)

// Apply sets the steps that [Advise] recommends for rows, and returns how many it
// changed. It skips a tag whose step or max step has changed since its row was read.
func Apply(ctx context.Context, s *counter.Store, rows []counter.Row, now int64) (changed int64, err error) {
	type change struct{ from, to counter.Settings }
	groups := map[change][]string{}
	for _, row := range rows {
		if a := Advise(row, now); a.Recommended != row.Step {
			c := change{
				from: counter.Settings{Step: row.Step, MaxStep: row.MaxStep},
				to:   counter.Settings{Step: a.Recommended, MaxStep: a.RecommendedMaxStep},
			}
			groups[c] = append(groups[c], row.Tag)
		}
	}
	for c, tags := range groups {
		n, err := s.SetSteps(ctx, tags, c.from, c.to)
		if changed += n; err != nil {
			return changed, err
		}
	}
	return changed, nil
}
