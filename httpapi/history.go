package httpapi

import (
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/dualbuffer"
)

// The charts show five minutes.
const (
	sampleEvery = 2 * time.Second
	samples     = 150
)

// history holds the recent rates of the tags in use, oldest first.
type history struct {
	mu    sync.Mutex // guards the fields below
	at    time.Time
	tags  map[string]*series
	total series
}

type series struct {
	issued int64
	rates  []float32
}

func (s *series) add(issued int64, seconds float64) {
	if len(s.rates) == samples {
		s.rates = slices.Delete(s.rates, 0, 1)
	}
	s.rates, s.issued = append(s.rates, float32(float64(issued-s.issued)/seconds)), issued
}

// add takes a sample. The first only sets where the counts start from.
func (h *history) add(now time.Time, stats []dualbuffer.Stats) {
	h.mu.Lock()
	defer h.mu.Unlock()
	first, seconds := h.tags == nil, now.Sub(h.at).Seconds()
	if h.at = now; first {
		h.tags = map[string]*series{}
	}
	record := func(s *series, issued int64) {
		if first {
			s.issued = issued
		} else {
			s.add(issued, seconds)
		}
	}
	var total int64
	for _, tag := range stats {
		if h.tags[tag.Tag] == nil {
			h.tags[tag.Tag] = new(series)
		}
		record(h.tags[tag.Tag], tag.Issued)
		total += tag.Issued
	}
	record(&h.total, total)
}

func (h *history) of(tag string) []float32 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.tags[tag]; s != nil {
		return slices.Clone(s.rates)
	}
	return nil
}

func (h *history) overall() []float32 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.total.rates)
}
