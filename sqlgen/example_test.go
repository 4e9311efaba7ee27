package sqlgen_test

import (
	"fmt"

	"github.com/allot/allot/sqlgen"
)

func ExampleParseDialect() {
	d, err := sqlgen.ParseDialect("PostgreSQL")
	if err != nil {
		panic(err)
	}
	fmt.Println(d.SetSteps(1))
	// Output: UPDATE id_generator SET step = $1, max_step = $2, revision = revision + 1 WHERE step = $3 AND max_step = $4 AND biz_tag IN ($5)
}
