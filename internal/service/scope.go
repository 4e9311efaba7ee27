package service

import "strings"

// A Scope is a set of things that a token may do.
type Scope uint8

// The scopes, which package httpapi describes.
const (
	Draw Scope = 1 << iota
	Lease
	Decode
	Read
	Admin

	Everything = Draw | Lease | Decode | Read | Admin
)

var scopeNames = []string{"draw", "lease", "decode", "read", "admin"}

// String returns the scopes' names, separated by commas.
func (s Scope) String() string {
	var names []string
	for i, name := range scopeNames {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// ScopeNamed returns the scope of a name in any case, or 0.
func ScopeNamed(name string) Scope {
	for i, each := range scopeNames {
		if strings.EqualFold(each, name) {
			return 1 << i
		}
	}
	return 0
}
