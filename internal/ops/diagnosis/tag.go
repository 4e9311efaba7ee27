package diagnosis

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/tune"
)

const (
	// NearShare is the share of its IDs from which a tag is near its limit.
	NearShare = 0.8

	// A limit that is closer than this in time is a finding too.
	soon = 90 * 24 * time.Hour

	// A jump empties the tag's bucket. For this long after it, a low bucket says
	// nothing about the traffic.
	refillAfterJump = time.Minute

	// A buffer retries a refused load only when it is next asked for an ID. A refusal
	// that is older than this may have been cured since.
	refusalLife = time.Minute
)

const (
	raiseLimit  = "widen the columns that hold its IDs, then raise the limit with `allot tag set --limit`; for a table that is being adopted, run `allot adopt finish`"
	raiseBudget = "raise the budget with `allot tag set --max-rate`"
)

// A Tag is the diagnosis of one tag.
type Tag struct {
	allocator.TagInfo

	// Stored is false if the row could not be read. Then only Name, Buffer and what
	// follows from the buffer are set.
	Stored bool

	Highest  int64   // the largest ID that it may issue: its limit, or the end of its region
	Left     int64   // the IDs that are not reserved, plus those in this process's memory
	Used     float64 // the share of its IDs, counted from its start, that is not among those left
	JumpedTo int64   // where its last jump left the counter

	Severity Severity  // the worst of its findings, or OK
	Findings []Finding // worst first

	Buffer dualbuffer.Stats // zero, but for its Tag, unless this process uses the tag
	Advice tune.Advice
}

// WorstFirst orders tags by severity, then by the kind of their first finding, then by
// how much they have used, and last by name. Failing tags go by their runways.
func WorstFirst(a, b Tag) int {
	return cmp.Or(cmp.Compare(b.Severity.rank(), a.Severity.rank()), cmp.Compare(a.kind(), b.kind()), shortestRunwayFirst(a, b), fullestFirst(a, b))
}

func shortestRunwayFirst(a, b Tag) int {
	if len(a.Findings) == 0 || a.Findings[0].Code != Failing {
		return 0
	}
	return cmp.Compare(a.Buffer.Runway, b.Buffer.Runway)
}

func fullestFirst(a, b Tag) int {
	return cmp.Or(cmp.Compare(b.Used, a.Used), cmp.Compare(a.Name, b.Name))
}

// kind returns the place of the tag's first finding in TagCodes, or a place after them all.
func (t Tag) kind() int {
	if len(t.Findings) == 0 {
		return math.MaxInt
	}
	return slices.Index(TagCodes(), t.Findings[0].Code)
}

// Rules diagnose the tags of one database at one moment.
type Rules struct {
	Dialect sqltext.Dialect
	View    history.View
	Now     time.Time // by this process's clock, which dates a buffer's failure
}

// OfTag diagnoses a tag from its row and this process's buffer. A process that
// issues no IDs passes a zero buffer.
func (r Rules) OfTag(row counter.Row, buffer dualbuffer.Stats) Tag {
	row.Region = r.View.Region
	jumped, err := row.AfterJumps(r.View)
	held := buffer.Held()
	t := Tag{
		TagInfo: allocator.TagInfoOf(row), Stored: true, Highest: row.Highest(), JumpedTo: row.JumpedTo, Buffer: buffer,
		Left: held, Used: jumped.UsedShare(held), Advice: tune.Advise(row, r.View.Now),
	}
	switch {
	case t.Retired:
		t.Left = 0
		t.add(Retired, OK, "it is retired, and issues no IDs", "to use it again, run `allot tag retire --undo`")
	case errors.Is(err, allot.ErrExhausted):
		t.add(Stopped, Error, fmt.Sprintf("a failover has stopped it, because the jump would pass its limit, %d", t.Highest),
			"raise the limit with `allot tag set --limit`; or stop every process that uses it and run `allot tag resume --past` with the highest ID in use")
	case err != nil:
		damage := OfError(r.Dialect, err)
		t.add(Damaged, Error, damage.Message, damage.Remedy)
	default:
		t.Left = budget.Add(max(t.Highest-jumped.MaxID, 0), held)
		r.checkLimit(&t, jumped)
		r.checkBuffer(&t)
		r.checkBudget(&t, row)
	}
	return t.finished()
}

// OfBuffer diagnoses a tag whose row cannot be read.
func (r Rules) OfBuffer(buffer dualbuffer.Stats) Tag {
	t := Tag{TagInfo: allocator.TagInfo{Name: buffer.Tag}, Left: buffer.Held(), Buffer: buffer}
	r.checkBuffer(&t)
	return t.finished()
}

// withBuffer returns an earlier diagnosis of a tag's row, with that of its present buffer added.
func (r Rules) withBuffer(t Tag, buffer dualbuffer.Stats) Tag {
	t.Buffer, t.Findings = buffer, slices.Clone(t.Findings)
	r.checkBuffer(&t)
	return t.finished()
}

func (t *Tag) add(code Code, severity Severity, message, remedy string) {
	t.Findings = append(t.Findings, Finding{Code: code, Severity: severity, Message: message, Remedy: remedy})
}

