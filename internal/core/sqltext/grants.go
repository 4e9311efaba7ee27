package sqltext

import (
	"slices"
	"strings"
)

// A Grant is what Allot needs on one of its tables or sequences.
type Grant struct {
	Object     string
	Privileges []string
	Purpose    string
	Required   bool // no scheme works without it

	column   string // any one column of the table, for ProbeGrant
	sequence bool
	only     Dialect // the family that has the object, if not all do
}

const historyPurpose = "noticing a failover or a restore"

// Grants lists what an application needs to use every scheme. An operator also
// records adoptions and imports. SQLite has no grants.
func (d Dialect) Grants(operator bool) []Grant {
	if d == SQLite {
		return nil
	}
	read := []string{"SELECT"}
	add := []string{"SELECT", "INSERT"}
	write := []string{"SELECT", "INSERT", "UPDATE"}
	all := []string{"SELECT", "INSERT", "UPDATE", "DELETE"}
	records, purpose := read, "allot doctor"
	if operator {
		records, purpose = all, "allot doctor, adopt and import"
	}
	grants := []Grant{
		{Object: "id_generator", column: "step", Privileges: write, Purpose: "every tag; INSERT only to create one"},
		{Object: "allot_history", column: "revision", Privileges: write, Purpose: historyPurpose, Required: true},
		{Object: "allot_failovers", column: "late", Privileges: add, Purpose: historyPurpose, Required: true},
		{Object: "id_generator_marker", column: "dump_check", Privileges: write, Purpose: historyPurpose, Required: true, only: MySQL},
		{Object: "allot_restore_marker", Privileges: read, Purpose: historyPurpose, Required: true, only: Postgres},
		{Object: "allot_crash_marker", Privileges: add, Purpose: historyPurpose, Required: true, only: Postgres},
		{Object: VersionTable, column: "version_id", Privileges: read, Purpose: "checking that no migration is pending"},
		{Object: "allot_tickets", column: "trip", Privileges: all, Purpose: "tickets"},
		{Object: "allot_tickets_id_seq", sequence: true, only: Postgres, Privileges: []string{"USAGE", "UPDATE"}, Purpose: "tickets"},
		{Object: "allot_snowflake", column: "revision", Privileges: write, Purpose: "Snowflake leases"},
		{Object: "allot_leases", column: "until_ms", Privileges: write, Purpose: "Snowflake leases"},
		{Object: "allot_serials", column: "revision", Privileges: write, Purpose: "serials"},
		{Object: "allot_gapless_series", column: "digits", Privileges: write, Purpose: "gapless numbers"},
		{Object: "allot_gapless_counters", column: "last_number", Privileges: all, Purpose: "gapless numbers"},
		{Object: "allot_adoptions", column: "fence", Privileges: records, Purpose: purpose},
		{Object: "allot_imports", column: "fence", Privileges: records, Purpose: purpose},
	}
	return slices.DeleteFunc(grants, func(g Grant) bool { return g.only != "" && g.only.IsMySQL() != d.IsMySQL() })
}

// GrantTo gives g to a user. In the MySQL family the user may end in @host.
func (d Dialect) GrantTo(g Grant, user string) string {
	grantee := d.Quote(user)
	if at := strings.LastIndex(user, "@"); d.IsMySQL() && at >= 0 {
		grantee = d.Quote(user[:at]) + "@" + d.Quote(user[at+1:])
	}
	object := g.Object
	if g.sequence {
		object = "SEQUENCE " + object
	}
	return "GRANT " + strings.Join(g.Privileges, ", ") + " ON " + object + " TO " + grantee
}

// ProbeGrant tests one of g's privileges and changes nothing. PostgreSQL selects
// the answer; the MySQL family refuses the statement or does not.
func (d Dialect) ProbeGrant(g Grant, privilege string) string {
	switch {
	case g.sequence:
		return "SELECT has_sequence_privilege('" + g.Object + "', '" + privilege + "')"
	case d == Postgres:
		return "SELECT has_table_privilege('" + g.Object + "', '" + privilege + "')"
	}
	return "EXPLAIN " + map[string]string{
		"SELECT": "SELECT * FROM " + g.Object,
		"INSERT": "INSERT IGNORE INTO " + g.Object + " (" + g.column + ") SELECT 0 FROM DUAL",
		"UPDATE": "UPDATE " + g.Object + " SET " + g.column + " = 0",
		"DELETE": "DELETE FROM " + g.Object,
	}[privilege] + " WHERE 1 = 0"
}
