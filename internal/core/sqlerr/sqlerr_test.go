package sqlerr_test

import (
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

func TestAProxyWithNoBackendIsAnOutage(t *testing.T) {
	for number, message := range map[uint16]string{
		2003: "Can't connect to remote MySQL server",
		2013: "Lost connection to MySQL server during query",
		9001: "Max connect timeout reached while reaching hostgroup 0 after 10000ms",
	} {
		if got := sqlerr.Classify(sqltext.MySQL, fmt.Errorf("reserving: %w", &mysql.MySQLError{Number: number, Message: message})); got != sqlerr.Unavailable {
			t.Errorf("error %d is fault %d", number, got)
		}
	}
}
