package httpapi

// This file picks one page of the dashboard's tags, without reading them all.
//
// Every sort gives a list in two parts. First come the tags that the sort ranks, such
// as those with a finding or with traffic. They are few enough to sort in memory.
// The rest follow by name, and are read from the database's index a page at a time.

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/service"
)

type pageQuery struct {
	prefix, sort  string
	offset, limit int

	// after is the name at offset-1, if that is in the second part of the list. It
	// saves reading the tags before it.
	after string
}

type tagPage struct {
	Tags        []tagStatus `json:"tags"`
	Matched     int64       `json:"matched"`
	MatchedMore bool        `json:"matched_more"` // more tags match than were counted
	Next        *nextPage   `json:"next,omitempty"`

	// RoughOrder is whether there are so many tags that only the first are in the
	// order asked for.
	RoughOrder bool `json:"rough_order"`
}

// A nextPage holds the query parameters of the next page.
type nextPage struct {
	Offset int    `json:"offset"`
	After  string `json:"after"`
}

// A tagSet is some diagnosed tags, by name.
type tagSet struct {
	tags     map[string]diagnosis.Tag
	complete bool // it holds every tag that was asked for
}

func newTagSet(tags []diagnosis.Tag, complete bool) tagSet {
	set := tagSet{make(map[string]diagnosis.Tag, len(tags)), complete}
	set.add(tags...)
	return set
}

// add adds those of the tags that the set lacks.
func (s tagSet) add(tags ...diagnosis.Tag) {
	for _, tag := range tags {
		if !s.has(tag.Name) {
			s.tags[tag.Name] = tag
		}
	}
}

func (s tagSet) has(name string) bool {
	_, found := s.tags[name]
	return found
}

// readByName reads a page of tags in the order of their names. It sets r.err if it fails.
func (r *statusReader) readByName(ctx context.Context, q allocator.TagQuery) (tags []diagnosis.Tag, next string) {
	if r.err == nil {
		tags, next, r.err = r.monitor.Page(ctx, q)
	}
	return tags, next
}

// readMissing adds to set those of the named tags that it lacks. It sets r.err if it fails.
func (r *statusReader) readMissing(ctx context.Context, set tagSet, names []string) {
	missing := slices.DeleteFunc(slices.Clone(names), set.has)
	if r.err != nil || len(missing) == 0 {
		return
	}
	var tags []diagnosis.Tag
	if tags, r.err = r.monitor.Tags(ctx, missing...); r.err == nil {
		set.add(tags...)
	}
}

// readFirstTags returns the caller's tags. If there are more than one read holds, it
// returns the first by name, and those that the survey lists. In an outage it returns
// the tags that it read last.
func (r *statusReader) readFirstTags(ctx context.Context) tagSet {
	set := newTagSet(nil, true)
	if r.caller.Limited() {
		r.readMissing(ctx, set, r.caller.Tags())
	} else if tags, next := r.readByName(ctx, allocator.TagQuery{Limit: r.tagsPerRead}); r.err == nil {
		set = newTagSet(tags, next == "")
		r.firstTags.Store(new(newTagSet(tags, set.complete))) // a copy, as set will grow
	}
	if r.err == nil && set.complete {
		return set
	}
	known := slices.Concat(r.survey.Attention, r.survey.Fullest)
	if r.err != nil {
		last := r.firstTags.Load()
		known = slices.AppendSeq(known, maps.Values(last.tags))
		set.complete = last.complete || r.caller.Limited()
	}
	set.add(slices.DeleteFunc(known, func(tag diagnosis.Tag) bool { return !r.caller.Reaches(tag.Name) })...)
	return set
}

// addFailures adds the findings of failed ordered and Redis requests, which no buffer sees.
func (r *statusReader) addFailures(ctx context.Context, all tagSet) {
	failed := slices.DeleteFunc(slices.Clone(r.others), func(t service.Traffic) bool {
		_, current := diagnosis.OfFailure(failureOf(t))
		return !current || !streamOf(t).ofTag() || !r.caller.Reaches(t.Tag)
	})
	var names []string
	for _, traffic := range failed {
		names = append(names, traffic.Tag)
	}
	r.readMissing(ctx, all, names)
	for _, traffic := range failed {
		if tag, read := all.tags[traffic.Tag]; read {
			all.tags[tag.Name] = tag.WithFailure(failureOf(traffic))
		}
	}
}

func failureOf(t service.Traffic) diagnosis.Failure {
	return diagnosis.Failure{Scheme: string(t.Scheme), Err: t.Err, At: t.FailedAt}
}

// readMatching returns the tags that may be ranked among those that start with the prefix.
func (r *statusReader) readMatching(ctx context.Context, all tagSet, q pageQuery) tagSet {
	set := newTagSet(nil, all.complete)
	for name, tag := range all.tags {
		if hasPrefix(name, q.prefix) {
			set.add(tag)
		}
	}
	if !set.complete && q.prefix != "" {
		tags, next := r.readByName(ctx, allocator.TagQuery{Prefix: q.prefix, Limit: r.tagsPerRead})
		set.add(tags...)
		set.complete = next == "" && r.err == nil
	}
	return set
}

