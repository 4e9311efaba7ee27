// Package expect holds the checks that the tests of every package share. A check
// that fails ends its test.
package expect

import (
	"errors"
	"strings"
	"testing"
	"time"
)

// NoError checks that err is nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Value returns the result of a call that must succeed, as in expect.Value(g.Next(ctx)).
// It panics on an error, because Go allows no testing.TB beside a call with two results.
func Value[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Equal checks that got equals want. what names the value in the message.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// AnyError checks that err is not nil.
func AnyError(t testing.TB, err error) {
	t.Helper()
	if err == nil {
		t.Fatal("got no error")
	}
}

// Error checks that err wraps want, and that its message holds each of the phrases.
func Error(t testing.TB, err, want error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want a message with %q", err, phrase)
		}
	}
}

// WaitLimit bounds a wait for something that must happen, however slow the machine is.
const WaitLimit = 90 * time.Second

// Eventually waits until done returns true, for at most [WaitLimit].
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(WaitLimit); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", WaitLimit, what)
		}
	}
}
