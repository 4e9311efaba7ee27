package diagnosis

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
)

// A Failure is a server's latest request in a scheme that has no buffer, if it failed.
type Failure struct {
	Scheme string // such as "ordered", "redis" or "serial"
	Err    error
	At     time.Time
}

// OfFailure returns the finding for a failure, or false if the failure is so old that
// its cause may be gone.
func OfFailure(f Failure) (Finding, bool) {
	found := Finding{
		Code: Failing, Severity: Error, Err: f.Err,
		Message: fmt.Sprintf("its latest %s request to this process failed", f.Scheme),
		Remedy:  "see the process's log, and run `allot doctor`",
	}
	if errors.Is(f.Err, allot.ErrOverBudget) {
		found.Code, found.Message = OverBudget, found.Message+", because it is over its budget"
	}
	return found, f.Err != nil && time.Since(f.At) <= refusalLife
}

// WithFailure returns the tag's diagnosis with that of a failure added.
func (t Tag) WithFailure(f Failure) Tag {
	found, current := OfFailure(f)
	// The row is newer than the error, and has been checked for these.
	rowDecides := t.Stored && (errors.Is(f.Err, allot.ErrExhausted) || errors.Is(f.Err, counter.ErrDamaged))
	if !current || rowDecides {
		return t
	}
	if found.Code == OverBudget {
		found.Remedy = raiseBudget
	}
	others := slices.DeleteFunc(slices.Clone(t.Findings), func(other Finding) bool { return other.Code == found.Code })
	t.Findings = append(others, found)
	return t.finished()
}
