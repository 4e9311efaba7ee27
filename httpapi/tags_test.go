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

func TestAChangeUnderAnOldETagIsRefused(t *testing.T) {
	s := newServer(t, Config{})
	ifMatch := func(r reply) string { return "If-Match: " + r.Header().Get("ETag") }
	old := ifMatch(s.do("GET /v1/tags/order").is(200))
	s.do("GET /api/segment/get/order").equals("1") // the counter is no part of the ETag
	current := ifMatch(s.do(`PATCH /v1/tags/order {"step":5}`, old).is(200))

	for _, stale := range []string{old, "If-Match: ", "If-Match: nonsense"} {
		s.do(`PATCH /v1/tags/order {"step":6}`, stale).is(412, "changed")
		s.do("POST /v1/tags/order/retire", stale).is(412)
	}
	s.do("POST /v1/tags/order/retire", current).is(200, `"step":5`, `"retired":true`)
	s.do("GET /v1/ids/order").is(409, "retired")
	s.do("POST /v1/tags/order/revive", current).is(412)
	s.do("POST /v1/tags/order/revive", "If-Match: *").is(200)
	s.do("GET /v1/ids/order").is(200)
	s.do("POST /v1/tags/nope/retire", current).is(404)
}

func TestATagThatWasNeverUsedStartsAtOneAfterAFailover(t *testing.T) {
	s := newServer(t, Config{})
	s.db.PretendFailover(t)
	s.do(`POST /v1/tags {"tag":"new","never_used":true}`).is(201, `"max_id":"0"`)
	s.do(`POST /v1/tags {"tag":"lost"}`).is(201, `"last_jump"`)
}
