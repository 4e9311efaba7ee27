package history

// This file decides whether a database may have lost commits. It is pure, and its
// times are the database's, in Unix milliseconds.
//
// The one row of allot_history, the Record, holds the identity of the server that it
// was last used on. A promoted replica, a loaded dump or a snapshot has an old version
// of that row. Comparing the row with the server that now holds it shows at least one
// of the signs that findLoss lists.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/allot/allot/internal/core/budget"
)

const (
	minute = 60_000
	hour   = 60 * minute
	day    = 24 * hour

	// A running process can confirm that a restart lost nothing. It must have seen a
	// heartbeat at most this much older than the one that the server now holds,
	maxUnseenHeartbeat = 5000
	// and the server must have been down for no longer than this.
	longestRestart = 10 * minute
)

// A Failover is one row of allot_failovers. To rises from each to the next, so a
// counter remembers the To of the last one that it has applied.
type Failover struct {
	budget.LostInterval
	Reason string `db:"reason"`
}

// An Identity answers "which server is this, and which copy of Allot's tables?"
type Identity struct {
	Server  string `db:"server_name"`
	Cluster string `db:"cluster_name"` // Galera's UUID and name, if any
	Marker  string `db:"marker"`       // differs after a restore, which creates the marker table or view again
	Boot    string `db:"boot"`         // when the server started
}

// A Record is the row of allot_history.
type Record struct {
	DatabaseID string `db:"database_id"` // random, and the same in every copy
	Identity
	Lossy bool `db:"lossy"` // the server does not flush each commit

	Heartbeat int64 `db:"heartbeat_ms"`
	Processes int64 `db:"processes"` // started and not closed; only the MySQL family counts them

	// The longest time without a heartbeat that ended within the last day. If Monday's
	// copy is put back on Tuesday and nobody notices, its heartbeats skip from Monday to
	// Tuesday. When the restore is declared later, this is the lost interval.
	SilenceFrom int64 `db:"silence_from_ms"`
	SilenceTo   int64 `db:"silence_to_ms"`

	Region

	LastFailover int64 `db:"failover_ms"` // the latest failover's To, or 0
	SealedAt     int64 `db:"sealed_ms"`   // 0 unless the database is sealed
	Notices      int64 `db:"notices"`     // see sqltext.NextNotice
	Revision     int64 `db:"revision"`    // rises with each heartbeat, failover and seal
}

// An Epoch changes whenever the numbers that a database may give out do: at a
// failover, and when it is made a region.
type Epoch struct {
	LastFailover int64
	Region       Region
}

// Epoch returns the record's epoch.
func (r Record) Epoch() Epoch { return Epoch{r.LastFailover, r.Region} }

// String spells an epoch for storing beside a range. With no region it is the time
// of the last failover alone, as migration 6 writes it.
func (e Epoch) String() string {
	if e.Region.Number == 0 {
		return fmt.Sprint(e.LastFailover)
	}
	return fmt.Sprint(e.LastFailover, "@", e.Region.Number)
}

// A reading is the result of one SELECT: the record, the time, and the cheap signs of a loss.
type reading struct {
	Record
	Now         int64  `db:"now_ms"`
	Fingerprint string `db:"fingerprint"` // see Server.Fingerprint
	GuardKey    string `db:"guard_key"`   // PostgreSQL only; see sqltext.Dialect.Guard

	// In the MySQL family, a dump is loaded one table at a time, in order of name.
	// allot_history comes before every table with a counter, and id_generator_marker
	// after them. Each shows whether it came from a dump.
	LoadBegan bool `db:"load_began"`
	LoadEnded bool `db:"load_ended"`

	// PostgreSQL has emptied its unlogged tables. Only an inspection reads this, and
	// in one statement with the record, so that one crash is never recorded twice.
	Crashed bool `db:"crashed"`

	replaced bool // the file beside a SQLite database is missing, or ahead of it
}

// A lossSign is a reason to think that commits were lost.
type lossSign struct {
	reason string
	late   bool // IDs may have been issued since the loss

	// ambiguous is whether ordinary maintenance leaves the same sign. A process that
	// watched the database through it can tell the difference.
	ambiguous bool
}

