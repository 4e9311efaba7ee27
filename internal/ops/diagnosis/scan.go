package diagnosis

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// scanStride is how many tags one statement of a scan covers. A reservation may have
	// to wait for the statement's connection, so it must take only milliseconds.
	scanStride = 2500

	// maxJumpedTags is how many tags a Jump names.
	maxJumpedTags = 20
)

// Totals count the tags of a whole table.
type Totals struct {
	Tags, Retired, Warnings, Errors int64
	ByCode                          map[Code]int64 // the tags that have each finding
}

// count adds n, which is 1 or -1, to the counts of a tag's severity and findings.
func (s *Totals) count(t Tag, n int64) {
	switch {
	case t.Severity == Error:
		s.Errors = max(s.Errors+n, 0)
	case t.Severity == Warning:
		s.Warnings = max(s.Warnings+n, 0)
	case t.Retired:
		s.Retired = max(s.Retired+n, 0)
	}
	for _, f := range t.Findings {
		s.ByCode[f.Code] = max(s.ByCode[f.Code]+n, 0)
	}
}

func (s Totals) clone() Totals {
	byCode := map[Code]int64{}
	maps.Copy(byCode, s.ByCode)
	s.ByCode = byCode
	return s
}

// A Jump lists the tags whose latest jump was for one failover.
type Jump struct {
	At    time.Time // the end of the failover's lost interval
	Count int64
	Tags  []JumpedTag // at most 20 of them
}

// A JumpedTag is a tag, and where a jump left its counter.
type JumpedTag struct {
	Name string
	To   int64
}

// A Summary is the diagnosis of every tag, in bounded space.
type Summary struct {
	Totals
	Attention []Tag  // the worst of the tags that have a warning or an error, worst first
	Fullest   []Tag  // the tags that have used the largest share of their IDs, fullest first
	Jumps     []Jump // one for each failover, oldest first
}

// Scan diagnoses every tag, and keeps up to keep of them in each list of its summary.
// bufferOf returns this process's buffer of a tag.
//
// The database screens out the tags that are plainly healthy, so a scan reads few rows
// unless many tags have a finding.
func (r Rules) Scan(ctx context.Context, runner *sqltx.Runner, keep int, bufferOf func(tag string) dualbuffer.Stats) (Summary, error) {
	return r.scan(ctx, runner, keep, scanStride, bufferOf)
}

func (r Rules) scan(ctx context.Context, runner *sqltx.Runner, keep, stride int, bufferOf func(tag string) dualbuffer.Stats) (Summary, error) {
	s := Summary{Totals: Totals{ByCode: map[Code]int64{}}, Jumps: make([]Jump, len(r.View.Failovers))}
	jumps := map[int64]*Jump{}
	for i, f := range r.View.Failovers {
		s.Jumps[i].At, jumps[f.To] = time.UnixMilli(f.To).UTC(), &s.Jumps[i]
	}
	attention, fullest := top{size: keep, order: WorstFirst}, top{size: keep, order: fullestFirst}
	reader, screen := counter.Reader{Runner: runner}, r.screen()
	for after, n := "", stride; n == stride; {
		var last string
		var err error
		if n, last, err = reader.Count(ctx, after, stride); err != nil {
			return Summary{}, err
		}
		if n == 0 {
			break
		}
		// Only a tag that has reserved more than the last of the fullest can displace it. The
		// factor keeps rounding from letting in every tag that ties with it.
		screen.ReservedShare = 0
		if len(fullest.tags) == keep {
			screen.ReservedShare = fullest.tags[keep-1].Used * (1 + 1e-9)
		}
		rows, err := reader.Suspects(ctx, sqltext.TagRange{After: after, Through: last}, screen)
		if err != nil {
			return Summary{}, err
		}
		for _, row := range rows {
			t := r.OfTag(row, bufferOf(row.Tag))
			s.count(t, 1)
			attention.offer(t, needsAttention)
			fullest.offer(t, hasUsedIDs)
			if jump := jumps[row.JumpedAt]; jump != nil {
				jump.add(t)
			}
		}
		s.Tags, after = s.Tags+int64(n), last
	}
	s.Attention, s.Fullest = attention.tags, fullest.tags
	return s, nil
}

func (j *Jump) add(t Tag) {
	if j.Count++; len(j.Tags) < maxJumpedTags {
		j.Tags = append(j.Tags, JumpedTag{t.Name, t.JumpedTo})
	}
}

func needsAttention(t Tag) bool { return t.Severity != OK }
func hasUsedIDs(t Tag) bool     { return t.Used > 0 && !t.Retired }

// A top keeps the tags that come first in an order.
type top struct {
	size  int
	order func(a, b Tag) int
	tags  []Tag // sorted
}

// offer adds a tag if it is eligible and comes early enough.
func (l *top) offer(t Tag, eligible func(Tag) bool) {
	if !eligible(t) || (len(l.tags) == l.size && l.order(t, l.tags[l.size-1]) > 0) {
		return
	}
	place, _ := slices.BinarySearchFunc(l.tags, t, l.order)
	l.tags = slices.Insert(l.tags, place, t)
	l.tags = l.tags[:min(len(l.tags), l.size)]
}
