package allocator

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/budget"
	"github.com/allot/allot/internal/core/counter"
)

// TagInfo is a tag as the database holds it. A setting of zero means the default.
type TagInfo struct {
	Name    string `json:"tag"`
	MaxID   int64  `json:"max_id,string"` // the highest ID reserved
	Step    int64  `json:"step"`
	MaxStep int64  `json:"max_step"`
	Limit   int64  `json:"limit,string"`
	MaxRate int64  `json:"max_rate"`

	// Start is the first ID that the tag was created with. It is 1 for a row that was
	// inserted by SQL, or before schema 6.
	Start int64 `json:"start,string"`

	// LastJump is when the counter last moved up after a failover.
	LastJump time.Time `json:"last_jump,omitzero"`

	Retired bool `json:"retired,omitzero"`
}

// TagInfoOf describes a row. Like [Allocator.Store], it is for Allot's own packages.
func TagInfoOf(r counter.Row) TagInfo {
	return TagInfo{
		Name: r.Tag, MaxID: r.MaxID, Step: r.Step, MaxStep: r.MaxStep, Limit: r.Limit, MaxRate: r.MaxRate,
		Start: budget.Add(r.StartAfter, 1), LastJump: timeOf(r.JumpedAt), Retired: r.RetiredAt != 0,
	}
}

// Tag returns one tag, or fails with [allot.ErrUnknownTag].
func (a *Allocator) Tag(ctx context.Context, name string) (TagInfo, error) {
	row, _, err := a.store.Get(ctx, name)
	if err != nil {
		return TagInfo{}, err
	}
	return TagInfoOf(row), nil
}

// A TagQuery selects a page of tags. The zero value selects the first thousand.
//
// Tags are in the order of their names' bytes, with A to Z taken as a to z. MySQL and
// MariaDB ignore the case of other letters too.
type TagQuery struct {
	// Prefix keeps only the tags whose names start with it, ignoring case.
	Prefix string

	// After starts the page after this name, which need not be that of a tag.
	After string

	// Limit is the most tags to return, up to 1,000. Default: 1,000.
	Limit int
}

// TagPage returns one page of tags, for the cost of one indexed query. next is the
// After of the next page, or empty if this is the last.
func (a *Allocator) TagPage(ctx context.Context, q TagQuery) (tags []TagInfo, next string, err error) {
	rows, next, err := a.store.Reader().Page(ctx, counter.Query(q))
	tags = make([]TagInfo, len(rows))
	for i, row := range rows {
		tags[i] = TagInfoOf(row)
	}
	return tags, next, err
}

// AllTags yields the tags whose names start with prefix, in the order of [TagQuery]. It
// reads a page at a time and holds no connection in between, so the loop's body may
// use the allocator. An error ends the sequence.
func (a *Allocator) AllTags(ctx context.Context, prefix string) iter.Seq2[TagInfo, error] {
	return func(yield func(TagInfo, error) bool) {
		for rows, err := range a.store.Reader().Pages(ctx, prefix) {
			if err != nil {
				yield(TagInfo{}, err)
				return
			}
			for _, row := range rows {
				if !yield(TagInfoOf(row), nil) {
					return
				}
			}
		}
	}
}

// Tags returns every tag, sorted by name. With many tags, [Allocator.AllTags] or
// [Allocator.TagPage] takes far less memory.
func (a *Allocator) Tags(ctx context.Context) ([]TagInfo, error) {
	tags := []TagInfo{}
	for tag, err := range a.AllTags(ctx, "") {
		if err != nil {
			return nil, err
		}
		tags = append(tags, tag)
	}
	slices.SortFunc(tags, func(a, b TagInfo) int { return cmp.Compare(a.Name, b.Name) })
	return tags, nil
}

// TagStats returns the snapshot of one tag's buffer, which is zero if the tag
// is not in use. It does no I/O.
func (a *Allocator) TagStats(tag string) dualbuffer.Stats { return a.pool.TagStats(tag) }
