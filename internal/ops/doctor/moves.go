package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/ops/catalog"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/ops/importer"
	"github.com/allot/allot/internal/ops/keycheck"
)

// nearFence is how early doctor warns that an old system will reach its fence. A tag's
// limit gets 90 days, but a move to Allot should be over within days.
const nearFence = 7 * day

func (e *exam) adoptions(ctx context.Context) (string, error) {
	records, err := adopt.Records(ctx, e.Runner)
	if len(records) == 0 {
		return "", unlessDenied(err)
	}
	for _, record := range records {
		s, err := adopt.Check(ctx, e.Runner, record)
		switch {
		case errors.Is(err, catalog.ErrNoTable):
			e.add(Warning, s.Table, "the table is gone, or the user may not read it", "grant SELECT on it or, if it is gone, run "+adopt.DeleteAdoption(e.Dialect, record.Table))
			continue
		case err != nil:
			e.addError(Warning, s.Table, "not checked: ", err)
			continue
		case s.Stage == adopt.Planned:
			e.add(Warning, s.Table, s.Problem, s.Remedy)
			continue
		case s.Problem != "":
			e.add(Error, s.Table, s.Problem, s.Remedy)
		}
		if s.Stage == adopt.Undoing || s.Stage == adopt.Undone {
			continue // the tag no longer feeds the table
		}
		e.widths(s)
		if s.Native != nil && s.Stage != adopt.Finished {
			e.room(s.Table, "the old writers have", s.Native)
		}
		if s.Allot != nil && s.Stage != adopt.Finished {
			e.room(s.Table, "Allot has", s.Allot)
		}
	}
	return fmt.Sprintf("%d table(s), each below its tag's counter and wide enough for its limit", len(records)), nil
}

// widths checks that every column which holds the table's IDs is wide enough for its tag.
func (e *exam) widths(s adopt.Status) {
	row, fits := s.Row, s.Narrowest.Capacity()
	widen := fmt.Sprintf("widen %s", s.Narrowest)
	switch outgrown := keycheck.Outgrown(row, s.Narrowest); {
	case row.Tag == "":
	case outgrown != nil:
		e.addError(Error, s.Table, "", outgrown)
	case keycheck.Limit(row.Limit, fits) != row.Limit:
		e.add(Warning, s.Table, fmt.Sprintf("tag %q may issue IDs that do not fit %s (%s), and one failover can take it there", s.Tag, s.Narrowest, s.Narrowest.Type),
			fmt.Sprintf("%s, or run `allot tag set --limit %d`", widen, fits))
	case fits < s.Key.Capacity():
		e.add(Warning, s.Table, fmt.Sprintf("%s (%s) is narrower than the key (%s), and ends its IDs at %d", s.Narrowest, s.Narrowest.Type, s.Key.Type, fits),
			widen+", then raise the tag's limit")
	}
}

// room checks the IDs that are left on one side of an adopted table's fence.
func (e *exam) room(table, who string, side *adopt.Side) {
	const remedy = "complete the roll-out and run `allot adopt finish`; if old writers are to stay, run `allot adopt undo` and then `allot adopt begin`, which gives both sides new room"
	used := float64(side.Counter - side.Start)
	switch {
	case side.Room == 0:
		e.add(Error, table, who+" no ID left on that side of the fence", remedy)
	case used >= diagnosis.NearShare*(used+float64(side.Room)):
		e.add(Warning, table, fmt.Sprintf("%s only %d IDs left on that side of the fence", who, side.Room), remedy)
	}
}

func (e *exam) imports(ctx context.Context, others []importer.Source) (string, error) {
	records, err := importer.Records(ctx, e.Runner)
	if len(records) == 0 {
		return "", unlessDenied(err)
	}
	for _, w := range importer.CheckSources(ctx, records, append([]importer.Source{{Runner: e.Runner}}, others...)) {
		forget := fmt.Sprintf("if %s is retired, run `allot import %[1]s --forget`", w.System)
		if w.Err != nil {
			e.add(Warning, string(w.System), fmt.Sprintf("%d imported tag(s) were not checked: %v", len(w.Counters), w.Err), "give each of its databases with --from; "+forget)
			continue
		}
		for gaps := range slices.Chunk(w.Counters, counter.BatchSize) {
			var tags []string
			for _, g := range gaps {
				tags = append(tags, g.Tag)
			}
			rows, err := counter.Reader{Runner: e.Runner}.Named(ctx, tags...)
			if err != nil {
				return "", err
			}
			for _, g := range gaps {
				e.gap(g, rows[g.Tag], forget)
			}
		}
	}
	return fmt.Sprintf("%d tag(s), none close to being caught up by its old system", len(records)), nil
}

// gap checks the distance between an old system's counter and the fence, where Allot's IDs start.
func (e *exam) gap(g importer.CounterCheck, row counter.Row, forget string) {
	moved, left := g.Current-g.Last, g.Fence-g.Current
	elapsed := time.UnixMilli(e.view.Now).Sub(time.UnixMilli(g.At))
	stop := fmt.Sprintf("move the remaining clients and stop %s; advancing the tag does not help once Allot has issued IDs", g.System)
	switch {
	case row.Tag == "" || row.MaxID < g.Fence:
		e.add(Error, g.Tag, fmt.Sprintf("its row is gone, or below the fence at %d", g.Fence), "stop its processes, and create or advance it past the highest ID in use")
	case !g.Found:
		e.add(Warning, g.Tag, fmt.Sprintf("%s no longer has a row for it", g.System), forget)
	case left < 0 && row.MaxID == g.Fence:
		e.add(Error, g.Tag, fmt.Sprintf("%s has passed the fence at %d; Allot has reserved nothing yet", g.System, g.Fence), fmt.Sprintf("run `allot import %s` again", g.System))
	case left < 0:
		e.add(Error, g.Tag, fmt.Sprintf("%s has passed the fence, so IDs from %d to %d may have been issued twice", g.System, g.Fence+1, min(g.Current, row.MaxID)),
			fmt.Sprintf("stop %s now, check those IDs, and run `allot import %[1]s --ahead 0`", g.System))
	case moved > left:
		e.add(Warning, g.Tag, fmt.Sprintf("%s has used more than half of its room, and has %d IDs left", g.System, left), stop)
	case elapsed >= time.Hour && float64(left)*elapsed.Seconds() < float64(moved)*nearFence.Seconds():
		at := time.UnixMilli(e.view.Now).Add(time.Duration(float64(elapsed) * float64(left) / float64(moved)))
		e.add(Warning, g.Tag, fmt.Sprintf("at its pace since the import, %s reaches the fence on %s", g.System, at.UTC().Format(time.DateOnly)), stop)
	}
}
