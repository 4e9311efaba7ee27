package sqltext

import (
	"slices"
)

// A Statement is SQL with what it is for.
type Statement struct {
	Purpose string
	SQL     string
}

// Statements lists what a running application sends, for a DBA to review. Where
// the text varies with a count or a number, it gives one example.
func (d Dialect) Statements() []Statement {
	var list []Statement
	add := func(purpose string, statements ...string) {
		for _, s := range statements {
			if s != "" && !slices.ContainsFunc(list, func(have Statement) bool { return have.SQL == s }) {
				list = append(list, Statement{purpose, s})
			}
		}
	}
	mysql := func(s string) string { return d.pick(s, "", "") }
	const idle, lock = IdleTimeout, IdleTimeout / 2
	tags := TagTable{Dialect: d, LockTimeout: lock}

	add("a new connection", append([]string{d.pick(ServerVersion, ServerVersion, ""), Ping}, d.SetUpSession(lock, idle)...)...)
	add("every transaction", d.Begin(false, lock, idle), d.Begin(true, lock, idle), Commit, Rollback, map[Dialect]string{MariaDB: InTransaction}[d])
	add("checking the server and the table", d.Inspect(), d.SelectHistoryAndCrash(), SelectVersions)
	add("the heartbeat, every two seconds", d.SelectHistory(), d.UpdateHistory(), mysql(AddProcess), mysql(RemoveProcess))
	add("recording a failover", append([]string{SelectFailovers, d.InsertFailover(), d.InsertHistory()}, d.ResetMarkers()...)...)
	add("reserving IDs that are paid for", tags.Reserve())
	add("any other change of a tag; the row is locked only on a retry", d.SelectTagsIn(1, false), d.SelectTagsIn(1, true), tags.CompareAndSwap([]string{"max_id", "revision"}))
	add("changing many tags at once", tags.Update(2, []string{"revision"}, nil), tags.Update(2, []string{"revision"}, []string{"max_id"}))
	add("telling running processes of an advance", NextNotice, d.PostNotice(1), d.SelectNotices())
	add("creating tags", d.SimilarTags(1), d.NonASCIITags(), d.InsertTags(1))
	text := func(query string, _ []any) string { return query }
	add("listing tags", text(d.SelectTagPage(TagRange{Prefix: "a", After: "a"}, 1001)))
	add("the metrics and the dashboard", text(d.CountTagPage(TagRange{After: "a"}, 2500)), text(d.SelectSuspectTags(TagRange{After: "a", Through: "b"}, Screen{})))
	add("tickets", d.SelectTicketState(), d.InspectTickets(), d.InsertTicket(lock), mysql(InsertMarkedTickets(2, 1)), mysql(SelectMarkedTickets), mysql(TouchTicketRange),
		d.InsertTicketsReturning(), d.DeleteOldTickets(), d.UpdateTicketIdentity(), d.SetTicketRange())
	add("tickets", d.RaiseTicketCounter(1000)...)
	add("Snowflake leases", d.SelectSnowflakeRow(false), d.SelectSnowflakeRow(true), d.InsertSnowflakeRow(), d.UpdateSnowflakeRow(), SelectLeases, d.InsertLease(), d.UpdateLease())
	add("serials", d.SelectSeries(false), d.SelectSeries(true), d.InsertSeries(), d.UpdateSeries(lock), ListSeries)
	add("gapless numbers", d.gaplessStatements()...)
	return list
}