// A rank places a tag in the first part of the list. Lower ranks come first.
type rank struct {
	name  string
	value float64
}

// rankOf returns the value of a tag's rank, or false if the sort does not rank it.
func (r *statusReader) rankOf(tag diagnosis.Tag, name, sort string) (value float64, ranked bool) {
	usage, inUse := r.inUse[name]
	switch {
	case sort == "attention" && tag.Severity == diagnosis.Error:
		return 1, true
	case sort == "attention" && tag.Severity == diagnosis.Warning:
		return 2, true
	case sort == "attention":
		return 3, inUse && !tag.Retired // not by rate, or rows would move at every refresh
	case sort == "rate":
		return -usage.rate, inUse
	case sort == "runway" && usage.buffer != nil:
		return usage.buffer.Runway.Seconds(), !tag.Retired
	case sort == "limit":
		return -tag.Used, hasLimit(tag) && !tag.Retired
	}
	return 0, false
}

// order returns the names in the first part of the list, and those in the second that
// are known without a further query.
func (r *statusReader) order(set tagSet, q pageQuery) (ranked, rest []string) {
	names := slices.Collect(maps.Keys(set.tags))
	for name := range r.inUse {
		if !set.has(name) && hasPrefix(name, q.prefix) {
			names = append(names, name)
		}
	}
	var ranks []rank
	for _, name := range names {
		if value, isRanked := r.rankOf(set.tags[name], name, q.sort); isRanked {
			ranks = append(ranks, rank{name, value})
		} else {
			rest = append(rest, name)
		}
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		if a.value != b.value {
			return cmp.Compare(a.value, b.value)
		}
		return compareNames(a.name, b.name)
	})
	for _, rank := range ranks {
		ranked = append(ranked, rank.name)
	}
	slices.SortFunc(rest, compareNames)
	return ranked, rest
}

// readRest returns up to count names from the second part of the list, and adds their tags to set.
func (r *statusReader) readRest(ctx context.Context, set tagSet, q pageQuery, ranked []string, count int) (names []string) {
	isRanked := make(map[string]bool, len(ranked))
	for _, name := range ranked {
		isRanked[name] = true
	}
	skip := 0
	if q.after == "" {
		skip = max(q.offset-len(ranked), 0)
	}
	query := allocator.TagQuery{Prefix: q.prefix, After: q.after, Limit: min(skip+count+len(ranked), r.tagsPerRead)}
	for more := true; more && len(names) < count; more = query.After != "" {
		var tags []diagnosis.Tag
		tags, query.After = r.readByName(ctx, query)
		for _, tag := range tags {
			switch {
			case isRanked[tag.Name]:
			case skip > 0:
				skip--
			case len(names) < count:
				names = append(names, tag.Name)
				set.add(tag)
			}
		}
	}
	return names
}

// window returns up to count names from offset on.
func window(names []string, offset, count int) []string {
	names = names[min(offset, len(names)):]
	return slices.Clone(names[:min(count, len(names))])
}

func (r *statusReader) readPage(ctx context.Context, all tagSet, q pageQuery) tagPage {
	set := r.readMatching(ctx, all, q)
	ranked, rest := r.order(set, q)
	page := tagPage{Tags: []tagStatus{}, Matched: int64(len(ranked) + len(rest))}

	// One name more than the page holds shows whether there is a next page.
	var names []string
	if !set.complete {
		if q.after == "" {
			names = window(ranked, q.offset, q.limit+1)
		}
		names = append(names, r.readRest(ctx, set, q, ranked, q.limit+1-len(names))...)
		page.RoughOrder = q.sort == "limit" || (q.sort == "attention" && r.survey.Errors+r.survey.Warnings > int64(len(r.survey.Attention)))
		if page.MatchedMore = q.prefix != "" || r.survey.At.IsZero(); page.MatchedMore {
			page.Matched = int64(r.tagsPerRead)
		} else {
			page.Matched = r.survey.Tags
		}
	}
	fromMemory := set.complete || r.err != nil
	if fromMemory {
		names = window(slices.Concat(ranked, rest), q.offset, q.limit+1)
		page.Matched, page.MatchedMore = int64(len(ranked)+len(rest)), false
	}
	if len(names) > q.limit {
		names = names[:q.limit]
		page.Next = &nextPage{Offset: q.offset + q.limit}
		if last := names[q.limit-1]; !fromMemory && !slices.Contains(ranked, last) {
			page.Next.After = cursorOf(last)
		}
	}

	r.readMissing(ctx, set, names)
	for _, name := range names {
		page.Tags = append(page.Tags, r.describeTag(name, set.tags[name]))
	}
	return page
}
