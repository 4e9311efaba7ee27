package httpapi

import (
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestReadinessNamesTheCauseAndTheRemedyOnceNoIDIsInMemory(t *testing.T) {
	t.Parallel()
	s := newServer(t, Config{})
	s.do("GET /api/segment/get/order").equals("1")
	expect.NoError(t, s.alloc.Seal(t.Context()))
	expect.Eventually(t, "the seal to be found", func() bool {
		finding, _ := s.databaseError()
		return strings.Contains(finding.Message, "sealed")
	})
	s.do("GET /readyz").is(200)
	s.do("GET /v1/ids/order?count=999").is(200)
	s.do("GET /readyz").is(503, "no ID is in memory", "sealed", "allot db unseal")
}

func TestAServerBecomesReadyThoughACheckOfItsDatabaseOutlastsAProbe(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.MariaDB)
	network := testdb.Proxy(t, db.Addr)
	s := openOn(t, db.Via(t, network.Addr), time.Minute).with(Config{})
	network.Latency(450 * time.Millisecond)
	s.do("GET /readyz").is(503, "does not answer") // nothing is known yet
	expect.Eventually(t, "readiness", func() bool { return s.do("GET /readyz").Code == 200 })
	s.lastCheck.Expire() // as it has by the next probe
	s.do("GET /readyz").is(200)
}
