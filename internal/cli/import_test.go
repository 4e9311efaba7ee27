package cli

import (
	"strings"
	"testing"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestImportNeedsOnlyToReadItsSourceAndKeepsNoPassword(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source *testdb.DB) {
		source.MustExec(t, "CREATE TABLE cosid (name VARCHAR(100), last_max_id BIGINT)")
		source.MustExec(t, "INSERT INTO cosid VALUES ('shop.order', 100)")
		user, password := source.NewUser(t)
		source.MustExec(t, "GRANT SELECT ON cosid TO "+user)
		own := testdb.New(t, testdb.SQLite)
		expect.NoError(t, migrations.Up(t.Context(), own.DB))

		var out strings.Builder
		a := newApp()
		a.dsnFlag = own.URL
		c := a.importCommand()
		c.SetArgs([]string{"cosid", "--from", source.As(t, user, password).URL})
		c.SetOut(&out)
		expect.NoError(t, c.ExecuteContext(t.Context()))
		kept := own.Text(t, "SELECT sources FROM allot_imports")
		if !strings.Contains(kept, source.Name) || strings.Contains(kept+out.String(), password) {
			t.Errorf("the source is recorded as %q, and reported as %q", kept, out.String())
		}
	}, testdb.MariaDB, testdb.Postgres)
}
