package httpapi

import (
	"testing"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/serial"
)

func TestAServerFollowsASeriesThatIsWidenedUnderIt(t *testing.T) {
	s := newServer(t, Config{})
	open := func(format string) *serial.Series {
		return expect.Value(serial.New(t.Context(), s.alloc, serial.Config{Tag: "ticket", Format: format}))
	}
	expect.Value(0, open("T{n:1}").Resume(t.Context(), 8))
	s.do("POST /v1/serials/ticket?format=text").equals("T9\n")
	s.do("POST /v1/serials/ticket").is(409, "{n:2}")
	expect.Value(open("T{n:3}").Next(t.Context()))
	s.do("POST /v1/serials/ticket?format=text").equals("T011\n")
	if list := expect.Value(serial.List(t.Context(), s.alloc)); list[0].Format != "T{n:3}" {
		t.Errorf("the server left %+v", list)
	}
}
