package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// releasedCommit has schema 5. Its client process answers the same requests as
// today's, for every scheme of allSchemes and the control.
const releasedCommit = "3ad2019"

// buildReleased returns the path of the released commit's client program.
func buildReleased(t *testing.T) string {
	if out, err := exec.Command("git", "cat-file", "-e", releasedCommit+"^{commit}").CombinedOutput(); err != nil {
		reason := fmt.Sprintf("the upgrade tests need git and a full clone, to build commit %s: %v: %s", releasedCommit, err, out)
		if os.Getenv("CI") != "" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	run := func(dir, name string, args ...string) {
		cmd := exec.Command(name, args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	dir := t.TempDir()
	archive, program := filepath.Join(dir, "source.tar"), filepath.Join(dir, "client")
	run("../..", "git", "archive", "--output", archive, releasedCommit)
	run(dir, "tar", "-xf", archive)
	expect.NoError(t, os.CopyFS(filepath.Join(dir, "internal/faults"), os.DirFS("testdata")))

	// Built as this test was, its dependencies are all in the build cache.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	run(dir, "go", "test", "-c", "-vet=off", "-ldflags=-s", fmt.Sprint("-race=", race), "-o", program, "./internal/faults")
	return program
}

// newReleasedFleet is newFleet as the released commit does it.
func newReleasedFleet(t *testing.T, program string, db *testdb.DB, schemes ...*scheme) *fleet {
	f := newFleetWithoutTables(t, db, schemes...)
	f.released = program
	admin := f.startOn(db)
	expect.NoError(t, admin.rpc.Call("Client.SetUp", f.tags(), new(Reply)))
	admin.stop()
	return f
}
