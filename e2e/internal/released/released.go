// Package released gives tests the source of Allot's first release.
package released

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Commit is the first release, which has schema version 5.
const Commit = "3ad2019"

// Source unpacks the release into a temporary folder, and returns that. Without git
// or a full clone the test is skipped, or fails if CI is set.
func Source(t testing.TB) string {
	t.Helper()
	if out, err := exec.Command("git", "cat-file", "-e", Commit+"^{commit}").CombinedOutput(); err != nil {
		reason := fmt.Sprintf("this test needs git and a full clone, to read commit %s: %v: %s", Commit, err, out)
		if os.Getenv("CI") != "" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	dir, archive := t.TempDir(), filepath.Join(t.TempDir(), "source.tar")
	Run(t, Repository(t), "git", "archive", "--output", archive, Commit)
	Run(t, dir, "tar", "-xf", archive)
	return dir
}

// Repository returns the folder of today's source.
func Repository(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(Run(t, ".", "git", "rev-parse", "--show-toplevel"))
}

// Run runs a program that must succeed in the folder dir, and returns its output.
func Run(t testing.TB, dir, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}
