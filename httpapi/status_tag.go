package httpapi

// This file describes one row of the dashboard.

import (
	"math"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/ops/diagnosis"
)

// A tagUsage is what this server has done with a tag.
type tagUsage struct {
	rate    float64 // of all schemes together
	schemes []string
	buffer  *dualbuffer.Stats // nil if it has reserved no segment
}

// A tagStatus leaves out each part that the tag lacks, or that cannot be read.
type tagStatus struct {
	Tag      string             `json:"tag"`
	Severity diagnosis.Severity `json:"severity,omitempty"`
	Findings []finding          `json:"findings"`

	Stored *allocator.TagInfo `json:"stored,omitempty"`
	ETag   string             `json:"etag,omitempty"`
	Limit  *limitStatus       `json:"limit,omitempty"`
	Advice *stepAdvice        `json:"advice,omitempty"`

	Traffic *tagTraffic   `json:"traffic,omitempty"`
	Buffer  *bufferStatus `json:"buffer,omitempty"`
}

type finding struct {
	Code     diagnosis.Code     `json:"code"`
	Severity diagnosis.Severity `json:"severity"`
	Message  string             `json:"message"`
	Remedy   string             `json:"remedy"`
	Cause    string             `json:"cause,omitempty"` // the error behind it
}

type limitStatus struct {
	Highest   int64     `json:"highest,string"`
	Left      int64     `json:"left,string"`
	Used      float64   `json:"used"`
	ReachedAt time.Time `json:"reached_at,omitzero"`
}

type stepAdvice struct {
	Step    int64  `json:"step"`
	MaxStep int64  `json:"max_step"`
	Reason  string `json:"reason"`
}

type tagTraffic struct {
	Rate    float64   `json:"rate"`
	Rates   []float32 `json:"rates,omitempty"`
	Schemes []string  `json:"schemes"`
}

type bufferStatus struct {
	Current     int64   `json:"current"`
	CurrentSize int64   `json:"current_size"`
	Preloaded   int64   `json:"preloaded"`
	Runway      float64 `json:"runway_seconds"`
}

// hasLimit reports whether a limit or the database's region bounds the tag.
func hasLimit(tag diagnosis.Tag) bool { return tag.Stored && tag.Highest < math.MaxInt64 }

// describeTag takes the zero tag for one that could not be read.
func (r *statusReader) describeTag(name string, tag diagnosis.Tag) tagStatus {
	s := tagStatus{Tag: name, Severity: tag.Severity, Findings: []finding{}}
	for _, f := range tag.Findings {
		s.Findings = append(s.Findings, r.findingOf(f))
	}
	if tag.Stored {
		s.Stored, s.ETag = &tag.TagInfo, etagOf(tag.TagInfo)
	}
	if hasLimit(tag) {
		s.Limit = &limitStatus{Highest: tag.Highest, Left: tag.Left, Used: tag.Used}
		if forecast := tag.Advice.Forecast; forecast != nil {
			s.Limit.ReachedAt = forecast.LimitAt
		}
	}
	if advice := tag.Advice; advice.Recommended != advice.Step && !tag.Retired {
		s.Advice = &stepAdvice{Step: advice.Recommended, MaxStep: advice.RecommendedMaxStep, Reason: advice.Reason}
	}
	usage, inUse := r.inUse[name]
	if inUse {
		s.Traffic = &tagTraffic{Rate: usage.rate, Rates: r.sample.charts[name], Schemes: slices.Sorted(slices.Values(usage.schemes))}
	}
	if b := usage.buffer; b != nil && !tag.Retired {
		s.Buffer = &bufferStatus{Current: b.Current, CurrentSize: b.CurrentSize, Preloaded: b.Preloaded, Runway: b.Runway.Seconds()}
	}
	return s
}

// findingOf keeps the cause from a token that is limited to tags, because a driver's
// error can name the database's address and user.
func (r *statusReader) findingOf(f diagnosis.Finding) finding {
	described := finding{Code: f.Code, Severity: f.Severity, Message: f.Message, Remedy: f.Remedy}
	if f.Err != nil && !r.caller.Limited() {
		described.Cause = f.Err.Error()
	}
	return described
}

// explain says why the database did not give something, and what to do about it.
func (r *statusReader) explain(err error) string {
	f := r.monitor.Explain(err)
	return f.Message + "; " + f.Remedy
}
