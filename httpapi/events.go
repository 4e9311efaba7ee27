package httpapi

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxEvents = 50

// Events remembers the latest warnings and errors of a logger, for the dashboard.
// The zero value is ready, and safe for concurrent use.
type Events struct {
	mu     sync.Mutex
	latest []event // newest first
}

type event struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Tag     string    `json:"tag,omitempty"`
	Detail  string    `json:"detail,omitempty"`

	// Count is how often this message has been logged for this tag. The other fields are the latest's.
	Count int `json:"count"`
}

// Tee returns a logger that writes to log and to e. Give it to the allocator,
// the generators and [Config.Logger], and to nothing whose records the
// dashboard's readers must not see.
func (e *Events) Tee(log *slog.Logger) *slog.Logger {
	return slog.New(slog.NewMultiHandler(log.Handler(), recorder{events: e}))
}

// list returns the events, newest first. It is never nil, so its JSON is an array.
func (e *Events) list() []event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return append([]event{}, e.latest...)
}

// add puts an event first. It replaces an earlier one of its kind, so that one tag
// which keeps failing does not push out all other events.
func (e *Events) add(added event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	added.Count = 1
	if i := slices.IndexFunc(e.latest, func(old event) bool { return old.Tag == added.Tag && old.Message == added.Message }); i >= 0 {
		added.Count += e.latest[i].Count
		e.latest = slices.Delete(e.latest, i, i+1)
	}
	e.latest = slices.Insert(e.latest[:min(len(e.latest), maxEvents-1)], 0, added)
}

// A recorder is the [slog.Handler] that fills an [Events].
type recorder struct {
	events *Events
	attrs  []slog.Attr
}

func (recorder) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (r recorder) WithGroup(string) slog.Handler                  { return r }

func (r recorder) WithAttrs(attrs []slog.Attr) slog.Handler {
	return recorder{r.events, slices.Concat(r.attrs, attrs)}
}

// Handle keeps the attribute "tag" apart, because it decides which tokens see the event.
func (r recorder) Handle(_ context.Context, record slog.Record) error {
	e := event{Time: record.Time.UTC(), Level: strings.ToLower(record.Level.String()), Message: strings.TrimPrefix(record.Message, "allot: ")}
	var details []string
	for _, a := range slices.AppendSeq(slices.Clone(r.attrs), record.Attrs) {
		if a.Key == "tag" {
			e.Tag = fmt.Sprintf("%.64s", a.Value)
		} else {
			details = append(details, fmt.Sprintf("%s: %.500s", a.Key, a.Value.Resolve()))
		}
	}
	e.Detail = strings.Join(details, ", ")

	r.events.add(e)
	return nil
}
