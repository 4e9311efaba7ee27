package counter

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/allot/allot"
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
	Revision int64 `db:"revision"` // counts Allot's writes

	// AdvancedPast tells running processes to drop buffered IDs up to this one.
	AdvancedPast int64 `db:"advanced_past"`

	Server string `db:"server_identity"` // where Allot last wrote the row
	Ceiling
	JumpedTo int64 `db:"jumped_to"` // where the last jump left MaxID
	JumpedAt int64 `db:"jumped_ms"`

	Usage
}

// state returns the values of sqlgen's state columns.
func (r Row) state() []any {
	u := r.Usage
	return []any{
		r.AdvancedPast, r.Server, r.Ceiling.ID, r.Ceiling.At, r.Ceiling.Rate, r.JumpedTo, r.JumpedAt,
		u.At, u.Rate, u.Seconds, u.Reservations, u.Reserved, u.Issued, u.Starts, u.Closes,
	}
}

// Highest returns the largest ID that the tag may issue.
func (s Settings) Highest() int64 {
	if s.Limit == 0 {
		return math.MaxInt64
	}
	return s.Limit
}

// sound refuses a row that a hand edit has made unfit to reserve from.
func (r Row) sound() error {
	switch {
	case r.MaxID < 0:
		return fmt.Errorf("%w: the row of tag %q has a max_id that is negative or not an integer; set it above the highest ID in use", allot.ErrUnsafe, r.Tag)
	case r.Step < 1:
		return fmt.Errorf("%w: the row of tag %q has step %d; set a positive one with `allot tag set --step`", allot.ErrUnsafe, r.Tag, r.Step)
	case r.MaxStep < 0 || r.Limit < 0 || r.MaxRate < 0:
		return fmt.Errorf("%w: the row of tag %q has a negative max_step, id_limit or max_rate; correct it with `allot tag set`", allot.ErrUnsafe, r.Tag)
	}
	return nil
}

// valid refuses settings that an operator must not store.
func (r Row) valid() error {
	var problem string
	switch {
	case r.Step < 1 || r.Step > math.MaxInt32:
		problem = fmt.Sprintf("the step is %d; it must be from 1 to %d", r.Step, math.MaxInt32)
	case r.MaxStep != 0 && r.MaxStep < r.Step:
		problem = fmt.Sprintf("the max step, %d, is below the step, %d; raise it too, or set it to 0 for no cap", r.MaxStep, r.Step)
	case r.MaxRate < 0:
		problem = fmt.Sprintf("the max rate is %d; give IDs a second, or 0 for no cap", r.MaxRate)
	case r.Limit < 0:
		problem = fmt.Sprintf("the limit is %d; give the highest ID allowed, or 0 for no limit", r.Limit)
	case r.Highest() < r.MaxID:
		problem = fmt.Sprintf("the counter, %d, would be past the limit, %d; choose a higher limit", r.MaxID, r.Limit)
	default:
		return nil
	}
	return fmt.Errorf("%w: tag %q: %s", allot.ErrInvalid, r.Tag, problem)
}

// MaxTagLength is the width of the biz_tag column, in characters.
const MaxTagLength = 64

// storable refuses a name that the biz_tag column cannot hold.
func storable(tag string) error {
	switch {
	case tag == "":
		return fmt.Errorf("%w: the tag is empty; give a name such as \"order\"", allot.ErrInvalid)
	case len(tag) > 4*MaxTagLength || utf8.RuneCountInString(tag) > MaxTagLength:
		return fmt.Errorf("%w: the tag %.20q… is longer than %d characters; shorten it", allot.ErrInvalid, tag, MaxTagLength)
	case !utf8.ValidString(tag) || strings.ContainsRune(tag, 0):
		return fmt.Errorf("%w: the tag %q is not UTF-8 text", allot.ErrInvalid, tag)
	}
	return nil
}

// CheckTag refuses a name that a new tag must not have.
func CheckTag(tag string) error {
	if err := storable(tag); err != nil {
		return err
	}
	if strings.TrimSpace(tag) != tag || strings.ContainsFunc(tag, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("%w: the tag %q has an invisible character, or a space at one end; remove it", allot.ErrInvalid, tag)
	}
	return nil
}
