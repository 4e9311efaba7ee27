package history

// This file decides whether a database may have lost commits. It is pure, and its
// times are the database's, in Unix milliseconds.
//
// allot_history names the server that it was last used on. A promoted replica, a
// loaded dump or a snapshot holds an old version of that row, and differs from
// what it names in at least one of the ways that judge lists.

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

	// A process can vouch for a restart if it saw a heartbeat this close to the last,
	lastSeen = 5000
	// and the server was away for no longer than this.
	longestRestart = 10 * minute
)

// A Failover is one row of allot_failovers. To rises from each to the next, so a
// counter remembers the To of the last one that it has applied.
type Failover struct {
	budget.LostInterval
	Reason string `db:"reason"`
}

// A Identity is a server, and one copy of Allot's tables on it.
type Identity struct {
	Server  string `db:"server_name"`
	Cluster string `db:"cluster_name"` // Galera's UUID and name, if any
	Marker  string `db:"marker"`       // a restore makes it anew
	Boot    string `db:"boot"`         // when the server started
}

// A Record is the row of allot_history.
type Record struct {
	DatabaseID string `db:"database_id"` // random, and the same in every copy
	Identity
	Lossy bool `db:"lossy"` // the server does not flush each commit

	Heartbeat int64 `db:"heartbeat_ms"`
	Processes int64 `db:"processes"` // started and not closed; only the MySQL family counts them

	// The longest time without a heartbeat that ended within the last day. If an old
	// copy was put back unnoticed, what it lost is no longer than this.
	SilenceFrom int64 `db:"silence_from_ms"`
	SilenceTo   int64 `db:"silence_to_ms"`

	Region

	LastFailover int64 `db:"failover_ms"` // the To of the latest, or 0
	SealedAt     int64 `db:"sealed_ms"`   // or 0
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

// A reading is the record, with what is cheap to read beside it.
type reading struct {
	Record
	Now         int64  `db:"now_ms"`
	Fingerprint string `db:"fingerprint"`
	Token       string `db:"token"`

	// In the MySQL family, a dump is loaded one table at a time. allot_history comes
	// before every table with a counter, and id_generator_marker after.
	LoadBegan bool `db:"load_began"`
	LoadEnded bool `db:"load_ended"`

	// PostgreSQL has emptied its unlogged tables. Only an inspection reads this, and
	// in one statement with the record, so that one crash is never recorded twice.
	Crashed bool `db:"crashed"`

	replaced bool // the file beside a SQLite database is missing, or ahead of it
}

// A sign is a reason to think that commits were lost.
type sign struct {
	reason string
	late   bool // IDs may have been issued since the loss

	// innocent is whether ordinary maintenance leaves the same sign. A process that
	// watched the database through it can tell the difference.
	innocent bool
}

// judge returns the first sign of lost commits, if there is one. seen is the
// latest record that this process accepted before it made the reading.
func judge(r reading, s Server, seen Record) (sign, bool) {
	sameCluster := s.Cluster != "" && s.Cluster == r.Cluster // every node has every commit
	restarted := !sameCluster && s.Boot != r.Boot
	var found sign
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
		found.reason = "Aurora started anew"
	case restarted && (r.Lossy || s.lossy()):
		found.reason = "a server that does not flush each commit restarted"
	case r.behind(seen):
		found = sign{reason: "a running process saw the heartbeat go back", late: true}
	case !sameCluster && s.Marker != r.Marker:
		found = sign{reason: "id_generator_marker was made anew, as by a restore", innocent: true}
	case restarted && r.Processes > 0:
		found = sign{reason: "the server restarted under processes that have not come back, as a snapshot does", innocent: true}
	}
	watched := seen.Revision > 0 && r.Heartbeat-seen.Heartbeat <= lastSeen && r.Now-r.Heartbeat <= longestRestart
	return found, found.reason != "" && (!found.innocent || !watched)
}

// behind reports whether r lacks something that an earlier record had, and has no
// failover to account for that.
func (r Record) behind(seen Record) bool {
	if r.LastFailover != seen.LastFailover {
		return r.LastFailover < seen.LastFailover
	}
	// New heartbeats can cover a loss up, but then they leave a silence where there was none.
	covered := r.SilenceFrom < seen.Heartbeat && seen.Heartbeat < r.SilenceTo
	return covered || r.Revision < seen.Revision || (r.Revision == seen.Revision && r.Heartbeat != seen.Heartbeat && seen.Revision > 0)
}

// beat returns the record with a heartbeat at now.
func (r Record) beat(now int64) Record {
	if now-r.Heartbeat > r.SilenceTo-r.SilenceFrom || now-r.SilenceTo > day {
		r.SilenceFrom, r.SilenceTo = min(r.Heartbeat, now), now
	}
	if now > r.Heartbeat || r.Heartbeat > now+hour { // the latter was written under a wrong clock
		r.Heartbeat = now
	}
	r.Revision++
	return r
}

// on returns the record naming s as its server.
func (r Record) on(s Server) Record {
	if s.Cluster != "" && s.Cluster == r.Cluster {
		return r
	}
	r.Identity, r.Lossy = s.Identity, s.lossy()
	return r
}

// failedOver returns the record after a failover, and the failover. Its revision
// is above any that this process has seen.
func (r Record) failedOver(why sign, now int64, seen Record) (Record, Failover) {
	from := r.Heartbeat
	if why.late && r.SilenceTo > 0 && now-r.SilenceTo <= day {
		from = min(from, r.SilenceFrom) // heartbeats since the loss have covered it up
	}
	to := max(now, r.LastFailover+1, seen.LastFailover+1)
	r.LastFailover, r.Heartbeat, r.SealedAt = to, now, 0
	r.SilenceFrom, r.SilenceTo = 0, 0
	if !r.Region.IsSet() {
		r.Region = seen.Region // if that too was lost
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

// FailoverBeforeCreation returns the To of the last failover that a counter created now
// need not apply, or 0. The counter may be one that was lost, if a failover came
// within the last day. The lost one was created in that failover's interval, and
// so had itself applied the failovers of the day before.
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
