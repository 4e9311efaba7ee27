package httpapi

import (
	"log/slog"
	"testing"
)

func TestEventsKeepOnlyTheLatestWarnings(t *testing.T) {
	events := new(Events)
	log := events.Tee(slog.New(slog.DiscardHandler)).With("tag", "order")
	for i := range 2 * maxEvents {
		log.Warn("allot: trouble", "n", i)
		log.Info("routine")
	}
	got := events.list()
	if e := got[0]; len(got) != maxEvents || e.Message != "trouble" || e.Tag != "order" || e.Detail != "n: 99" {
		t.Errorf("got %d events, the newest %+v", len(got), e)
	}
}
