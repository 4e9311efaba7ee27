package httpapi

import (
	"strings"
	"testing"
)

func TestTagsAreCreatedChangedAdvancedAndListed(t *testing.T) {
	s := newServer(t, Config{})
	s.do("POST /v1/tags \uFEFF"+`{"tag":"user","start":"9007199254740993","step":50,"max_step":500}`+"\r\n").
		is(201, `"max_id":"9007199254740992","step":50,"max_step":500`)
	s.do("GET /api/segment/get/user").equals("9007199254740993")
	s.do(`POST /v1/tags {"tag":"USER"}`).is(409, "tag-exists")
	s.do(`PATCH /v1/tags/user {"max_step":0,"limit":9223372036854775806,"max_rate":"7"}`).
		is(200, `"step":50,"max_step":0,"limit":"9223372036854775806","max_rate":7`)
	s.do(`POST /v1/tags/order/advance {"past":5000}`).is(200, `"max_id":"5000"`)
	s.do("GET /api/segment/get/order").equals("5001")
	s.do("GET /v1/tags").is(200, `"order"`, `"user"`)
	s.do("GET /v1/tags/nope").is(404)
	s.do(`PATCH /v1/tags/nope {"step":5}`).is(404)
}

func TestABadBodyChangesNothing(t *testing.T) {
	s := newServer(t, Config{})
	before := s.do("GET /v1/tags").Body.String()
	for _, body := range []string{``, `{}`, `null`, `[]`, `step=5`, `{"stpe":5}`, `{"step":1.5}`, `{"step":0}`, `{"limit":"9223372036854775808"}`, `{"step":5}{"step":6}`} {
		s.do("PATCH /v1/tags/order " + body).is(400)
	}
	s.do(`POST /v1/tags {"step":5}`).is(400, "empty")
	s.do(`POST /v1/tags/order/advance {}`).is(400, "give past")
	s.do(`POST /v1/tags {"tag":"big"}` + strings.Repeat(" ", maxBody)).is(413)
	s.do("GET /v1/tags").equals(before)
}
