package service

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

func TestTrafficKeepsTheLatestErrorOfTagsThatAreKnownToExist(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Service
		order := trafficKey{Ordered, "order"}
		s.traffic.record(order, 5, nil)
		s.traffic.record(order, 7, allot.ErrUnavailable)
		s.traffic.record(order, 7, context.Canceled)
		s.traffic.record(trafficKey{Ordered, "typo"}, 1, allot.ErrUnknownTag)
		s.traffic.record(trafficKey{Ordered, "typo in an outage"}, 1, allot.ErrUnavailable)
		s.traffic.record(trafficKey{Serial, "full"}, 1, allot.ErrExhausted)
		s.traffic.record(trafficKey{scheme: Ticket}, 1, allot.ErrUnavailable)
		now := time.Now() // the clock stands still in a bubble
		want := []Traffic{{Ticket, "", 0, allot.ErrUnavailable, now}, {Serial, "full", 0, allot.ErrExhausted, now}, {Ordered, "order", 5, allot.ErrUnavailable, now}}
		if got := s.Traffic(); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		s.traffic.record(order, 1, nil)
		expect.Equal(t, "after a success", s.Traffic()[2], Traffic{Scheme: Ordered, Tag: "order", Issued: 6})
	})
}

func TestTrafficPastTheLimitOnEntriesIsSummedUnderNoTag(t *testing.T) {
	var s Service
	for i := range maxTrafficEntries + 50 {
		s.traffic.record(trafficKey{Ordered, fmt.Sprint("tag", i)}, 2, nil)
	}
	s.traffic.record(trafficKey{Ordered, "tag0"}, 1, nil)
	all := s.Traffic()
	expect.Equal(t, "entries", len(all), maxTrafficEntries+1)
	expect.Equal(t, "the rest", all[0], Traffic{Scheme: Ordered, Issued: 100})
	expect.Equal(t, "a tag that has an entry", all[1], Traffic{Scheme: Ordered, Tag: "tag0", Issued: 3})
}
