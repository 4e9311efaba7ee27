package httpapi

import (
	"bytes"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/service"
)

func secretOf(name string) string { return name + "-0123456789abcdef" }
func bearer(name string) string   { return "Authorization: Bearer " + secretOf(name) }

// eachGuarded calls f with a request for each method of each route that is not public.
func (s *server) eachGuarded(tag string, f func(request string, rt route)) {
	for _, rt := range s.routes() {
		path := regexp.MustCompile(`{\w+}`).ReplaceAllString(strings.ReplaceAll(rt.path, "{tag}", tag), "1")
		for method := range strings.FieldsSeq(rt.methods) {
			if rt.scope != public {
				f(method+" "+path, rt)
			}
		}
	}
}

func (r reply) admitted() {
	r.t.Helper()
	if r.Code == 401 || r.Code == 403 {
		r.t.Errorf("%s was refused: %s", r.request, r.Body)
	}
}

func TestEachRouteNeedsATokenWithItsScope(t *testing.T) {
	var cfg Config
	for name := range strings.SplitSeq(service.Everything.String(), ",") {
		cfg.Tokens = append(cfg.Tokens, Token{Secret: secretOf(name), Scopes: service.ScopeNamed(name)})
	}
	s := newServer(t, cfg)
	s.eachGuarded("order", func(request string, rt route) {
		if s.do(request).is(401).Header().Get("WWW-Authenticate") == "" {
			t.Errorf("%s: no challenge", request)
		}
		if body := s.do(request, bearer("wrong")).is(401).Body.String(); strings.Contains(body, secretOf("wrong")) {
			t.Errorf("%s echoes the token: %s", request, body)
		}
		for name := range strings.SplitSeq(service.Everything.String(), ",") {
			r := s.do(request, bearer(name), "Host: ids.example.com", "Peer: 192.0.2.1:9")
			if name == rt.scope.String() || (name == "admin" && rt.scope == Read) {
				r.admitted()
			} else {
				r.is(403)
			}
		}
	})
	s.do("GET /v1/ids/order", "Authorization: bearer  "+secretOf("draw")+" ").is(200)
	s.do("GET /v1/ids/order?token=" + secretOf("draw")).is(401)
	s.do("GET /readyz").is(200)
}

func TestATokenLimitedToTagsReachesAndSeesNoOthers(t *testing.T) {
	s := newServer(t, Config{Tokens: []Token{{Secret: secretOf("shop"), Scopes: service.Everything, Tags: []string{"order", "new"}}}})
	s.create(allocator.Tag{Name: "payroll"})
	expect.Value(s.alloc.Next(t.Context(), "payroll"))
	s.logger().Warn("trouble", "tag", "payroll")
	s.eachGuarded("payroll", func(request string, rt route) {
		if r := s.do(request, bearer("shop")); strings.Contains(rt.path, "{tag}") || rt.path == "/metrics" {
			r.is(403)
		} else if strings.Contains(r.Body.String(), "payroll") {
			t.Errorf("%s shows another tag: %s", request, r.Body)
		}
	})
	s.do(`POST /v1/tags {"tag":"other"}`, bearer("shop")).is(403)
	s.do(`POST /v1/tags {"tag":"new"}`, bearer("shop")).is(201)
	s.do("GET /v1/ids/order", bearer("shop")).is(200)
	s.do("GET /v1/status", bearer("shop")).is(200, `"issued":1,`, `"tag_count":2`)
}

