package testdb

import (
	"testing"
	"time"

	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
)

// GrantRequired gives a user what every scheme needs, apart from id_generator.
func (db *DB) GrantRequired(t testing.TB, user string) {
	t.Helper()
	d := sqltext.Dialect(db.Kind)
	for _, g := range d.Grants(false) {
		if g.Required {
			db.MustExec(t, d.GrantTo(g, user))
		}
	}
}

// PretendFailover makes the database look as if its tables had come from another
// server, and returns once no process can still trust an earlier look at it.
func (db *DB) PretendFailover(t testing.TB) {
	t.Helper()
	db.MustExec(t, "UPDATE allot_history SET server_name = 'elsewhere', revision = revision + 1")
	time.Sleep(history.FreshFor)
}
