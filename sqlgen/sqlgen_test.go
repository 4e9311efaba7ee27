package sqlgen_test

// The tests of "allot sql" run what this package returns on real servers.

import (
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/sqlgen"
)

func TestAnUnknownDialectIsRefused(t *testing.T) {
	for _, d := range []sqlgen.Dialect{"", "oracle", ".", "../mysql"} {
		_, schemaErr := sqlgen.Schema(d)
		_, grantsErr := sqlgen.Grants(d, sqlgen.User{Name: "app"})
		_, statementsErr := sqlgen.Statements(d)
		_, gaplessErr := sqlgen.Gapless(d)
		for _, err := range []error{schemaErr, grantsErr, statementsErr, gaplessErr} {
			expect.Error(t, err, allot.ErrInvalid, "use mysql, mariadb, postgres or sqlite")
		}
	}
}

func TestAUsersNameIsQuotedOrRefused(t *testing.T) {
	grants := expect.Value(sqlgen.Grants(sqlgen.MySQL, sqlgen.User{Name: " app@10.%\n"}))
	expect.Equal(t, "the first grant", grants[0].SQL, "GRANT SELECT, INSERT, UPDATE ON id_generator TO `app`@`10.%`")
	for _, name := range []string{"", "'app'@'%'", "a\nb", "a\xff"} {
		_, err := sqlgen.Grants(sqlgen.MySQL, sqlgen.User{Name: name})
		expect.Error(t, err, allot.ErrInvalid, "give a name without quotes")
	}
}