func TestTokensAreReplacedWhileServingButNeverByNone(t *testing.T) {
	s := newServer(t, Config{Tokens: []Token{{Secret: secretOf("old"), Scopes: Draw}}})
	expect.NoError(t, s.SetTokens([]Token{{Secret: secretOf("new"), Scopes: Draw}}))
	for _, bad := range [][]Token{nil, {{Secret: "short", Scopes: Draw}}} {
		if s.SetTokens(bad) == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
	s.do("GET /v1/ids/order").is(401)
	s.do("GET /v1/ids/order", bearer("old")).is(401)
	s.do("GET /v1/ids/order", bearer("new")).is(200)
}

func TestOpenIDsOpensOnlyTheRoutesThatIssueIDs(t *testing.T) {
	s := newServer(t, Config{OpenIDs: true})
	s.eachGuarded("order", func(request string, rt route) {
		if rt.scope == Draw {
			s.do(request, "Peer: 192.0.2.1:9", "Host: leaf:8080").admitted()
		} else {
			s.do(request).is(401)
		}
	})
}

func TestWithoutTokensOnlyThisMachineIsServed(t *testing.T) {
	s := newServer(t, Config{})
	s.eachGuarded("order", func(request string, _ route) {
		s.do(request, "Peer: 192.0.2.1:9").is(403, "--tokens")
		s.do(request, "X-Forwarded-For: 192.0.2.1").is(403)
		s.do(request, "Peer: [::1]:9", "Host: [::1]:8080").admitted()
	})
	s.with(Config{Guarded: true}).do("GET /v1/tags", "Peer: 192.0.2.1:9", "Host: app.example.com").is(200)
}

func TestAHostNameThatAnotherSiteCouldOwnIsRefused(t *testing.T) {
	closed := newServer(t, Config{Hosts: []string{" IDs.example.com:8080"}})
	open := closed.with(Config{OpenIDs: true})
	for host, want := range map[string][2]int{
		"LOCALHOST.:8080": {200, 200}, "ids.localhost": {200, 200}, "192.0.2.1": {200, 200}, "ids.example.com:443": {200, 403},
		"leaf": {403, 200}, "leaf.prod.svc.cluster.local:8080": {403, 200},
		"localhost.example.com": {403, 403}, "127.0.0.1.example.com:8080": {403, 403},
	} {
		closed.do("GET /v1/ids/order", "Host: "+host).is(want[0])
		open.do("GET /v1/ids/order", "Host: "+host).is(want[1])
	}
}

func TestAnotherSitesPageIsRefusedOnEveryRoute(t *testing.T) {
	base := newServer(t, Config{})
	for _, s := range []*server{base, base.with(Config{Guarded: true})} {
		s.eachGuarded("order", func(request string, _ route) {
			for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://example.com", "Origin: null"} {
				s.do(request, header).is(403, "another site")
			}
		})
	}
	const chrome = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0.0.0 Safari/537.36"
	base.do("GET /api/segment/get/order", chrome, "Accept-Language: en").is(403)
	base.do("GET /api/segment/get/order", chrome, "Accept-Language: en", "Sec-Fetch-Site: none").equals("1")
	base.do("GET /api/segment/get/order", chrome+" Hutool", "Accept-Language: zh-CN").equals("2")
	base.do("GET /api/segment/get/order", "User-Agent: Mozilla/5.0 (Windows NT) WindowsPowerShell/5.1").equals("3")
	base.do("POST /api/segment/get/order", "Origin: http://localhost:8080").equals("4")
}

func TestTokensAreReadAsPeopleWriteThem(t *testing.T) {
	a, b := secretOf("a"), secretOf("b")
	got := expect.Value(ParseTokens("\uFEFF# shop\r\n  " + a + "\tDraw, lease,read  order , \"x, y\",two words\r" + b + " admin"))
	want := []Token{{a, Draw | Lease | Read, []string{"order", "x, y", "two words"}}, {b, Admin, nil}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, text := range []string{a, "draw " + a, a + " " + b, a + " draw,", a + ":draw", a + ` draw "` + b} {
		if _, err := ParseTokens("\n" + text); err == nil || !strings.HasPrefix(err.Error(), "line 2") || strings.Contains(err.Error(), "0123") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestPrintingAConfigShowsNoSecret(t *testing.T) {
	cfg := Config{Tokens: []Token{{Secret: secretOf("a"), Scopes: Draw}}}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v", cfg, cfg, cfg.Tokens)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("start", "tokens", cfg.Tokens)
	if strings.Contains(out.String(), secretOf("a")) {
		t.Error(out.String())
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add(secretOf("a") + ` draw, lease order,"a,b"`)
	f.Fuzz(func(t *testing.T, text string) {
		tokens, _ := ParseTokens(text)
		for _, token := range tokens {
			if _, err := service.New(nil, service.Config{Tokens: serviceTokens([]Token{token})}); err != nil {
				t.Errorf("%q was read, and then refused: %v", text, err)
			}
		}
	})
}
