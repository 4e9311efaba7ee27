// Package keycheck checks a tag against the column that its IDs go into. The column
// must be wide enough for every ID that the tag may issue, even after a failover. And
// it must hold no ID that the tag has yet to issue.
//
// The rules are in this file. Packages adopt and doctor apply them to adopted tables,
// and a [Guard] applies them for an ORM, before its first insert into a table.
package keycheck

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/problem"
	"github.com/allot/allot/internal/ops/catalog"
)

// Current returns a tag as its next reservation will find it, after any jump that is due.
func Current(ctx context.Context, s *counter.Store, tag string) (counter.Row, error) {
	row, _, err := s.Get(ctx, tag)
	if err != nil {
		return row, err
	}
	// The history that Get returns may be a few seconds old, so read it again.
	view, err := s.History.Poll(ctx)
	if err != nil {
		return row, err
	}
	return row.AfterJumps(view)
}

// Limit returns a tag's limit, lowered to the capacity of its column. As in a
// tag's settings, 0 means no limit.
func Limit(limit, capacity int64) int64 {
	if (counter.Settings{Limit: limit}).Highest() > capacity {
		return capacity
	}
	return limit
}

// Outgrown returns an error if the tag has reserved IDs that c cannot hold. No
// limit helps then, since a counter never goes back.
func Outgrown(row counter.Row, c catalog.Column) error { return columnWidth(c).outgrown(row) }

// A width is the highest ID that a column or a Go field can hold.
type width struct {
	of       string
	capacity int64
}

func columnWidth(c catalog.Column) width {
	return width{of: fmt.Sprintf("%s (%s)", c, c.Type), capacity: c.Capacity()}
}

func (w width) outgrown(row counter.Row) error {
	if row.MaxID <= w.capacity {
		return nil
	}
	return &problem.Error{
		Kind:   allot.ErrExhausted,
		Cause:  fmt.Sprintf("the counter of tag %q, %d, has outgrown %s", row.Tag, row.MaxID, w.of),
		Remedy: fmt.Sprintf("widen that, or use a new tag that is created with a limit of %d", w.capacity),
	}
}

// Behind reports whether the tag has yet to issue an ID that its column holds. Read
// the ID first and then the row. In the other order, another process could reserve and
// insert that ID between the two reads.
func Behind(row counter.Row, id int64) bool { return row.MaxID < id && id <= row.Highest() }
