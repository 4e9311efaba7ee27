package counter

import (
	"fmt"
	"math"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/problem"
)

// ErrDamaged is the [allot.ErrUnsafe] of a row that no ID can be reserved from until
// an operator corrects it.
var ErrDamaged = fmt.Errorf("%w", allot.ErrUnsafe)

// Settings are the columns that an operator chooses. Step must be positive. In the
// others, zero means the default.
type Settings struct {
	Step    int64 `db:"step"`
	MaxStep int64 `db:"max_step"`
	Limit   int64 `db:"id_limit"`
	MaxRate int64 `db:"max_rate"`
}

// A Row is one tag of id_generator. Times are the database's, in Unix milliseconds.
type Row struct {
	Tag   string `db:"biz_tag"`
	MaxID int64  `db:"max_id"` // the highest ID reserved
	Settings
	StartAfter int64 `db:"start_after"` // MaxID when the tag was created; 0 if SQL or schema 5 created it
	RetiredAt  int64 `db:"retired_ms"`  // or 0
	Revision   int64 `db:"revision"`    // changes with every write but a reservation below PaidTo

	// AdvancedPast tells running processes to drop buffered IDs up to this one.
	AdvancedPast int64 `db:"advanced_past"`

	PaidTo int64 `db:"paid_id"` // MaxID can go this far with no further payment
	budget.Bucket
	Enforced // the budget of the last payment

	Failover int64 `db:"failover_ms"` // the To of the last failover that has been applied
	JumpedTo int64 `db:"jumped_to"`   // where the last jump left MaxID
	JumpedAt int64 `db:"jumped_ms"`

	Usage

	// Region is the database's. It is not stored in the row.
	Region history.Region `db:"-"`
}

// Highest returns the largest ID that the tag may issue in its region.
func (r Row) Highest() int64 { return min(r.Settings.Highest(), r.Region.Ceiling()) }

// Enforced is the budget that a row stores. It differs from that of the row's settings
// from the moment that SQL changes them until the next payment.
type Enforced = budget.Budget

// A value is one column of a row. Unlike an interface, it is compared without being allocated.
type value struct {
	integer int64
	real    float64
	isReal  bool
}

func (v value) arg() any {
	if v.isReal {
		return v.real
	}
	return v.integer
}

// values returns the row's columns in the order of [sqltext.TagColumns].
func (r Row) values() (all [24]value) {
	u := r.Usage
	integers := [...]int64{
		r.MaxID, r.Step, r.MaxStep, r.Limit, r.MaxRate, r.StartAfter, r.RetiredAt, r.Revision, r.AdvancedPast,
		r.PaidTo, r.Bucket.Left, r.Bucket.At, r.Enforced.Burst, r.Enforced.Rate, r.Failover, r.JumpedTo, r.JumpedAt, u.At,
	}
	for i, n := range integers {
		all[i].integer = n
	}
	for i, x := range [...]float64{u.Seconds, u.Reservations, u.Reserved, u.Issued, u.Starts, u.Closes} {
		all[len(integers)+i] = value{real: x, isReal: true}
	}
	return all
}

// ByTag returns a map of the rows by their tags.
func ByTag(rows []Row) map[string]Row {
	byTag := make(map[string]Row, len(rows))
	for _, row := range rows {
		byTag[row.Tag] = row
	}
	return byTag
}

// UsedShare returns how much of the tag's IDs is used, from 0 to 1. It counts from
// the tag's start or its region's, whichever is higher, and takes held of the
// reserved IDs to be still in memory. A tag that runs from 901 to 1000 and has
// reserved up to 950 has used 0.5, or 0.3 with 20 held.
func (r Row) UsedShare(held int64) float64 {
	base := max(r.StartAfter, r.Region.Floor())
	if r.Highest() <= base {
		return 1
	}
	used := max(max(r.MaxID, base)-base-held, 0)
	return min(float64(used)/float64(r.Highest()-base), 1)
}

// LowBudgetSeconds is how many seconds of its rate a bucket must hold for processes
// to load segments ahead of need.
const LowBudgetSeconds = keptSeconds

