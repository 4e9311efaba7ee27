package sqlgen

import "strings"

// SelectTagsIn reads the rows of some tags. Parameters: n tags.
func (d Dialect) SelectTagsIn(n int, lock bool) string {
	return d.bind(d.SelectTags() + " WHERE biz_tag IN (" + placeholders(n) + ")" + d.locking(lock))
}

// InsertTags adds n rows. Parameters: those of [Dialect.InsertTag], n times.
func (d Dialect) InsertTags(n int) string {
	head, values, _ := strings.Cut(MySQL.InsertTag(), " VALUES ")
	return d.bind(head + " VALUES " + tuples(n, strings.Count(values, "?")))
}

// SetSteps changes the steps of the tags that still have the old ones.
// Parameters: the new step and max_step, the old ones, then n tags.
func (d Dialect) SetSteps(n int) string {
	return d.bind("UPDATE id_generator SET step = ?, max_step = ?, revision = revision + 1 WHERE step = ? AND max_step = ? AND biz_tag IN (" + placeholders(n) + ")")
}
