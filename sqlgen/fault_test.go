package sqlgen_test

import (
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/allot/allot/sqlgen"
)

func TestAProxyWithNoBackendIsAnOutage(t *testing.T) {
	for number, message := range map[uint16]string{
		2003: "Can't connect to remote MySQL server",
		2013: "Lost connection to MySQL server during query",
		9001: "Max connect timeout reached while reaching hostgroup 0 after 10000ms",
	} {
		if got := sqlgen.MySQL.Classify(fmt.Errorf("reserving: %w", &mysql.MySQLError{Number: number, Message: message})); got != sqlgen.Away {
			t.Errorf("error %d is fault %d", number, got)
		}
	}
}
