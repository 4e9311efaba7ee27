package faults

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// A copy of a stopped server shows no sign of having been put back, and no process runs
// that could notice. So the operator has to declare the restore.
func TestDeclaringARestoreCoversEverySchemeAfterAColdCopyIsPutBack(t *testing.T) {
	onEach(t, databases, func(t *testing.T, k testdb.Kind) {
		server, newDB := startHost(t, k)
		f := newFleet(t, newDB(t), withControl()...)
		f.runShortLivedClient()
		for range byPass(1, 3) {
			putBack := f.takeColdCopy(server)
			f.runShortLivedClient()
			putBack()
			f.requireLoss()
			withAllocator(t, f.db, (*allocator.Allocator).Restored)
			f.resumeAfter("cold copy put back and declared restored")
		}
	})
}

// takeColdCopy copies the data of a server that is shut down, or the folder of a
// SQLite file with whatever lies beside that. The result puts the copy back.
func (f *fleet) takeColdCopy(server *node) (putBack func()) {
	if server != nil {
		data := server.coldCopy()
		return func() { server.RestartOn(data) }
	}
	paths, err := filepath.Glob(filepath.Join(filepath.Dir(f.db.DSN), "*"))
	expect.NoError(f.t, err)
	contents := map[string][]byte{}
	for _, path := range paths {
		contents[path], err = os.ReadFile(path)
		expect.NoError(f.t, err)
	}
	return func() {
		for path, content := range contents {
			expect.NoError(f.t, os.WriteFile(path, content, 0o644))
		}
	}
}

func TestAnInt32TagSurvivesAHundredPromptFailovers(t *testing.T) {
	const failovers = 100
	onEach(t, byPass([]testdb.Kind{testdb.Postgres}, servers), func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		f := newFleet(t, primary.NewDB(t), narrow, control)
		f.runShortLivedClient()
		promotions := byPass(2, 4)
		for range promotions {
			replica := primary.addReplica()
			replica.stall(primary)
			f.loseCommitsAndResume("stalled replica promoted", func() { f.failOver(primary, replica) })
			primary = replica
		}

		c, operator := f.start(), openAllocator(t, f.db)
		for range failovers - promotions {
			expect.NoError(t, operator.Restored(t.Context()))
			f.requireRecovery(c)
		}
		f.requireFailovers(failovers, failovers)
		// A failover may skip half a percent of the range.
		if highest := f.issued()[narrow]; highest > failovers*(math.MaxInt32/200)+smallestJump {
			t.Errorf("the tag reached %d", highest)
		}
	})
}