// finished sorts the tag's findings, keeps only the worst of each code, and sets its severity.
func (t Tag) finished() Tag {
	slices.SortStableFunc(t.Findings, worstFindingFirst)
	var distinct []Finding
	for _, f := range t.Findings {
		if !slices.ContainsFunc(distinct, func(kept Finding) bool { return kept.Code == f.Code }) {
			distinct = append(distinct, f)
		}
	}
	t.Findings = distinct
	t.Severity = OK
	if len(t.Findings) > 0 {
		t.Severity = t.Findings[0].Severity
	}
	return t
}

// checkLimit adds the most urgent finding about the tag's limit, if there is one.
func (r Rules) checkLimit(t *Tag, jumped counter.Row) {
	remedy := raiseLimit
	if region := jumped.Region; region.IsSet() && t.Highest == region.Ceiling() {
		remedy = "make the database an unused region with a higher number, with `allot db region`"
	}
	var limitAt time.Time
	if forecast := t.Advice.Forecast; forecast != nil {
		limitAt = forecast.LimitAt
	}
	_, afterFailover := jumped.AfterJumps(r.View.WithFailoverNow())
	switch {
	case t.Left == 0:
		t.add(Exhausted, Error, fmt.Sprintf("it has reached its limit, %d", t.Highest), remedy)
	case jumped.MaxID >= t.Highest:
		t.add(NearLimit, Warning, fmt.Sprintf("every ID up to its limit, %d, is reserved, and this process holds %d of them", t.Highest, t.Left), remedy)
	case !limitAt.IsZero() && limitAt.Sub(time.UnixMilli(r.View.Now)) < soon:
		t.add(LimitSoon, Warning, fmt.Sprintf("at its present pace it reaches its limit, %d, on %s", t.Highest, limitAt.Format(time.DateOnly)), remedy)
	case t.Used >= NearShare:
		t.add(NearLimit, Warning, fmt.Sprintf("it has used %.0f%% of its IDs, which end at %d", math.Floor(100*t.Used), t.Highest), remedy)
	case afterFailover != nil && r.Dialect != sqltext.SQLite: // a SQLite file has no replica to fail over to
		t.add(FailoverWouldStop, Warning, fmt.Sprintf("a failover now would stop it, because the jump would pass its limit, %d", t.Highest),
			"make the jump smaller with `allot tag set --max-rate`, raise the limit, or be ready to run `allot tag resume`")
	}
}

// isFailing reports whether a buffer's latest load failed, for a reason that may still hold.
func (r Rules) isFailing(b dualbuffer.Stats) bool {
	retrying := b.Reservations > 0 && errors.Is(b.Err, allot.ErrUnavailable) && !errors.Is(b.Err, allot.ErrOverBudget)
	return b.Err != nil && (retrying || r.Now.Sub(b.FailedAt) <= refusalLife)
}

// checkBuffer adds a finding if this process cannot load the tag's next segment.
func (r Rules) checkBuffer(t *Tag) {
	b := t.Buffer
	if !r.isFailing(b) {
		return
	}
	severity, effect := Error, "it has no IDs in this process's memory"
	if b.Held() > 0 {
		severity, effect = Warning, fmt.Sprintf("it has %d IDs left in this process's memory", b.Held())
	}
	exhausted, damaged := errors.Is(b.Err, allot.ErrExhausted), errors.Is(b.Err, counter.ErrDamaged)
	switch {
	case t.Stored && (exhausted || damaged):
		// The row is newer than the error, and has been checked for both.
	case exhausted:
		t.add(Exhausted, severity, "no more of its IDs can be reserved, and "+effect, "run `allot doctor` once the database can be read")
	case errors.Is(b.Err, allot.ErrOverBudget):
		t.add(OverBudget, severity, "callers are refused, because they ask for IDs faster than its budget allows", raiseBudget)
	default:
		cause := OfError(r.Dialect, b.Err)
		t.Findings = append(t.Findings, Finding{
			Code: Failing, Severity: severity, Message: effect + ", and cannot load more: " + cause.Message, Remedy: cause.Remedy, Err: cause.Err,
		})
	}
}

// checkBudget adds a finding if the tag's bucket is too low for any process to build up a runway.
func (r Rules) checkBudget(t *Tag, row counter.Row) {
	justJumped := r.View.Now-row.JumpedAt < refillAfterJump.Milliseconds()
	// A bucket is also low just after its budget was raised, so ask for signs of traffic.
	busy := row.Usage.AsOf(r.View.Now).Reserved >= time.Minute.Seconds()*float64(row.Enforced.Rate)
	if !justJumped && busy && row.LowOnBudget(r.View.Now) {
		t.add(OverBudget, Warning, fmt.Sprintf("it has used up its budget, so it is held to %d IDs a second and keeps no runway", row.Enforced.Rate), raiseBudget)
	}
}

// screen returns a test that the database can apply by itself, and that only a tag
// with no finding about its row passes.
func (r Rules) screen() sqltext.Screen {
	// A jump is at most one burst, plus another for each ten minutes that were lost. Allow
	// for every failover, for a repair, and for the failover that checkLimit supposes.
	const refillMillis, margin = 600_000, 1.1
	bursts := 2 * margin
	for _, f := range r.View.Failovers {
		bursts += margin + float64(f.To-f.From)/refillMillis
	}
	return sqltext.Screen{
		Now: r.View.Now, Floor: r.View.Region.Floor(), Ceiling: r.View.Region.Ceiling(),
		Share: NearShare - 0.01, Bursts: bursts, Growth: float64(soon / tune.MinHistory),
		BudgetSeconds: counter.LowBudgetSeconds + 1, ReservedShare: 1,
	}
}
