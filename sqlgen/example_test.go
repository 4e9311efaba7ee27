package sqlgen_test

import (
	"fmt"

	"github.com/allot/allot/sqlgen"
)

func ExampleGrants() {
	grants, err := sqlgen.Grants(sqlgen.Postgres, sqlgen.User{Name: "app"})
	if err != nil {
		panic(err)
	}
	fmt.Println(grants[0].SQL)
	// Output: GRANT SELECT, INSERT, UPDATE ON id_generator TO "app"
}

func ExampleParseDialect() {
	fmt.Println(sqlgen.ParseDialect("PostgreSQL"))
	// Output: postgres <nil>
}
