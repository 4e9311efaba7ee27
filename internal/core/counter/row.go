package counter

import (
	"fmt"
	"math"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/history"
)

// Settings are the columns that an operator chooses. Zero means none, but for Step.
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
	RetiredAt int64 `db:"retired_ms"` // or 0
	Revision  int64 `db:"revision"`   // changes with every write but a reservation below PaidTo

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

// Enforced names the budget that a row stores, as against the one that its settings imply.
type Enforced = budget.Budget

// A value is one column of a row.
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
func (r Row) values() (all [23]value) {
	u := r.Usage
	integers := [...]int64{
		r.MaxID, r.Step, r.MaxStep, r.Limit, r.MaxRate, r.RetiredAt, r.Revision, r.AdvancedPast,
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

// ByTag indexes rows.
func ByTag(rows []Row) map[string]Row {
	byTag := make(map[string]Row, len(rows))
	for _, row := range rows {
		byTag[row.Tag] = row
	}
	return byTag
}

// UsedShare returns how much of the tag's IDs in its region is reserved, from 0 to 1.
func (r Row) UsedShare() float64 {
	floor := r.Region.Floor()
	return float64(max(r.MaxID-floor, 0)) / float64(max(r.Highest()-floor, 1))
}

// Used reports whether Allot has ever reserved from the row.
func (r Row) Used() bool { return r.Usage.At != 0 }

// AfterJumps returns the row as a new process would find it fit to reserve from,
// after any jump, or the error that the process would get.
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

// checkStored refuses a row that a hand edit has made unfit to reserve from.
func (r Row) checkStored() error {
	switch {
	case r.MaxID < 0:
		return fmt.Errorf("%w: the row of tag %q has a max_id that is negative or not an integer; set it above the highest ID in use", allot.ErrUnsafe, r.Tag)
	case r.Step < 1:
		return fmt.Errorf("%w: the row of tag %q has step %d; set a positive one with `allot tag set --step`", allot.ErrUnsafe, r.Tag, r.Step)
	case r.Limit > 0 && r.Limit <= r.Region.Floor():
		return fmt.Errorf("%w: the limit of tag %q, %d, does not reach region %d, whose IDs start at %d; use the tag only in region 0, or widen its columns and raise it with `allot tag set --limit js`",
			allot.ErrUnsafe, r.Tag, r.Limit, r.Region.Number, r.Region.Floor()+1)
	case r.MaxID > r.Region.Ceiling():
		return fmt.Errorf("%w: the counter of tag %q, %d, is past the IDs of region %d, which end at %d; use another tag, or make the database the region that it was",
			allot.ErrUnsafe, r.Tag, r.MaxID, r.Region.Number, r.Region.Ceiling())
	case r.MaxStep < 0 || r.Limit < 0 || r.MaxRate < 0:
		return fmt.Errorf("%w: the row of tag %q has a negative max_step, id_limit or max_rate; correct it with `allot tag set`", allot.ErrUnsafe, r.Tag)
	}
	return nil
}

// checkSettings refuses settings that an operator must not store.
func (r Row) checkSettings() error {
	var problem string
	switch {
	case r.Step < 1 || r.Step > math.MaxInt32:
		problem = fmt.Sprintf("the step is %d; it must be from 1 to %d", r.Step, math.MaxInt32)
	case r.MaxStep != 0 && r.MaxStep < r.Step:
		problem = fmt.Sprintf("the max step, %d, is below the step, %d; raise it too, or set it to 0 for no cap", r.MaxStep, r.Step)
	case r.MaxRate < 0:
		problem = fmt.Sprintf("the max rate is %d; give IDs a second, or 0 for the default", r.MaxRate)
	case r.Limit < 0:
		problem = fmt.Sprintf("the limit is %d; give the highest ID allowed, or 0 for no limit", r.Limit)
	case r.Settings.Highest() < r.MaxID:
		problem = fmt.Sprintf("the counter, %d, would be past the limit, %d; choose a higher limit", r.MaxID, r.Limit)
	default:
		return nil
	}
	return fmt.Errorf("%w: tag %q: %s", allot.ErrInvalid, r.Tag, problem)
}
