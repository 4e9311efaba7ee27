package metrics_test

import (
	"testing"

	"github.com/allot/allot/internal/testdb"
)

func TestTheExampleAlertsFireWhenTheyShould(t *testing.T) {
	if out, err := testdb.Command(t, "prometheus", "promtool", "test", "rules", "../deploy/alerts_test.yml").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
