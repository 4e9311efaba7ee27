package sqlgen

import "strings"

// WithDurable adds the column durable to a SELECT. It says whether a lone
// statement of this session commits as safely as a transaction of [Dialect.Begin].
func (d Dialect) WithDurable(query string) string {
	return "SELECT " + d.pick("@@autocommit = 1", "current_setting('synchronous_commit') <> 'off'", "0") + " AS durable, " + strings.TrimPrefix(query, "SELECT ")
}
