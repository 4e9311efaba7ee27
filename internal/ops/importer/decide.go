package importer

import (
	"fmt"
	"math"
	"strings"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
)

// reservations is how many of its largest reservations the old system can still
// make before the default fence.
const reservations = 1000

// What an import does with a tag.
const (
	Create  = "create"
	Advance = "advance"
	Keep    = "keep"
	Refuse  = "refuse"
)

// An Outcome is what becomes of one of the system's counters.
type Outcome struct {
	Name   string `json:"name"` // in the system's table
	Tag    string `json:"tag"`
	Action string `json:"action"`
	Last   int64  `json:"source_id,string"` // the highest ID that the system has reserved
	Fence  int64  `json:"fence,string"`     // the highest that it may reserve; Allot's are above
	Reason string `json:"reason"`

	settings counter.Settings
	changes  bool // the tag or its record has to be written
}

// decide settles one counter. row and earlier are zero if there is no such tag,
// or no earlier import of it.
func decide(req Request, name string, c sourceCounter, row counter.Row, earlier Record) Outcome {
	o := Outcome{Name: name, Tag: req.tagOf(name), Last: c.last, settings: row.Settings}
	refuse := func(format string, args ...any) Outcome { return o.refused(format, args...) }
	exists, imported := row.Tag != "", earlier.Tag != ""
	stopped := req.Ahead != nil && *req.Ahead == 0
	used := row.Used() || imported && row.MaxID > earlier.Fence
	if !exists {
		o.settings.Step = c.step
	}
	if req.Limit != nil {
		o.settings.Limit = *req.Limit
	}

	switch err := counter.CheckTag(o.Tag); {
	case err != nil:
		return refuse("%v", err)
	case c.flaw != "":
		return refuse("%s", c.flaw)
	case req.System == CosID && strings.Contains(name, "@"):
		return refuse("it is one period of a counter that CosId restarts by date, and the next period gets a new row; use `allot serial` from the next period on")
	case int64(len(c.remainders)) < c.delta:
		return refuse("it takes one ID in %d, and the others come from tinyid databases whose counters may be higher; give --from once for each", c.delta)
	case imported && earlier.Name != name:
		return refuse("the tag was imported from %q, which is another counter", earlier.Name)
	case imported && !exists:
		return refuse("the tag was imported before and its row is gone, so IDs that Allot issued would repeat; restore the row")
	case imported && c.last <= earlier.Fence && (used || req.Ahead == nil || *req.Ahead <= earlier.Fence-c.last):
		o.Action, o.Fence, o.Reason = Keep, earlier.Fence, "imported before"
		return o
	case imported && used && !stopped:
		return refuse("%s has passed the fence, so IDs from %d to %d may have been issued twice; stop it, check them, and import with --ahead 0",
			req.System, earlier.Fence+1, min(c.last, row.MaxID))
	case used && row.MaxID > c.last && !stopped:
		return refuse("Allot has already reserved IDs up to %d, which %s would issue again; stop it and import with --ahead 0", row.MaxID, req.System)
	}

	ahead := max(reservations*c.largest, c.last)
	switch {
	case stopped:
		ahead, o.Reason = 0, fmt.Sprintf("no room is left: %s must not run again", req.System)
	case req.Ahead != nil:
		ahead = *req.Ahead
		fallthrough
	default:
		o.Reason = fmt.Sprintf("room for %d of its largest reservations (%d)", ahead/c.largest, c.largest)
	}
	if !stopped && ahead < c.largest {
		return refuse("one reservation of %s can take %d IDs; give an --ahead of many times that, or stop it and give 0", req.System, c.largest)
	}
	if limit := o.settings.Highest(); ahead >= limit-c.last || row.MaxID >= limit {
		return refuse("starting %d ahead leaves no ID under the limit, %d; give a smaller --ahead or a higher --limit", ahead, limit)
	}
	o.Fence = max(c.last+ahead, row.MaxID)
	if edge := edgeBetween(max(c.last, row.MaxID), o.Fence); edge != 0 && req.Limit == nil && req.Ahead == nil {
		return refuse("starting at %d passes %d, where INT columns or JavaScript numbers end; give a smaller --ahead, or --limit none if IDs that large are fine", o.Fence+1, edge)
	}

	o.changes = true
	switch {
	case !exists:
		o.Action = Create
	case row.MaxID < o.Fence:
		o.Action = Advance
	default:
		o.Action, o.Reason = Keep, "the tag is ahead already"
	}
	return o
}

func (o Outcome) refused(format string, args ...any) Outcome {
	o.Action, o.Fence, o.Reason, o.changes = Refuse, 0, fmt.Sprintf(format, args...), false
	return o
}

// edgeBetween returns the end of a common integer type that lies above from and no
// higher than to, or 0. A counter is never lowered, so a start that the application
// cannot store could not be undone.
func edgeBetween(from, to int64) int64 {
	for _, edge := range []int64{math.MaxInt32, math.MaxUint32, 1<<53 - 1} {
		if from < edge && edge <= to {
			return edge
		}
	}
	return 0
}

// afterFailovers checks where a new tag will really start. Within a day after a
// failover it may be one that was lost, and starts as if it had jumped.
func (o Outcome) afterFailovers(req Request, v history.View) Outcome {
	if o.Action != Create {
		return o
	}
	const neverUsed = "if Allot never issued from it, first run `allot tag create --never-used`"
	row, err := counter.Row{Tag: o.Tag, MaxID: o.Fence, Settings: o.settings}.AfterJumps(v)
	if err != nil {
		return o.refused("a recent failover may have lost this tag, and skipping its IDs would pass the limit; " + neverUsed)
	}
	if edge := edgeBetween(o.Fence, row.MaxID); edge != 0 && req.Limit == nil {
		return o.refused("a recent failover may have lost this tag, so it would start at %d, past %d, where INT columns or JavaScript numbers end; give the --limit that your columns hold or, "+neverUsed, row.MaxID+1, edge)
	}
	return o
}
