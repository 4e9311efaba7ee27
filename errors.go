package allot

import (
	"errors"
	"slices"
)

// The errors of every Allot package wrap these. Test for them with [errors.Is].
var (
	// ErrUnknownTag means that the tag has not been created. Asking for an ID
	// never creates one: a typo or an emptied table would start again at 1.
	ErrUnknownTag = errors.New("unknown tag")

	// ErrTagExists means that the tag, or one that differs from it only by case,
	// has been created already.
	ErrTagExists = errors.New("tag exists")

	// ErrExhausted means that no ID is left under the limit.
	ErrExhausted = errors.New("IDs exhausted")

	// ErrUnavailable means that no ID is in memory and the store did not answer
	// in time. A later call may succeed.
	ErrUnavailable = errors.New("store unavailable")

	// ErrOverBudget comes with [ErrUnavailable] when a tag or a series is asked for
	// numbers faster than its budget allows. The message names the remedy.
	ErrOverBudget = errors.New("over budget")

	// ErrClosed means that the generator has been closed.
	ErrClosed = errors.New("closed")

	// ErrInvalid means that an argument or a setting is malformed or out of range.
	ErrInvalid = errors.New("invalid input")

	// ErrSchema means that Allot's tables are missing or out of date.
	ErrSchema = errors.New("schema not ready")

	// ErrUnsafe means that going on could issue an ID twice. The message names
	// what an operator has to change.
	ErrUnsafe = errors.New("refused as unsafe")
)

// IsFinal reports whether a repeat of the call would fail in the same way, on this
// server or any other, until the caller or an operator changes something. It is
// false for [ErrUnavailable], and for an error that wraps none of this package's.
func IsFinal(err error) bool {
	if errors.Is(err, ErrUnavailable) {
		return false
	}
	final := []error{ErrUnknownTag, ErrTagExists, ErrExhausted, ErrClosed, ErrInvalid, ErrSchema, ErrUnsafe}
	return slices.ContainsFunc(final, func(target error) bool { return errors.Is(err, target) })
}
