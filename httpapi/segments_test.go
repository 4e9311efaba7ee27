package httpapi

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/internal/wire"
)

func TestSegmentsComeFromMemoryInAnOutageAndNoErrorNamesTheDatabase(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		network := testdb.Proxy(t, db.Addr)
		s := openOn(t, db.Via(t, network.Addr), 3*time.Second).with(Config{})
		s.create(allocator.Tag{Name: "busy", Step: 3_000_000}, allocator.Tag{Name: "idle"})
		s.do("GET /api/segment/get/busy").equals("1")

		network.Cut()
		for last := int64(1); last < 3_000_000; {
			seg := decode[wire.Segment](s.do("POST /v1/segments/busy?want=1000000").is(200))
			if seg.First != last+1 || seg.Last > 3_000_000 {
				t.Fatalf("got %+v after %d", seg, last)
			}
			last = seg.Last
		}
		for _, request := range []string{"POST /v1/segments/busy", "GET /v1/tags"} {
			body := s.do(request).is(503, "log has the cause").Body.String()
			for _, private := range []string{"127.0.0.1", db.Name, "root", "postgres"} {
				if strings.Contains(body, private) {
					t.Errorf("%s shows %q: %s", request, private, body)
				}
			}
		}
		s.do(`POST /v1/floors {"tags":["idle"]}`).equals(`{"floors":[]}` + "\n")
	}, testdb.MySQL, testdb.Postgres)
}

func TestASegmentIsAboveTheCallersLastAndCostsOthersNothing(t *testing.T) {
	s := newServer(t, Config{})
	s.do("GET /api/segment/get/order").equals("1")
	elsewhere := expect.Value(s.alloc.Reserve(t.Context(), "order", 0))
	s.do(fmt.Sprintf(`POST /v1/segments/order {"above":"%d"}`, elsewhere.Last)).is(200, `"first":"2001","last":"3000"`)
	s.do(`POST /v1/segments/order {"above":"9223372036854775807"}`).is(500, "unsafe")
	s.do(`POST /v1/segments/order {"abov":"5"}`).is(400)
	s.do("GET /api/segment/get/order").equals("2")
}

func TestFloorsCoverTheTagsThatExistAndThatTheTokenReaches(t *testing.T) {
	s := newServer(t, Config{Tokens: []Token{{Secret: secretOf("shop"), Scopes: Lease, Tags: []string{"order", "item", "nope"}}}})
	s.create(allocator.Tag{Name: "item"}, allocator.Tag{Name: "payroll"})
	expect.NoError(t, s.alloc.AdvanceTag(t.Context(), "order", 5000))
	expect.NoError(t, s.alloc.AdvanceTag(t.Context(), "payroll", 7))
	s.do(`POST /v1/floors {"tags":["order","item","nope","payroll"]}`, bearer("shop")).
		equals(`{"floors":[{"tag":"order","past":"5000"},{"tag":"item","past":"0"}]}` + "\n")
	s.do(`POST /v1/floors {"tags":[`+strings.Repeat(`"order",`, wire.MaxFloorTags)+`"item"]}`, bearer("shop")).is(400, "at most 1000")
}
