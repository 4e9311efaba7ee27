package testdb

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A shell script stands in for the container program, so that this needs no Docker.
func TestEachOutcomeOfTheContainerProgramIsUnderstood(t *testing.T) {
	redis := StartRedis(t)
	removed := filepath.Join(t.TempDir(), "removed")
	addr, stop, err := runContainerProgram(redisKind, exec.Command("sh", "-c", `echo "$0"; cat; touch "$1"`, redis.Addr, removed))
	if err != nil || addr != redis.Addr {
		t.Fatalf("got %q and %v, want %q", addr, err, redis.Addr)
	}
	if _, err := os.Stat(removed); err == nil {
		t.Error("the container was removed while in use")
	}
	stop()
	if _, err := os.Stat(removed); err != nil {
		t.Errorf("the container was not removed: %v", err)
	}

	if _, _, err := runContainerProgram(redisKind, exec.Command("true")); !errors.Is(err, errNoDocker) {
		t.Errorf("with no engine: got %v", err)
	}
	_, _, err = runContainerProgram(redisKind, exec.Command("sh", "-c", "echo no such image | tr a-z A-Z >&2; exit 1"))
	if err == nil || !strings.Contains(err.Error(), "NO SUCH IMAGE") {
		t.Errorf("with a failure: got %v", err)
	}
}
