package httpapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/opaque"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/uuids"
)

func TestIDsComeAsJSONStringsOrAsText(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := openOn(t, db, 0).with(Config{})
		s.do("POST /v1/ids/order").equals(`{"ids":["1"]}` + "\n")
		s.do("GET /v1/ids/order?count=3").equals(`{"ids":["2","3","4"]}` + "\n")
		s.do("GET /v1/ids/order/?Count=%202%0D%0A&format=TEXT&").equals("5\n6\n")
		s.do("GET /v1/ids/order", "Accept: text/plain").equals("7\n")
		s.do("GET /v1/ids/order", "Accept: application/json, text/plain, */*").equals(`{"ids":["8"]}` + "\n")
		s.do("GET /v1/ids/order?mode=ordered&count=2&format=text").equals("1001\n1002\n")
		if ids := decode[idList](s.do("GET /v1/ids/order?count=10000").is(200)).IDs; len(ids) != 10000 || ids[0] != "9" {
			t.Errorf("got %d IDs from %s", len(ids), ids[0])
		}

		const awkward = "订单 'a'/b?%"
		s.create(allocator.Tag{Name: awkward, Start: 1<<63 - 1})
		s.do("GET /v1/ids/"+url.PathEscape(awkward)).is(200, `"9223372036854775807"`)
		s.do("GET /v1/ids/"+url.PathEscape(awkward)).is(409, "exhausted")
		s.do("GET /v1/ids/Order").is(404, "unknown-tag", `did you mean \"order\"`)
		s.do("GET /v1/ids/%FF%00?count=2").is(404)
	})
}

func TestABadRequestConsumesNoID(t *testing.T) {
	s := newServer(t, Config{})
	for _, query := range []string{
		"count=0", "count=-1", "count=10001", "count=", "count", "count=1.5", "count=1e3", "count=%zz", "count=99999999999999999999",
		"count=1&count=2", "count=1&Count=2", "count=1;mode=ordered", "n=5", "mod=ordered", "mode=strict", "format=xml",
	} {
		s.do("POST /v1/ids/order?"+query).is(400, "invalid")
	}
	s.do("GET /api/segment/get/order").equals("1")
}

func TestAModeThatIsOffIsAnError(t *testing.T) {
	s := newServer(t, Config{})
	for _, path := range []string{"ids/order?mode=redis", "tickets", "snowflakes", "snowflakes/1", "opaque/order", "opaque/order/decode/1"} {
		s.do("GET /v1/"+path).is(501, "mode-off", "start it with --")
	}
	s.do("GET /api/snowflake/get/order").is(500, "--snowflake")
}

func TestLeafsSegmentRouteGivesABareDecimalOrStatus500(t *testing.T) {
	s := newServer(t, Config{})
	s.create(allocator.Tag{Name: "tiny", Limit: 1})
	s.do("GET /api/segment/get/order", "Accept: application/json").equals("1")
	s.do("POST /api/segment/get/order/?_=1700000000;%zz").equals("2")
	s.do("GET /api/segment/get/tiny").equals("1")
	s.do("GET /api/segment/get/tiny").is(500, "exhausted")
	s.do("GET /api/segment/get/nope").is(500, "unknown-tag")
	s.do("GET /api/segment/get/").is(500)

	// deploy/alerts.yml pages someone for code 500, which a caller's typo must not do.
	metrics := s.do("GET /metrics").is(200, `allot_http_requests_total{code="404",route="/api/segment/get/{tag}"} 1`).Body.String()
	if strings.Contains(metrics, `allot_http_requests_total{code="5`) {
		t.Errorf("a failure is counted as the server's:\n%s", metrics)
	}
}

func TestUUIDsAreOfTheVersionAskedFor(t *testing.T) {
	s := newServer(t, Config{})
	for query, version := range map[string]byte{"count=2": 7, "count=2&version=4": 4} {
		ids := decode[idList](s.do("GET /v1/uuids?" + query).is(200)).IDs
		if len(ids) != 2 || ids[0] == ids[1] || expect.Value(uuids.Parse(ids[1]))[6]>>4 != version {
			t.Errorf("%s gave %q", query, ids)
		}
	}
	s.do("GET /v1/uuids?version=1").is(400)
}

