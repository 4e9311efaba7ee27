package httpapi

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
)

func TestTheStatusIsSearchedSortedAndPaged(t *testing.T) {
	s := newServer(t, Config{})
	s.create(allocator.Tag{Name: "Busy"}, allocator.Tag{Name: "full", Limit: 1000}, allocator.Tag{Name: "half", Limit: 1000})
	expect.NoError(t, s.alloc.AdvanceTag(t.Context(), "full", 900))
	expect.NoError(t, s.alloc.AdvanceTag(t.Context(), "half", 500))
	check(t, s.alloc.Fill(t.Context(), "Busy", make([]int64, 5000)))
	expect.Value(s.alloc.Next(t.Context(), "order"))
	expect.Eventually(t, "the tags", func() bool { return decode[status](s.do("GET /v1/status")).TagCount == 4 })
	for query, want := range map[string]string{
		"":                           "[full Busy order half]",
		"sort=name":                  "[Busy full half order]",
		"sort=rate":                  "[Busy order full half]",
		"sort=limit&limit=2":         "[full half]",
		"sort=name&offset=3&limit=2": "[order]",
		"offset=9":                   "[]",
		"q=bUS":                      "[Busy]",
	} {
		var got []string
		for _, tag := range decode[status](s.do("GET /v1/status?" + query).is(200)).Tags {
			got = append(got, tag.Tag)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%q gave %v, want %s", query, got, want)
		}
	}
	s.do("GET /v1/status?limit=201").is(400)
}

func TestAJumpIsListedOnceWhicheverProcessMadeIt(t *testing.T) {
	s := newServer(t, Config{})
	s.db.PretendFailover(t)
	expect.Value(s.alloc.Next(t.Context(), "order"))
	other := *s
	other.events = new(Events)
	for _, s := range []*server{s, other.with(Config{})} {
		var got status
		expect.Eventually(t, "the tags", func() bool { got = decode[status](s.do("GET /v1/status")); return got.Outage == "" })
		jumps := slices.DeleteFunc(got.Events, func(e event) bool { return e.Tag == "" }) // the failover itself is logged too
		if len(jumps) != 1 || jumps[0].Tag != "order" {
			t.Errorf("got %+v", got.Events)
		}
	}
}

func TestHistoryHoldsTheLatestRatesAndNoMore(t *testing.T) {
	var h history
	issued := int64(1e6) // from before the handler
	for i := range int64(samples + 11) {
		issued += 2 * i
		h.add(time.Unix(2*i, 0), []dualbuffer.Stats{{Tag: "a", Issued: issued}})
	}
	if rates := h.of("a"); len(rates) != samples || rates[0] != 11 || rates[samples-1] != samples+10 || !slices.Equal(rates, h.overall()) {
		t.Errorf("got %v", rates)
	}
}

func TestEventsKeepOnlyTheLatestWarnings(t *testing.T) {
	s := server{events: new(Events)}
	log := s.logger().With("tag", "order")
	for i := range 2 * maxEvents {
		log.Warn("allot: trouble", "n", i)
		log.Info("routine")
	}
	got := s.events.list()
	if e := got[0]; len(got) != maxEvents || e.Message != "trouble" || e.Tag != "order" || e.Detail != "n: 99" {
		t.Errorf("got %d events, the newest %+v", len(got), e)
	}
}
