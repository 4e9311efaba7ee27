package httpapi

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/ops/diagnosis"
)

// This file works out the figures at the top of the dashboard.

type serverTraffic struct {
	Issued  int64        `json:"issued"`
	Rate    float64      `json:"rate"`
	Rates   []float32    `json:"rates"`
	Schemes []schemeRate `json:"schemes"` // those that have issued an ID
}

type schemeRate struct {
	Scheme string  `json:"scheme"`
	Rate   float64 `json:"rate"`
}

type runway struct {
	Tag     string  `json:"tag"`
	Seconds float64 `json:"seconds"`
}

type tagCounts struct {
	TagCount  int64   `json:"tag_count"`
	Errors    int64   `json:"errors"`
	Warnings  int64   `json:"warnings"`
	Counting  bool    `json:"counting"`           // the first survey is still running, so the counts are too low
	SurveyAge float64 `json:"survey_age_seconds"` // 0 if the counts are of this moment
}

// readTraffic sums what the server has issued to the caller's tags, and sets r.inUse.
func (r *statusReader) readTraffic() serverTraffic {
	t := serverTraffic{Rates: append([]float32{}, r.sample.chart...), Schemes: []schemeRate{}}
	if r.caller.Limited() {
		t.Rates = r.sample.chartOf(r.caller.Tags())
	}
	r.inUse = map[string]tagUsage{}
	byScheme := map[string]float64{}
	buffers := r.alloc.Stats().Tags
	for source, issued := range totalsOf(buffers, r.others) {
		if !r.caller.Reaches(source.tag) {
			continue
		}
		rate := r.sample.rates[source]
		t.Issued += issued
		t.Rate += rate
		byScheme[source.scheme] += rate
		if source.ofTag() {
			usage := r.inUse[source.tag]
			usage.rate += rate
			usage.schemes = append(usage.schemes, source.scheme)
			r.inUse[source.tag] = usage
		}
	}
	for i, buffer := range buffers {
		if usage, reached := r.inUse[buffer.Tag]; reached && buffer.Reservations > 0 {
			usage.buffer = &buffers[i]
			r.inUse[buffer.Tag] = usage
		}
	}
	for _, scheme := range slices.Sorted(maps.Keys(byScheme)) {
		t.Schemes = append(t.Schemes, schemeRate{scheme, byScheme[scheme]})
	}
	return t
}

// count counts the tags themselves if all are at hand, so that the headline agrees
// with the rows. Otherwise it gives the survey's counts.
func (r *statusReader) count(all tagSet) tagCounts {
	if !all.complete && !r.survey.At.IsZero() {
		return tagCounts{TagCount: r.survey.Tags, Errors: r.survey.Errors, Warnings: r.survey.Warnings, SurveyAge: time.Since(r.survey.At).Seconds()}
	}
	counts := tagCounts{TagCount: int64(len(all.tags)), Counting: !all.complete}
	for _, tag := range all.tags {
		switch tag.Severity {
		case diagnosis.Error:
			counts.Errors++
		case diagnosis.Warning:
			counts.Warnings++
		}
	}
	return counts
}

// shortestRunway returns nil if no tag that can issue IDs has a buffer.
func (r *statusReader) shortestRunway() (shortest *runway) {
	for name, usage := range r.inUse {
		if usage.buffer == nil {
			continue
		}
		// A tag that is retired, stopped or exhausted has no IDs with the database either.
		ended := usage.buffer.Held() == 0 && usage.rate == 0 && !errors.Is(usage.buffer.Err, allot.ErrUnavailable)
		if ended {
			continue
		}
		seconds := usage.buffer.Runway.Seconds()
		if shortest == nil || cmp.Or(cmp.Compare(seconds, shortest.Seconds), cmp.Compare(name, shortest.Tag)) < 0 {
			shortest = &runway{name, seconds}
		}
	}
	return shortest
}