// LowOnBudget reports whether the stored bucket holds less than that at a time.
func (r Row) LowOnBudget(now int64) bool {
	rate := float64(r.Enforced.Rate)
	return rate > 0 && float64(r.Bucket.Left)+float64(max(now-r.Bucket.At, 0))/1000*rate < LowBudgetSeconds*rate
}

// SegmentOf returns a segment of that size as the tag would give it, with its step and max step.
func (r Row) SegmentOf(size int64) allot.Segment { return r.segment(size) }

// Used reports whether Allot has ever reserved from the row.
func (r Row) Used() bool { return r.Usage.At != 0 }

// AfterJumps returns the row after any jumps that are due, as a new process would
// store it before reserving. If the process would get an error, AfterJumps returns that.
func (r Row) AfterJumps(v history.View) (Row, error) {
	o := outcome{old: r, exists: true}.edited(v, edit{apply: unchanged})
	return o.row, o.err
}

func unchanged(r Row, _ history.View) (Row, error) { return r, nil }

// Highest returns the largest ID that the tag may issue.
func (s Settings) Highest() int64 {
	if s.Limit == 0 {
		return math.MaxInt64
	}
	return s.Limit
}

// checkStored returns [ErrDamaged] for a row that a hand edit or a change of region has
// made unfit to reserve from.
func (r Row) checkStored() error {
	var cause, remedy string
	switch {
	case r.MaxID < 0:
		cause = fmt.Sprintf("the row of tag %q has a max_id that is negative or not an integer", r.Tag)
		remedy = "set it above the highest ID in use"
	case r.Step < 1:
		cause = fmt.Sprintf("the row of tag %q has step %d", r.Tag, r.Step)
		remedy = "set a positive one with `allot tag set --step`"
	case r.Limit > 0 && r.Limit <= r.Region.Floor():
		cause = fmt.Sprintf("the limit of tag %q, %d, does not reach region %d, whose IDs start at %d", r.Tag, r.Limit, r.Region.Number, r.Region.Floor()+1)
		remedy = "use the tag only in region 0, or widen its columns and raise it with `allot tag set --limit js`"
	case r.MaxID > r.Region.Ceiling():
		cause = fmt.Sprintf("the counter of tag %q, %d, is past the IDs of region %d, which end at %d", r.Tag, r.MaxID, r.Region.Number, r.Region.Ceiling())
		remedy = "use another tag, or make the database the region that it was"
	case r.MaxStep < 0 || r.Limit < 0 || r.MaxRate < 0:
		cause = fmt.Sprintf("the row of tag %q has a negative max_step, id_limit or max_rate", r.Tag)
		remedy = "correct it with `allot tag set`"
	default:
		return nil
	}
	return &problem.Error{Kind: ErrDamaged, Cause: cause, Remedy: remedy}
}

// checkSettings refuses settings that an operator must not store.
func (r Row) checkSettings() error {
	var cause string
	switch {
	case r.Step < 1 || r.Step > math.MaxInt32:
		cause = fmt.Sprintf("the step is %d; it must be from 1 to %d", r.Step, math.MaxInt32)
	case r.MaxStep != 0 && r.MaxStep < r.Step:
		cause = fmt.Sprintf("the max step, %d, is below the step, %d; raise it too, or set it to 0 for no cap", r.MaxStep, r.Step)
	case r.MaxRate < 0:
		cause = fmt.Sprintf("the max rate is %d; give IDs a second, or 0 for the default", r.MaxRate)
	case r.Limit < 0:
		cause = fmt.Sprintf("the limit is %d; give the highest ID allowed, or 0 for no limit", r.Limit)
	case r.Settings.Highest() < r.MaxID:
		cause = fmt.Sprintf("the counter, %d, would be past the limit, %d; choose a higher limit", r.MaxID, r.Limit)
	default:
		return nil
	}
	return fmt.Errorf("%w: tag %q: %s", allot.ErrInvalid, r.Tag, cause)
}
