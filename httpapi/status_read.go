package httpapi

import (
	"context"
	"maps"
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/service"
)

// This file reads the diagnosed tags that one status needs. It never reads more than
// maxTagsRead at a time, and falls back on earlier readings in an outage.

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