// findLoss returns the first sign of lost commits, and whether there is one. s is the
// server that gave the reading. seen is the latest record that this process had
// accepted before the reading, or the zero value in a new process.
func findLoss(r reading, s Server, seen Record) (lossSign, bool) {
	sameCluster := s.Cluster != "" && s.Cluster == r.Cluster // every node has every commit
	restarted := !sameCluster && s.Boot != r.Boot
	var found lossSign
	switch {
	case r.LoadBegan:
		found.reason = "a dump was loaded"
	case r.replaced:
		found.reason = "the SQLite file is not the one that was last used"
	case !sameCluster && (s.Server != r.Server || (s.Cluster != "" && r.Cluster != "")):
		found.reason = "another server took over"
	case !sameCluster && s.Marker != r.Marker && (restarted || !s.mysql):
		found.reason = "the database was restored or copied"
	case r.Crashed:
		found.reason = "the server crashed, or was started from a base backup or a snapshot"
	case restarted && s.Aurora:
		found.reason = "Aurora restarted"
	case restarted && (r.Lossy || s.lossy()):
		found.reason = "a server that does not flush each commit restarted"
	case r.isBehind(seen):
		found = lossSign{reason: "a running process saw the heartbeat go back", late: true}
	case !sameCluster && s.Marker != r.Marker:
		found = lossSign{reason: "id_generator_marker was created again, as by a restore", ambiguous: true}
	case restarted && r.Processes > 0:
		found = lossSign{reason: "the server restarted under processes that have not come back, as a snapshot does", ambiguous: true}
	}
	watched := seen.Revision > 0 && r.Heartbeat-seen.Heartbeat <= maxUnseenHeartbeat && r.Now-r.Heartbeat <= longestRestart
	return found, found.reason != "" && (!found.ambiguous || !watched)
}

// isBehind reports whether r lacks something that an earlier record had, and has no
// failover to account for that.
func (r Record) isBehind(seen Record) bool {
	if r.LastFailover != seen.LastFailover {
		return r.LastFailover < seen.LastFailover
	}
	// Other processes may have written heartbeats since the loss, so that the revision has
	// caught up. But then the record shows a silence at a time when seen had a heartbeat.
	covered := r.SilenceFrom < seen.Heartbeat && seen.Heartbeat < r.SilenceTo
	diverged := seen.Revision > 0 && r.Revision == seen.Revision && r.Heartbeat != seen.Heartbeat
	return covered || diverged || r.Revision < seen.Revision
}

// withHeartbeat returns the record with a heartbeat at now.
func (r Record) withHeartbeat(now int64) Record {
	if now-r.Heartbeat > r.SilenceTo-r.SilenceFrom || now-r.SilenceTo > day {
		r.SilenceFrom, r.SilenceTo = min(r.Heartbeat, now), now
	}
	if now > r.Heartbeat || r.Heartbeat > now+hour { // a heartbeat far in the future was written under a wrong clock
		r.Heartbeat = now
	}
	r.Revision++
	return r
}

// withIdentity returns the record with the identity of s. The nodes of one Galera
// cluster count as one server.
func (r Record) withIdentity(s Server) Record {
	if s.Cluster != "" && s.Cluster == r.Cluster {
		return r
	}
	r.Identity, r.Lossy = s.Identity, s.lossy()
	return r
}

// withFailover returns the record after a failover, and the failover. Its revision
// is above any that this process has seen.
func (r Record) withFailover(why lossSign, now int64, seen Record) (Record, Failover) {
	from := r.Heartbeat
	if why.late && r.SilenceTo > 0 && now-r.SilenceTo <= day {
		from = min(from, r.SilenceFrom) // heartbeats since the loss have covered it up
	}
	to := max(now, r.LastFailover+1, seen.LastFailover+1)
	r.LastFailover, r.Heartbeat, r.SealedAt = to, now, 0
	r.SilenceFrom, r.SilenceTo = 0, 0
	if !r.Region.IsSet() {
		r.Region = seen.Region // the command that set the region may have been lost too
	}
	r.Revision = max(r.Revision, seen.Revision) + 1
	return r, Failover{budget.LostInterval{From: min(from, to), To: to, Late: why.late}, why.reason}
}

// FailoversAfter returns the failovers that came after the one whose To is applied.
func (v View) FailoversAfter(applied int64) []Failover {
	i, _ := slices.BinarySearchFunc(v.Failovers, applied+1, func(f Failover, to int64) int { return cmp.Compare(f.To, to) })
	return v.Failovers[i:]
}

// WithFailoverNow returns the view as it would be after a prompt failover now.
func (v View) WithFailoverNow() View {
	v.LastFailover = max(v.Now, v.LastFailover+1)
	v.Failovers = append(slices.Clip(v.Failovers), Failover{LostInterval: budget.LostInterval{From: v.Now, To: v.LastFailover}})
	return v
}

// FailoverBeforeCreation returns the To of the latest failover that a counter created
// now need not apply, or 0.
//
// If there was a failover within the last day, the counter may have existed before and
// been lost, so it must jump for that failover. The lost counter was created within that
// failover's lost interval, and by the same rule had jumped for the failovers of the
// day before that. So the search goes back until it finds a whole day with none.
func (v View) FailoverBeforeCreation() int64 {
	created := v.Now
	for _, f := range slices.Backward(v.Failovers) {
		if f.To < created-day {
			return f.To
		}
		created = min(created, f.From)
	}
	return 0
}