func TestSerialsComeFromAnySeriesOfTheDatabaseInSmallBatches(t *testing.T) {
	s := newServer(t, Config{})
	s.do("POST /v1/serials/bill").is(404, "unknown-tag")
	expect.Value(serial.New(t.Context(), s.alloc, serial.Config{Tag: "bill", Format: `"B"-{yyyy}-{n:4}`}))
	s.do("POST /v1/serials/bill?count=9999").is(400, "1 to 100")
	s.do("POST /v1/serials/bill?count=2").is(200, `["\"B\"-2`, `-0001","`, `-0002"]`)
}

func codecs(tags ...string) map[string]*opaque.Codec {
	all := map[string]*opaque.Codec{}
	for _, tag := range tags {
		all[tag] = expect.Value(opaque.New(expect.Value(opaque.ParseKey(strings.Repeat("2b", 16))), tag, opaque.Config{Digits: 6}))
	}
	return all
}

func TestOpaqueIDsAreThoseOfTheTagsCodec(t *testing.T) {
	s := newServer(t, Config{Opaque: codecs("order", "late")})
	codec := codecs("order")["order"]
	one, two := expect.Value(codec.EncodeDecimal(1)), expect.Value(codec.EncodeText(2))
	s.do("GET /v1/opaque/order?alphabet=hex").is(400)
	s.do("POST /v1/opaque/order").equals(fmt.Sprintf(`{"ids":["1"],"public":[%q]}`+"\n", one))
	s.do("POST /v1/opaque/order?alphabet=base32&format=text").equals("2 " + two + "\n")
	s.do("GET /v1/opaque/order/decode/" + one).equals(fmt.Sprintf(`{"id":"1","public":%q}`+"\n", one))
	s.do("GET /v1/opaque/order/decode/" + strings.ToLower(two) + "?alphabet=base32&format=text").equals("2\n")
	s.do("GET /v1/opaque/order/encode/1?format=text").equals(one + "\n")
	s.do("GET /v1/opaque/order/encode/1000000").is(400)
	s.do("GET /v1/opaque/order/decode/abc").is(400)

	s.create(allocator.Tag{Name: "late", Start: 1_000_000})
	s.do("POST /v1/opaque/late").is(409, "opaque width")
}

func TestUnknownTagsLeaveNothingBehind(t *testing.T) {
	s := newServer(t, Config{})
	for i := range 30 {
		for _, request := range []string{"GET /v1/ids/stray%d?count=2", "GET /v1/ids/stray%d?mode=ordered", "POST /v1/segments/stray%d", "GET /stray%d"} {
			s.do(fmt.Sprintf(request, i)).is(404)
		}
	}
	body := s.do("GET /metrics").is(200, `allot_http_requests_total{code="404",route="/v1/ids/{tag}"} 60`).Body.String()
	if strings.Contains(body, "stray") {
		t.Errorf("the metrics name an unknown tag:\n%s", body)
	}
}

// sink is a ResponseWriter that costs nothing.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header       { return s.header }
func (*sink) Write(b []byte) (int, error) { return len(b), nil }
func (s *sink) WriteHeader(status int)    { s.status = status }

func BenchmarkHandler(b *testing.B) {
	for name, cfg := range map[string]Config{"loopback": {}, "token": {Tokens: []Token{{Secret: secretOf("draw"), Scopes: Draw}}}} {
		s := newServer(b, cfg)
		for _, target := range []string{"/api/segment/get/order", "/v1/ids/order", "/v1/ids/order?count=1000"} {
			b.Run(name+target, func(b *testing.B) {
				r := httptest.NewRequest(http.MethodGet, "http://127.0.0.1:8080"+target, nil)
				r.RemoteAddr = "127.0.0.1:50000"
				r.Header.Set("Authorization", "Bearer "+secretOf("draw"))
				w := &sink{header: http.Header{}}
				b.ReportAllocs()
				for b.Loop() {
					if s.ServeHTTP(w, r); w.status != http.StatusOK {
						b.Fatalf("status %d", w.status)
					}
				}
			})
		}
	}
}
