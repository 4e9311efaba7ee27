package tune

import (
	"context"

	"github.com/allot/allot/internal/core/counter"
)

// Apply sets the steps that [Advise] recommends for rows, and returns how many it
// changed. It passes over a tag whose steps someone has changed since.
func Apply(ctx context.Context, s *counter.Store, rows []counter.Row, now int64) (changed int64, err error) {
	type change struct{ from, to counter.Settings }
	groups := map[change][]string{}
	for _, row := range rows {
		if a := Advise(row, now); a.Recommended != row.Step {
			from := counter.Settings{Step: row.Step, MaxStep: row.MaxStep}
			c := change{from, a.Settings(from)}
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
