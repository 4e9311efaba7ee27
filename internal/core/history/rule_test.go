package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot/allot/internal/core/budget"
)

const startTime = 1_800_000_000_000

// healthy returns a durable MySQL server, and a reading of a database that is in use on it.
func healthy() (Server, reading) {
	s := Server{
		Identity: Identity{Server: "a", Marker: "m", Boot: "1"}, mysql: true,
		WritesCommits: true, FlushesCommits: true, SyncsBinlog: true, CrashSafe: true, HasPrimaryKey: true, HasBigintCounter: true,
	}
	return s, reading{Record: Record{Identity: s.Identity, Heartbeat: startTime, Processes: 1, Revision: 9}, Now: startTime + 1000}
}

func TestEachSignOfLostCommitsAndEachHarmlessChange(t *testing.T) {
	type scene struct {
		s       *Server
		r       *reading
		watched func() // makes the process one that has seen the record as it is now
	}
	galera := func(c scene) { c.s.Cluster, c.r.Cluster = "uuid/east", "uuid/east" }
	for name, c := range map[string]struct {
		change func(scene)
		reason string // empty if nothing was lost
	}{
		"nothing":                         {func(scene) {}, ""},
		"a promotion":                     {func(c scene) { c.s.Server = "b" }, "another server"},
		"a dump on the same server":       {func(c scene) { c.watched(); c.r.LoadBegan = true }, "a dump"},
		"a dump that keeps floats":        {func(c scene) { c.s.Marker = "n" }, "created again"},
		"OPTIMIZE of every table":         {func(c scene) { c.watched(); c.s.Marker = "n" }, ""},
		"a PostgreSQL template":           {func(c scene) { c.watched(); c.s.Marker, c.s.mysql = "n", false }, "restored or copied"},
		"a base backup":                   {func(c scene) { c.r.Crashed = true }, "base backup"},
		"a SQLite file put back":          {func(c scene) { c.r.replaced = true }, "SQLite file"},
		"a restart with no process":       {func(c scene) { c.s.Boot, c.r.Processes = "2", 0 }, ""},
		"a restart that a process saw":    {func(c scene) { c.watched(); c.s.Boot = "2" }, ""},
		"a snapshot":                      {func(c scene) { c.s.Boot = "2" }, "as a snapshot does"},
		"a restart after an hour":         {func(c scene) { c.watched(); c.s.Boot, c.r.Now = "2", startTime+hour }, "as a snapshot does"},
		"a process that was cut off":      {func(c scene) { c.watched(); c.s.Boot, c.r.Heartbeat, c.r.Revision = "2", startTime+minute, 40 }, "as a snapshot does"},
		"SET GLOBAL sync_binlog":          {func(c scene) { c.s.SyncsBinlog = false }, ""},
		"a power cut":                     {func(c scene) { c.watched(); c.s.Boot, c.r.Lossy = "2", true }, "does not flush"},
		"Neon waking, with fsync off":     {func(c scene) { c.s.Boot, c.s.FlushesCommits, c.r.Processes = "2", false, 0 }, "does not flush"},
		"Aurora under one server_uuid":    {func(c scene) { c.watched(); c.s.Boot, c.s.Aurora = "2", true }, "Aurora"},
		"another Galera node":             {func(c scene) { galera(c); c.s.Server, c.s.Marker, c.s.Boot = "b", "n", "2" }, ""},
		"a cluster seeded from a copy":    {func(c scene) { galera(c); c.s.Cluster = "uuid/west" }, "another server"},
		"a dump within a Galera cluster":  {func(c scene) { galera(c); c.r.LoadBegan = true }, "a dump"},
		"a server that joins a cluster":   {func(c scene) { c.s.Cluster = "uuid/east" }, ""},
		"an earlier heartbeat":            {func(c scene) { c.watched(); c.r.Revision-- }, "heartbeat go back"},
		"a failover that is lost":         {func(c scene) { c.r.LastFailover = 5; c.watched(); c.r.LastFailover, c.r.Revision = 0, 99 }, "heartbeat go back"},
		"a loss that was recorded":        {func(c scene) { c.watched(); c.r.LastFailover, c.r.Revision = startTime+1, 3 }, ""},
		"a loss under further heartbeats": {func(c scene) { c.watched(); c.r.Heartbeat -= minute; c.r.Record = c.r.withHeartbeat(c.r.Now) }, "heartbeat go back"},
	} {
		s, r := healthy()
		var seen Record
		c.change(scene{&s, &r, func() { seen = r.Record }})
		if found, lost := findLoss(r, s, seen); lost != (c.reason != "") || (lost && !strings.Contains(found.reason, c.reason)) {
			t.Errorf("%s: got %q, %v; want %q", name, found.reason, lost, c.reason)
		}
	}
}

func TestTheFileBesideSQLiteKeepsEveryRevision(t *testing.T) {
	database := filepath.Join(t.TempDir(), "ids.db")
	if err := os.WriteFile(database, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, revision := range []int64{1 << 62, 0, 8, 12, 28} {
		err := writeSidecar(database, Record{DatabaseID: "id", Revision: revision})
		if got, readErr := readSidecar(database); err != nil || readErr != nil || got != (sidecar{"id", revision}) {
			t.Errorf("revision %d came back as %+v, %v, %v", revision, got, err, readErr)
		}
	}
}

func TestARestoreThatIsDeclaredLateStillCoversTheSilence(t *testing.T) {
	_, r := healthy()
	restarted := int64(startTime + 5*hour) // a cold copy is put back, and a process starts
	record := r.withHeartbeat(restarted).withHeartbeat(restarted + 2000)
	_, f := record.withFailover(lossSign{late: true}, restarted+minute, Record{})
	if want := (budget.LostInterval{From: startTime, To: restarted + minute, Late: true}); f.LostInterval != want {
		t.Errorf("got %+v, want %+v", f.LostInterval, want)
	}
}
