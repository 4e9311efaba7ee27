package httpapi

// This file turns running totals of issued IDs into rates. The dashboard's headline,
// its rows and its order all read one sample, so they agree.

import (
	"slices"
	"time"
)

const (
	sampleEvery = 2 * time.Second

	// A chart has this many rates, which is five minutes.
	chartLength = 150

	// At most this many tags have a chart, which bounds the charts' memory at 600 kB.
	// A tag gives up its place after five minutes without traffic.
	maxCharts = 1000
)

// A stream is the IDs that one scheme has issued for one tag or series. The tag is
// empty for tickets, Snowflake IDs and UUIDs.
type stream struct{ scheme, tag string }

// A sample is the traffic at one moment. It is not changed once it has been made.
type sample struct {
	at     time.Time
	totals map[stream]int64     // IDs issued since the server started
	rates  map[stream]float64   // IDs a second since the sample before, if there were any
	charts map[string][]float32 // each tag's recent rates, oldest first
	chart  []float32            // the same for the whole server
}

// next returns the sample that follows s.
func (s *sample) next(now time.Time, totals map[stream]int64) *sample {
	next := &sample{at: now, totals: totals, rates: map[stream]float64{}, charts: map[string][]float32{}}
	var overall float64
	byTag := map[string]float64{}
	for source, total := range totals {
		if issued := total - s.totals[source]; issued > 0 {
			rate := float64(issued) / now.Sub(s.at).Seconds()
			next.rates[source] = rate
			overall += rate
			if source.ofTag() {
				byTag[source.tag] += rate
			}
		}
	}
	next.chart = extended(s.chart, overall)
	for tag, chart := range s.charts {
		if chart = extended(chart, byTag[tag]); slices.Max(chart) > 0 {
			next.charts[tag] = chart
		}
	}
	for tag, rate := range byTag {
		if next.charts[tag] == nil && len(next.charts) < maxCharts {
			next.charts[tag] = extended(nil, rate)
		}
	}
	return next
}

// ofTag reports whether the stream's IDs come from a tag's counter.
func (s stream) ofTag() bool { return s.tag != "" && s.scheme != schemeSerial }

// extended returns a copy of a chart with a rate added at its end.
func extended(chart []float32, rate float64) []float32 {
	kept := chart[max(len(chart)-chartLength+1, 0):]
	return slices.Concat(kept, []float32{float32(rate)})
}

// chartOf returns the sum of some tags' charts.
func (s *sample) chartOf(tags []string) []float32 {
	sum := make([]float32, len(s.chart))
	for _, tag := range tags {
		chart := s.charts[tag]
		for i, rate := range chart {
			sum[len(sum)-len(chart)+i] += rate // all charts end at the same moment
		}
	}
	return sum
}
