// Package wire holds what the server and its Go client must agree on.
package wire

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/allot/allot"
)

// A Segment is the reply of /v1/segments.
type Segment struct {
	Tag     string `json:"tag"`
	First   int64  `json:"first,string"`
	Last    int64  `json:"last,string"`
	Step    int64  `json:"step"`
	MaxStep int64  `json:"max_step"`
}

// MaxFloorTags is the most tags in one request for floors.
const MaxFloorTags = 1000

// A FloorsRequest asks for the floors of some tags.
type FloorsRequest struct {
	Tags []string `json:"tags"`
}

// Floors is the reply to a [FloorsRequest].
type Floors struct {
	Floors []Floor `json:"floors"`
}

// A Floor says that a tag's IDs up to and including Past must not be issued any more.
type Floor struct {
	Tag  string `json:"tag"`
	Past int64  `json:"past,string"`
}

// MaxFloorsBytes bounds both messages. JSON spells a tag in at most 768 bytes.
const MaxFloorsBytes = 1 << 20

// A Problem is an error in the form of RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// The failures that only a server has.
var (
	ErrNoToken   = errors.New("not authenticated")
	ErrForbidden = errors.New("forbidden")
	ErrNoRoute   = errors.New("no such route")
	ErrMethod    = errors.New("method not allowed")
	ErrTooLarge  = errors.New("request too large")
	ErrChanged   = errors.New("changed since it was read")
	ErrOff       = errors.New("mode is off")
)

const typePrefix = "urn:allot:problem:"

// kinds maps errors to problems. If an error wraps several, the first one here counts.
var kinds = []struct {
	err    error
	name   string
	status int
}{
	{allot.ErrUnavailable, "unavailable", http.StatusServiceUnavailable},
	// To the client, a server that is closing is unavailable: another may still answer.
	{allot.ErrClosed, "unavailable", http.StatusServiceUnavailable},
	{allot.ErrUnsafe, "unsafe", http.StatusInternalServerError},
	{allot.ErrSchema, "schema", http.StatusInternalServerError},
	{allot.ErrUnknownTag, "unknown-tag", http.StatusNotFound},
	{allot.ErrTagExists, "tag-exists", http.StatusConflict},
	{allot.ErrExhausted, "exhausted", http.StatusConflict},
	{allot.ErrInvalid, "invalid", http.StatusBadRequest},
	{ErrNoToken, "unauthenticated", http.StatusUnauthorized},
	{ErrForbidden, "forbidden", http.StatusForbidden},
	{ErrNoRoute, "no-route", http.StatusNotFound},
	{ErrMethod, "method", http.StatusMethodNotAllowed},
	{ErrTooLarge, "too-large", http.StatusRequestEntityTooLarge},
	{ErrChanged, "changed", http.StatusPreconditionFailed},
	{ErrOff, "mode-off", http.StatusNotImplemented},
}

// ProblemOf returns the problem that stands for err.
func ProblemOf(err error) Problem {
	for _, k := range kinds {
		if errors.Is(err, k.err) {
			return Problem{Type: typePrefix + k.name, Title: k.err.Error(), Status: k.status, Detail: err.Error()}
		}
	}
	return Problem{Type: typePrefix + "internal", Title: "internal error", Status: http.StatusInternalServerError, Detail: err.Error()}
}

// Kind returns the last word of the problem's type, such as "unknown-tag".
func (p Problem) Kind() string { return strings.TrimPrefix(p.Type, typePrefix) }

// Err undoes [ProblemOf]. It returns nil for a type that names no known failure.
func (p Problem) Err() error {
	for _, k := range kinds {
		if p.Type == typePrefix+k.name {
			return fmt.Errorf("%w%s", k.err, after(p.Detail, k.err.Error()))
		}
	}
	return nil
}

// after returns the text that follows title in an error: the detail, less the title
// if it starts with that.
func after(detail, title string) string {
	if rest, ok := strings.CutPrefix(detail, title); ok {
		return rest
	}
	return ": " + detail
}

// secret is the syntax of a bearer token (RFC 6750), too long to guess by trial.
var secret = regexp.MustCompile(`^[A-Za-z0-9._~+/=-]{16,256}$`)

// CheckSecret refuses text that cannot be a token, without quoting it.
func CheckSecret(s string) error {
	if !secret.MatchString(s) {
		return fmt.Errorf("%w: a token has 16 to 256 letters, digits or -._~+/= characters; make one with `openssl rand -hex 24`", allot.ErrInvalid)
	}
	return nil
}
