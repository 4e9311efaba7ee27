package httpapi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/allot/allot/internal/expect"
)

func TestTheDescriptionListsExactlyTheRoutesWithTheirScopesAndParameters(t *testing.T) {
	doc := expect.Value(loadDescription())
	expect.NoError(t, doc.Validate(t.Context()))
	var described, served []string
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			var params []string
			for _, p := range slices.Concat(item.Parameters, op.Parameters) {
				if p.Value.In == "query" {
					params = append(params, p.Value.Name)
				}
			}
			scope, _ := op.Extensions["x-scope"].(string)
			described = append(described, fmt.Sprintln(method, path, scope, params))
		}
	}
	for _, rt := range newServer(t, Config{}).routes() {
		for method := range strings.FieldsSeq(rt.methods) {
			served = append(served, fmt.Sprintln(method, rt.path, rt.scope, strings.Fields(rt.params)))
		}
	}
	slices.Sort(described)
	slices.Sort(served)
	if !slices.Equal(described, served) {
		t.Fatalf("described:\n%v\nserved:\n%v", described, served)
	}
}

func TestAWrongPathOrMethodIsAProblemAndTakesNoID(t *testing.T) {
	s := newServer(t, Config{})
	s.do("GET /v2/ids").is(404, "no-route")
	s.do("GET /v1/segments/order").is(405)
	s.do("HEAD /api/segment/get/order").is(405)
	if allow := s.do("HEAD /v1/ids/order").is(405).Header().Get("Allow"); allow != "GET, POST" {
		t.Errorf("Allow is %q", allow)
	}
	s.do("HEAD /healthz").is(200)
	s.do("GET /openapi.yaml").is(200, "openapi: 3")
	s.do("GET /api/segment/get/order").equals("1")
}

func TestNewRefusesASettingOutOfRange(t *testing.T) {
	s := newServer(t, Config{})
	for want, cfg := range map[string]Config{
		"max count is -1":     {MaxCount: -1},
		"max count is 200000": {MaxCount: 2_000_000},
		"max segment":         {MaxSegment: -1},
		"not a host name":     {Hosts: []string{"http://ids.example.com"}},
		"Guarded":             {Guarded: true, OpenIDs: true},
		"16 to 256":           {Tokens: []Token{{Secret: "short", Scopes: Draw}}},
		"no scope":            {Tokens: []Token{{Secret: secretOf("a")}}},
		"listed twice":        {Tokens: []Token{{Secret: secretOf("a"), Scopes: Draw}, {Secret: secretOf("a"), Scopes: Read}}},
	} {
		if _, err := New(s.alloc, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}
