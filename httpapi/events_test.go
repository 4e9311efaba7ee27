package httpapi

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/allot/allot/internal/expect"
)

func TestEventsKeepTheLatestWarningsAndCountRepeats(t *testing.T) {
	events := new(Events)
	log := events.Tee(slog.New(slog.DiscardHandler))
	for i := range 2 * maxEvents {
		log.Warn("allot: trouble", "tag", strconv.Itoa(i))
		log.With("tag", "order").Error("allot: trouble", "n", i)
		log.Info("routine")
	}
	got := events.list()
	expect.Equal(t, "events", len(got), maxEvents)
	expect.Equal(t, "the newest", got[0], event{Time: got[0].Time, Level: "error", Message: "trouble", Tag: "order", Detail: "n: 99", Count: 100})
	expect.Equal(t, "the tag of the oldest", got[maxEvents-1].Tag, "51")
}
