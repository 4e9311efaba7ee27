package sqltext

// A GaplessKey names one row of allot_gapless_counters.
type GaplessKey struct{ Name, Scope, Period string }

const (
	gaplessInsert = " INTO allot_gapless_counters (name, scope, period_key, last_number) VALUES "
	gaplessWhere  = " WHERE name = ? AND scope = ? AND period_key = ?"
)

// CountGapless counts the gapless counters that removing the tables would lose.
const CountGapless = "SELECT COUNT(*) FROM allot_gapless_counters WHERE last_number > 0"

// TakeGapless adds to a counter, which it creates if need be, and locks it until
// the transaction ends. The new last number is the insert ID on MySQL and MariaDB,
// and is selected elsewhere. Parameters: name, scope, period_key, how many; and on
// MySQL and MariaDB, how many again.
func (d Dialect) TakeGapless() string {
	const upsert = "INSERT" + gaplessInsert + "(?, ?, ?, ?) ON CONFLICT (name, scope, period_key) " +
		"DO UPDATE SET last_number = allot_gapless_counters.last_number + excluded.last_number RETURNING last_number"
	return d.pick(takeGaplessMySQL("?, ?, ?", "?"), upsert, upsert)
}

// TakeGaplessInline is [Dialect.TakeGapless] for MySQL and MariaDB with its values
// written in, which saves the round trip of preparing it.
func TakeGaplessInline(k GaplessKey, n int64) string { return takeGaplessMySQL(k.literals(), itoa(n)) }

func takeGaplessMySQL(key, n string) string {
	return "INSERT" + gaplessInsert + "(" + key + ", LAST_INSERT_ID(" + n + ")) " +
		"ON DUPLICATE KEY UPDATE last_number = LAST_INSERT_ID(last_number + " + n + ")"
}

func (k GaplessKey) literals() string {
	return MySQL.Literal(k.Name) + ", " + MySQL.Literal(k.Scope) + ", " + MySQL.Literal(k.Period)
}

// FindGapless selects, on MySQL and MariaDB, whether the counter exists and whether
// the session commits each statement.
func FindGapless(k GaplessKey) string {
	return "SELECT COUNT(*), @@autocommit FROM allot_gapless_counters WHERE (name, scope, period_key) = (" + k.literals() + ")"
}

// NextGaplessScopes selects, on MySQL and MariaDB, the first n scopes after k's that
// have a counter in k's period.
func NextGaplessScopes(k GaplessKey, n int) string {
	return "SELECT scope FROM allot_gapless_counters FORCE INDEX (by_period) WHERE name = " + MySQL.Literal(k.Name) + " AND period_key = " + MySQL.Literal(k.Period) +
		" AND scope > " + MySQL.Literal(k.Scope) + " ORDER BY scope LIMIT " + itoa(int64(n))
}

// CreateGapless adds a counter that has issued nothing, on MySQL and MariaDB.
func CreateGapless(k GaplessKey) string {
	return "INSERT IGNORE" + gaplessInsert + "(" + k.literals() + ", 0)"
}

// LockGapless selects a counter's first and last number. Parameters: name, scope, period_key.
func (d Dialect) LockGapless() string {
	return d.bind("SELECT first_number, last_number FROM allot_gapless_counters" + gaplessWhere + d.locking(true))
}

// StartGapless sets a counter. Parameters: first_number, last_number, name, scope, period_key.
func (d Dialect) StartGapless() string {
	return d.bind("UPDATE allot_gapless_counters SET first_number = ?, last_number = ?" + gaplessWhere)
}

// HandBackGapless undoes [Dialect.TakeGapless]. Parameters: how many, name, scope, period_key.
func (d Dialect) HandBackGapless() string {
	return d.bind("UPDATE allot_gapless_counters SET last_number = last_number - ?" + gaplessWhere)
}

// DeleteGapless removes a scope's counters. Parameters: name, scope.
func (d Dialect) DeleteGapless() string {
	return d.bind("DELETE FROM allot_gapless_counters WHERE name = ? AND scope = ?")
}

// ListGapless selects the counters of a series that follow a given one. With oneScope, it
// selects only those in that counter's scope.
// Parameters: name, scope, scope again, period_key, how many.
func (d Dialect) ListGapless(oneScope bool) string {
	from := ">="
	if oneScope {
		from = "="
	}
	return d.bind("SELECT scope, period_key, first_number, last_number FROM allot_gapless_counters " +
		"WHERE name = ? AND scope " + from + " ? AND (scope > ? OR period_key > ?) AND last_number > 0 ORDER BY name, scope, period_key LIMIT ?")
}

// SelectGaplessSeries reads a definition. Parameter: the name in lower case.
func (d Dialect) SelectGaplessSeries() string {
	return d.bind("SELECT name, pattern, digits, zone_name, reset_each, year_starts FROM allot_gapless_series WHERE name_key = ?")
}

// ListGaplessSeries reads the name and the format of every series.
const ListGaplessSeries = "SELECT name, pattern, digits FROM allot_gapless_series ORDER BY name_key"

// InsertGaplessSeries adds a definition. Parameters: name_key, name, pattern, digits,
// zone_name, reset_each, year_starts.
func (d Dialect) InsertGaplessSeries() string {
	return d.bind("INSERT INTO allot_gapless_series (name_key, name, pattern, digits, zone_name, reset_each, year_starts) VALUES (?, ?, ?, ?, ?, ?, ?)")
}

// ResizeGaplessSeries changes the width of the number. Parameters: digits, name_key.
func (d Dialect) ResizeGaplessSeries() string {
	return d.bind("UPDATE allot_gapless_series SET digits = ? WHERE name_key = ?")
}

// gaplessStatements lists what package gapless sends.
func (d Dialect) gaplessStatements() []string {
	list := []string{SelectRegion, d.SelectGaplessSeries(), ListGaplessSeries, d.InsertGaplessSeries(), d.ResizeGaplessSeries(), d.TakeGapless(), d.HandBackGapless(),
		d.LockGapless(), d.StartGapless(), d.DeleteGapless(), d.ListGapless(false), d.ListGapless(true)}
	if d.IsMySQL() {
		example := GaplessKey{"invoice", "acme", "2027"}
		list = append(list, FindGapless(example), NextGaplessScopes(example, 2000), CreateGapless(example), TakeGaplessInline(example, 1))
	}
	return list
}

// GaplessRecipe returns what a program in another language runs to take gapless
// numbers from the same counters as package gapless.
func (d Dialect) GaplessRecipe() []Statement {
	const take = "In your transaction, take numbers. Parameters: the series' name; the scope, or ''; " +
		"the period (2027, 2027-01, 2027-01-02 or all; a fiscal year is the year in which it starts); how many"
	if !d.IsMySQL() {
		return []Statement{{take + ". It returns the last one taken", d.TakeGapless()}}
	}
	return []Statement{
		{"Optional, before your transaction and committed at once: create the counter, so that a first use that rolls back cannot deadlock others. Parameters: name, scope, period",
			"INSERT IGNORE" + gaplessInsert + "(?, ?, ?, 0)"},
		{take + ", twice", d.TakeGapless()},
		{"The last one taken. Most drivers also return it as the statement's insert ID", "SELECT LAST_INSERT_ID()"},
	}
}
