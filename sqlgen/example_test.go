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
	fmt.Println(d.SetTag())
	// Output: UPDATE id_generator SET step = $1, max_step = $2, id_limit = $3, max_rate = $4 WHERE biz_tag = $5
}
