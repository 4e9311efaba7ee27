// Package problem has the error for a state that an operator must correct. It keeps
// the cause and the remedy apart, so that a report can show each in its own place.
package problem

// An Error reads "kind: cause; remedy".
type Error struct {
	Kind   error // an error of package allot, or one that wraps it
	Cause  string
	Remedy string
}

func (e *Error) Error() string { return e.Kind.Error() + ": " + e.Cause + "; " + e.Remedy }
func (e *Error) Unwrap() error { return e.Kind }
