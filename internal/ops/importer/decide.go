package importer

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
)

// defaultReservations is how many of its largest reservations the old system can still
// make before it reaches the default fence.
const defaultReservations = 1000

// What an import does with a tag.
const (
	Create  = "create"
	Advance = "advance"
	Keep    = "keep"
	Refuse  = "refuse"
)

// An Outcome is what an import does with one of the old system's counters.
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

// decide works out what to do with the old system's counter of that name. row is the
// tag, and earlier is the record of its last import; each is zero if there is none.
func decide(req Request, name string, c sourceCounter, row counter.Row, earlier Record) Outcome {
	o := Outcome{Name: name, Tag: req.tagOf(name), Last: c.last, settings: row.Settings}
	exists, imported := row.Tag != "", earlier.Tag != ""
	if !exists {
		o.settings.Step = c.step
	}
	if req.Limit != nil {
		o.settings.Limit = *req.Limit
	}
	// used is whether Allot may have issued IDs of the tag.
	used := row.Used() || (imported && row.MaxID > earlier.Fence)
	// An earlier fence stays, unless the tag is unused and --ahead asks for more room.
	wantsMoreRoom := req.Ahead != nil && *req.Ahead > earlier.Fence-c.last
	keepsFence := imported && c.last <= earlier.Fence && (used || !wantsMoreRoom)

	switch err := counter.CheckTag(o.Tag); {
	case err != nil:
		return o.refused("%v", err)
	case c.damage != "":
		return o.refused("%s", c.damage)
	case req.System == CosID && strings.Contains(name, "@"):
		return o.refused("it is one period of a counter that CosId restarts by date, and the next period gets a new row; use `allot serial` from the next period on")
	case int64(len(c.remainders)) < c.delta:
		return o.refused("it takes one ID in %d, and the others come from tinyid databases whose counters may be higher; give --from once for each", c.delta)
	case imported && earlier.Name != name:
		return o.refused("the tag was imported from %q, which is another counter", earlier.Name)
	case imported && !exists:
		return o.refused("the tag was imported before and its row is gone, so IDs that Allot issued would repeat; restore the row")
	case imported && row.MaxID < earlier.Fence:
		return o.refused("the tag's counter is below its fence, %d, so its row has been replaced and IDs would repeat; restore the row, or advance the tag past every ID that Allot has issued", earlier.Fence)
	case imported && !req.covers(earlier):
		// A tag has one record for each system, so doctor would watch only one of the two.
		return o.refused("the tag was imported from table %s in %s, and doctor must keep watching that; give the same --table and a --from for that too or, if it is gone, first run this with the tag and --forget",
			earlier.tableName(), cmp.Or(strings.Join(earlier.sourceNames(), " and "), "Allot's own database"))
	case keepsFence:
		o.Action, o.Fence, o.Reason, o.settings = Keep, earlier.Fence, "imported before", row.Settings
		o.changes = len(req.Sources) > len(earlier.sourceNames()) // record the databases that are new
		return o
	case imported && used && !req.stopped():
		return o.refused("%s has passed the fence, so IDs from %d to %d may have been issued twice; stop it, check them, and import with --ahead 0",
			req.System, earlier.Fence+1, min(c.last, row.MaxID))
	case used && row.MaxID > c.last && !req.stopped():
		return o.refused("Allot has already reserved IDs up to %d, which %s would issue again; stop it and import with --ahead 0", row.MaxID, req.System)
	}
	return o.withNewFence(req, c, row)
}

// withNewFence returns the outcome for a counter that gets a fence, or a higher one.
func (o Outcome) withNewFence(req Request, c sourceCounter, row counter.Row) Outcome {
	ahead := max(defaultReservations*c.largest, c.last)
	if req.Ahead != nil {
		ahead = *req.Ahead
	}
	if !req.stopped() && ahead < c.largest {
		return o.refused("one reservation of %s can take %d IDs; give an --ahead of many times that, or stop it and give 0", req.System, c.largest)
	}
	if limit := o.settings.Highest(); ahead >= limit-c.last || row.MaxID >= limit {
		return o.refused("starting %d ahead leaves no ID under the limit, %d; give a smaller --ahead or a higher --limit", ahead, limit)
	}
	o.Fence = max(c.last+ahead, row.MaxID)
	if typeLimit := typeLimitBetween(max(c.last, row.MaxID), o.Fence); typeLimit != 0 && req.Limit == nil && req.Ahead == nil {
		return o.refused("starting at %d passes %d, where INT columns or JavaScript numbers end; give a smaller --ahead, or --limit none if IDs that large are fine", o.Fence+1, typeLimit)
	}

	o.changes = true
	if req.stopped() {
		o.Reason = fmt.Sprintf("no room is left: %s must not run again", req.System)
	} else {
		o.Reason = fmt.Sprintf("room for %d of its largest reservations (%d)", ahead/c.largest, c.largest)
	}
	switch {
	case row.Tag == "":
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

// typeLimitBetween returns the largest value of an int32, a uint32 or a JavaScript
// number, if a counter would reach one in going from one ID to another. Otherwise it
// returns 0. A counter is never lowered, so starting at IDs that the application
// cannot store could not be undone.
func typeLimitBetween(from, to int64) int64 {
	for _, typeLimit := range []int64{math.MaxInt32, math.MaxUint32, 1<<53 - 1} {
		if from < typeLimit && typeLimit <= to {
			return typeLimit
		}
	}
	return 0
}

// checkStart refuses a new tag whose real start is too high. Within a day after a
// failover, a new tag may be one that the failover lost, so it starts with a jump.
func (o Outcome) checkStart(req Request, v history.View) Outcome {
	if o.Action != Create {
		return o
	}
	regionFloor := v.Region.Floor()
	if o.settings.Highest() <= regionFloor {
		return o.refused("this database is region %d, whose IDs start at %d, above the limit; give a higher --limit, or import in region 0", v.Region.Number, regionFloor+1)
	}
	const neverUsed = "if Allot never issued from it, first run `allot tag create --never-used`"
	row, err := counter.Row{Tag: o.Tag, MaxID: o.Fence, Settings: o.settings}.AfterJumps(v)
	if err != nil {
		return o.refused("a recent failover may have lost this tag, and skipping its IDs would pass the limit; " + neverUsed)
	}
	if typeLimit := typeLimitBetween(max(o.Fence, regionFloor), row.MaxID); typeLimit != 0 && req.Limit == nil {
		return o.refused("a recent failover may have lost this tag, so it would start at %d, past %d, where INT columns or JavaScript numbers end; give the --limit that your columns hold or, "+neverUsed, row.MaxID+1, typeLimit)
	}
	return o
}
