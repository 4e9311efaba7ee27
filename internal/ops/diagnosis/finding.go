// Package diagnosis says what state a tag or a database is in, and what to do about
// it. `allot doctor`, the dashboard, /readyz and the metrics all take their answers
// from here, so they cannot disagree.
//
// The rules are the pure functions in tag.go and database.go. scan.go applies them to
// a whole table in bounded memory, and a [Monitor] does so for a running allocator.
package diagnosis

import "cmp"

// A Severity says how much a finding matters.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning" // IDs are issued and are unique, but something needs a look
	Error   Severity = "error"   // IDs are refused, or may repeat
)

func (s Severity) rank() int {
	switch s {
	case Error:
		return 2
	case Warning:
		return 1
	default:
		return 0
	}
}

// A Code names a kind of finding. Codes appear in metrics and in JSON, and do not change.
type Code string

// The findings about a tag.
const (
	Stopped           Code = "stopped"             // the jump after a failover would pass its limit
	Damaged           Code = "damaged"             // its row holds a value that no ID can be reserved from
	Failing           Code = "failing"             // this process cannot load its next segment
	Exhausted         Code = "exhausted"           // it has reached its limit
	LimitSoon         Code = "limit-soon"          // it will within 90 days
	NearLimit         Code = "near-limit"          // it has used 80% of its IDs, or reserved all
	FailoverWouldStop Code = "failover-would-stop" // a jump now would pass its limit
	OverBudget        Code = "over-budget"         // it is asked for IDs faster than its max rate allows
	Retired           Code = "retired"
)

// The findings about a database.
const (
	Sealed       Code = "sealed"
	ReadOnly     Code = "read-only"
	MissingGrant Code = "missing-grant"
	NotMigrated  Code = "not-migrated"
	Unsafe       Code = "unsafe" // a setting, a wrong clock or a partial restore stops reservations
	Unreachable  Code = "unreachable"
)

// TagCodes returns the codes of the findings about a tag, worst first.
func TagCodes() []Code {
	return []Code{Stopped, Damaged, Failing, Exhausted, LimitSoon, NearLimit, OverBudget, FailoverWouldStop, Retired}
}

// DatabaseCodes returns the codes of the findings about a database.
func DatabaseCodes() []Code {
	return []Code{Sealed, ReadOnly, MissingGrant, NotMigrated, Unsafe, Unreachable}
}

// A Finding is one thing that a diagnosis has found.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`

	// Err is the driver's error behind the finding, if there is one. Unlike Message and
	// Remedy, it may name the database's user and address.
	Err error `json:"-"`
}

func worstFindingFirst(a, b Finding) int { return cmp.Compare(b.Severity.rank(), a.Severity.rank()) }
