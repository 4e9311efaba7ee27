package httpapi

import (
	"slices"
	"testing"

	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

func TestEverySchemeWithoutABufferHasItsTrafficCounted(t *testing.T) {
	s := newServer(t, Config{})
	expect.Value(serial.New(t.Context(), s.alloc, serial.Config{Tag: "bill", Format: "B{n:4}"}))
	s = s.with(Config{
		Tickets:   expect.Value(autoinc.New(t.Context(), s.alloc, autoinc.Config{})),
		Snowflake: s.snowflakes(snowflake.Config{Layout: snowflake.Twitter()}),
		Opaque:    codecs("order"),
	})
	for _, path := range []string{
		"/v1/ids/order", "/v1/ids/order?mode=ordered&count=2", "/v1/opaque/order?mode=ordered", "/v1/serials/bill?count=4",
		"/v1/tickets?count=5", "/v1/snowflakes?count=5", "/api/snowflake/get/any", "/v1/uuids?count=7",
	} {
		s.do("POST " + path).is(200)
	}
	s.do("POST /v1/ids/typo?mode=ordered").is(404)
	want := []service.Traffic{
		{Scheme: service.Snowflake, Issued: 6}, {Scheme: service.Ticket, Issued: 5}, {Scheme: service.UUID, Issued: 7},
		{Scheme: service.Serial, Tag: "bill", Issued: 4}, {Scheme: service.Ordered, Tag: "order", Issued: 3},
	}
	if got := s.service.Traffic(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
