package sqltext

import "strings"

// Tags are listed by their sort key: the name in lower case, compared byte by byte.
// Every database has an index on it, whatever the collation of biz_tag.
func (d Dialect) sortKey() string {
	return d.pick("tag_key", `lower(biz_tag::text COLLATE "C")`, "lower(biz_tag)")
}

// sortKeyOfParameter is the sort key of a name that is given as a parameter.
func (d Dialect) sortKeyOfParameter() string {
	if d == Postgres {
		return `lower(?::text COLLATE "C")`
	}
	return d.pick("LOWER(CONVERT(? USING utf8mb4) COLLATE utf8mb4_bin)", "", "lower(?)")
}

// A TagRange is a stretch of the tags in the order of their sort keys. An empty
// field sets no bound.
type TagRange struct {
	Prefix  string
	After   string // the range starts after this name
	Through string // and ends with this one
}

// where returns the condition for a range, and its parameters.
func (d Dialect) where(r TagRange) (condition string, args []any) {
	conditions := []string{"1 = 1"}
	compare := func(operator, name string) {
		conditions = append(conditions, d.sortKey()+" "+operator+" "+d.sortKeyOfParameter())
		args = append(args, name)
	}
	if r.After != "" {
		compare(">", r.After)
	}
	switch {
	case r.Prefix == "":
	case d.IsMySQL(): // its comparisons ignore a trailing space, and LIKE does not
		compare("LIKE", strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(r.Prefix)+"%")
		conditions[len(conditions)-1] += " ESCAPE '!'"
	default:
		const lastCharacter = "\U0010FFFF"
		compare("<=", r.Prefix+lastCharacter)
		// SQLite seeks to only one lower bound, so leave this one out if After implies it.
		if len(r.After) < len(r.Prefix) || lowerASCII(r.After[:len(r.Prefix)]) != lowerASCII(r.Prefix) {
			compare(">=", r.Prefix)
		}
	}
	if r.Through != "" {
		compare("<=", r.Through)
	}
	return strings.Join(conditions, " AND "), args
}

// lowerASCII returns a name's sort key on PostgreSQL and SQLite.
func lowerASCII(name string) string {
	key := []byte(name)
	for i, c := range key {
		if 'A' <= c && c <= 'Z' {
			key[i] += 'a' - 'A'
		}
	}
	return string(key)
}

// SelectTagPage reads the first n rows of a range, in order.
func (d Dialect) SelectTagPage(r TagRange, n int) (query string, args []any) {
	condition, args := d.where(r)
	return d.bind(d.SelectTags() + " WHERE " + condition + " ORDER BY " + d.sortKey() + " LIMIT " + itoa(int64(n))), args
}

// CountTagPage counts the rows that [Dialect.SelectTagPage] would read, and selects
// the sort key of the last. It needs only the index.
func (d Dialect) CountTagPage(r TagRange, n int) (query string, args []any) {
	condition, args := d.where(r)
	return d.bind("SELECT COUNT(*) AS tags, COALESCE(MAX(sort_key), '') AS last_key FROM (SELECT " + d.sortKey() + " AS sort_key FROM id_generator WHERE " +
		condition + " ORDER BY " + d.sortKey() + " LIMIT " + itoa(int64(n)) + ") page"), args
}

// A Screen describes the tags that are so plainly healthy that a report need not
// read their rows. Each figure errs towards reading a row.
type Screen struct {
	Now            int64 // the database's time, in Unix milliseconds
	Floor, Ceiling int64 // the region's IDs lie above the first, up to the second

	// A healthy tag stays below Share of its IDs even after it has jumped by Bursts
	// times its burst, and has reserved Growth times its usage_reserved.
	Share, Bursts, Growth float64

	// It has at least this many seconds of its rate in its bucket.
	BudgetSeconds float64

	// It has reserved no more than this share of its IDs.
	ReservedShare float64
}

// SelectSuspectTags reads the rows of a range that do not pass a screen, and those
// that are damaged, are retired or have jumped.
func (d Dialect) SelectSuspectTags(r TagRange, s Screen) (query string, args []any) {
	// All arithmetic is in floating point, where it cannot overflow.
	float, greatest, least := "(? + 0e0)", "GREATEST", "LEAST"
	switch d {
	case Postgres:
		float = "?::float8"
	case SQLite:
		greatest, least = "max", "min"
	}
	var columns []string
	parameter := func(name string, value float64) {
		columns, args = append(columns, float+" AS "+name), append(args, value)
	}
	parameter("now_ms", float64(s.Now))
	parameter("floor_id", float64(s.Floor))
	parameter("ceiling_id", float64(s.Ceiling))
	parameter("near_share", s.Share)
	parameter("bursts", s.Bursts)
	parameter("growth", s.Growth)
	parameter("budget_seconds", s.BudgetSeconds)
	parameter("reserved_share", s.ReservedShare)

	highest := "CASE WHEN id_limit > 0 AND id_limit < p.ceiling_id THEN id_limit ELSE p.ceiling_id END"
	ids := "(" + highest + " - p.floor_id)"
	// The largest burst that counter.Settings.Budget or the stored budget can give.
	jump := "CASE WHEN max_rate > 0 THEN p.bursts * 600 * max_rate ELSE p.bursts * " + least + "(1000000 + " + highest + " / 200, 10000000000) END"
	jump = greatest + "(p.bursts * budget_burst, p.bursts * 600 * budget_rate, " + jump + ")"
	healthy := []string{
		"max_id >= 0 AND step >= 1 AND max_step >= 0 AND id_limit >= 0 AND max_rate >= 0 AND retired_ms = 0 AND jumped_ms = 0",
		greatest + "(max_id, paid_id, jumped_to, advanced_past, p.floor_id) - p.floor_id + " + jump + " + p.growth * usage_reserved < p.near_share * " + ids,
		"(budget_rate = 0 OR budget_left + (p.now_ms - budget_ms) / 1000 * budget_rate >= p.budget_seconds * budget_rate)",
		"max_id - p.floor_id <= p.reserved_share * " + ids,
	}
	if d == SQLite {
		healthy = append(healthy, "typeof(max_id) = 'integer'")
	}
	condition, bounds := d.where(r)
	// CASE makes a row with a NULL count as a suspect.
	return d.bind(d.SelectTags() + " CROSS JOIN (SELECT " + strings.Join(columns, ", ") + ") p\nWHERE " + condition +
		" AND CASE WHEN " + strings.Join(healthy, "\n  AND ") + " THEN 0 ELSE 1 END = 1"), append(args, bounds...)
}
