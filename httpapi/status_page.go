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

	// One name more than the page holds shows whether there is a next page.
	var names []string
	if !set.complete {
		if q.after == "" {
			names = window(ranked, q.offset, q.limit+1)
		}
		names = append(names, r.readRest(ctx, set, q, ranked, q.limit+1-len(names))...)
	}
	page := tagPage{Tags: []tagStatus{}}
	fromMemory := set.complete || r.err != nil
	switch {
	case fromMemory:
		names = window(slices.Concat(ranked, rest), q.offset, q.limit+1)
		page.Matched = int64(len(ranked) + len(rest))
	case q.prefix == "" && !r.survey.At.IsZero():
		page.Matched = r.survey.Tags
	default:
		page.Matched, page.MatchedMore = int64(r.tagsPerRead), true
	}
	unlisted := r.survey.Errors+r.survey.Warnings > int64(len(r.survey.Attention))
	page.RoughOrder = !fromMemory && (q.sort == "limit" || (q.sort == "attention" && unlisted))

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
