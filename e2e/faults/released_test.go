package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/allot/allot/e2e/internal/released"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// buildReleased returns the path of the released commit's client program. It answers
// the same requests as today's, for every scheme of allSchemes and for the control.
func buildReleased(t *testing.T) string {
	dir := released.Source(t)
	program := filepath.Join(dir, "client")
	expect.NoError(t, os.CopyFS(filepath.Join(dir, "internal/faults"), os.DirFS("testdata")))

	// Built as this test was, its dependencies are all in the build cache.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	released.Run(t, dir, "go", "test", "-c", "-vet=off", "-ldflags=-s", fmt.Sprint("-race=", race), "-o", program, "./internal/faults")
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
