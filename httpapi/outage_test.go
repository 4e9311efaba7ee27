package httpapi

import (
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestInAnOutageTheServerIsReadyUntilItsBuffersAreEmpty(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	network := testdb.Proxy(t, db.Addr)
	s := openOn(t, db.Via(t, network.Addr), 3*time.Second).with(Config{})
	s.create(allocator.Tag{Name: "capped", Step: 10, Limit: 1_000_000})
	s.do("GET /api/segment/get/capped").equals("1")
	expect.Eventually(t, "the tags", func() bool { return decode[status](s.do("GET /v1/status")).TagCount == 2 })

	network.Cut()
	cut := time.Now()
	s.do("GET /v1/ids/capped?count=2&format=text").equals("2\n3\n")
	s.do("GET /readyz").is(200)
	s.do("GET /metrics").is(200, "allot_database_up 0", `allot_ids_held{tag="capped"} 7`)
	expect.Eventually(t, "the outage to show", func() bool { return decode[status](s.do("GET /v1/status").is(200)).Outage != "" })
	s.do("GET /v1/status").is(200, `"tag_count":2`)

	s.do("GET /v1/ids/capped?count=7").is(200)
	expect.Eventually(t, "readiness to fail", func() bool { return s.do("GET /readyz").Code != 200 })
	if body := s.do("GET /readyz").is(503, "the database does not answer").Body.String(); strings.Contains(body, "127.0.0.1") {
		t.Errorf("anyone can read the database's address: %s", body)
	}
	if s.do("GET /v1/ids/capped").is(503, "unavailable").Header().Get("Retry-After") != "1" {
		t.Error("no Retry-After")
	}
	s.do("GET /healthz").is(200)
	expect.Eventually(t, "the failed load to be logged", func() bool {
		return strings.Contains(s.do("GET /v1/status").is(200).Body.String(), "cannot load the next segment")
	})
	var logged int
	for _, e := range s.events.list() {
		if e.Message == "a request failed" {
			logged++
		}
	}
	if most := 1 + int(time.Since(cut)/(10*time.Second)); logged < 1 || logged > most {
		t.Errorf("failures of one kind were logged %d times", logged)
	}

	network.Heal()
	expect.Eventually(t, "readiness", func() bool { return s.do("GET /readyz").Code == 200 })
	expect.Eventually(t, "an ID", func() bool { return s.do("GET /api/segment/get/capped").Body.String() == "11" })
}
