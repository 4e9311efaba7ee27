package sqlgen

import (
	"slices"
	"time"
)

// A Statement is SQL with what it is for.
type Statement struct {
	Purpose string `json:"purpose"`
	SQL     string `json:"sql"`
}

// Statements lists what a running application sends, for a DBA to review. Where
// the text varies with a count or a number, it gives one example.
func (d Dialect) Statements(patience time.Duration) []Statement {
	var list []Statement
	add := func(purpose string, statements ...string) {
		for _, s := range statements {
			if s != "" && !slices.ContainsFunc(list, func(have Statement) bool { return have.SQL == s }) {
				list = append(list, Statement{purpose, s})
			}
		}
	}
	mysql := func(s string) string { return d.pick(s, "", "") }

	add("a new connection", append([]string{d.pick(ServerVersion, ServerVersion, "")}, d.SetUpSession(patience)...)...)
	add("every transaction", d.Begin(false, patience), d.Begin(true, patience), Commit, Rollback, map[Dialect]string{MariaDB: InTransaction}[d])
	add("checking the server and the table", d.CheckColumns(), d.Probe(), d.Inspect(), mysql(GaleraCluster), SelectVersions)
	add("reserving a segment; the row is locked only on a retry", d.SelectTag(false), d.SelectTag(true), d.MoveTag())
	add("reserving many times in a row", d.WithDurable(d.PeekTag()))
	add("rereading a process's tags every few seconds", d.WatchTags(2), d.WatchTags(0))
	add("creating, changing and listing tags", d.SimilarTags(), TagNames, d.InsertTag(), d.SetTag(), d.SelectTags())
	add("tickets", d.WithDurable(d.TicketState()), d.InspectTickets(), mysql(InsertTickets(2, 1)), mysql(SelectTickets), mysql(TouchTicketRange),
		d.ReturnTickets(), d.SweepTickets(), d.SetTicketRange())
	add("tickets", d.RaiseTickets(1000)...)
	add("IDs from Redis", d.Location())
	add("Snowflake leases and serials", d.SelectArrival(), d.InsertArrival(), d.UpdateArrival())
	add("Snowflake leases", d.SelectFleet(false), d.SelectFleet(true), d.InsertFleet(), d.UpdateFleet(), SelectLeases, d.InsertLease(), d.UpdateLease())
	add("serials", d.SelectSeries(false), d.SelectSeries(true), d.InsertSeries(), d.MoveSeries())
	return list
}
