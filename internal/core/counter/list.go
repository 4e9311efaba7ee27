package counter

// This file reads many rows in bounded memory. Each statement stands alone, so a
// long listing holds no transaction open, and lets reservations use the connection
// in between. A tag that exists throughout a listing is in it exactly once.

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// PageSize is the most rows that a page has.
const PageSize = 1000

// A Reader reads rows as they are stored, and changes nothing. It also works on a
// database that a [Store] would refuse, such as a replica.
type Reader struct {
	Runner *sqltx.Runner
	Region history.Region // is set in each row
}

// Reader returns a reader for the store's database.
func (s *Store) Reader() Reader { return Reader{s.Runner, s.History.Last().Region} }

// A Query selects a page of tags. Case is ignored in both names.
type Query struct {
	Prefix string
	After  string
	Limit  int // 0, or more than PageSize, means PageSize
}

// Page returns rows in the order of their names. next is the After of the next
// page, or empty if this is the last.
func (r Reader) Page(ctx context.Context, q Query) (rows []Row, next string, err error) {
	if q.Limit < 0 {
		return nil, "", fmt.Errorf("%w: the limit of a page is %d; give a number from 1 to %d", allot.ErrInvalid, q.Limit, PageSize)
	}
	for _, name := range []string{q.Prefix, q.After} {
		if !isText(name) || len(name) > maxBoundBytes {
			return nil, "", fmt.Errorf("%w: no tag starts with %.20q; give UTF-8 text of at most %d characters", allot.ErrInvalid, name, MaxTagLength)
		}
	}
	return r.page(ctx, q)
}

// maxBoundBytes leaves room for the longer names that a hand-made table can hold.
const maxBoundBytes = 1024

func (r Reader) page(ctx context.Context, q Query) (rows []Row, next string, err error) {
	limit := min(cmp.Or(q.Limit, PageSize), PageSize)
	// One row more shows whether another page follows.
	query, args := r.Runner.Dialect.SelectTagPage(sqltext.TagRange{Prefix: q.Prefix, After: q.After}, limit+1)
	if rows, err = r.rows(ctx, limit+1, query, args); len(rows) > limit {
		return rows[:limit], rows[limit-1].Tag, nil
	}
	return rows, "", err
}

// Pages yields the rows whose names start with prefix, a page at a time. An error ends it.
func (r Reader) Pages(ctx context.Context, prefix string) iter.Seq2[[]Row, error] {
	return func(yield func([]Row, error) bool) {
		rows, next, err := r.Page(ctx, Query{Prefix: prefix})
		for yield(rows, err) && next != "" {
			rows, next, err = r.page(ctx, Query{Prefix: prefix, After: next})
		}
	}
}

// Named returns the rows of those of the tags that exist.
func (r Reader) Named(ctx context.Context, tags ...string) (map[string]Row, error) {
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return storable(tag) != nil })
	var all []Row
	for batch := range slices.Chunk(tags, BatchSize) {
		rows, err := r.rows(ctx, len(batch), r.Runner.Dialect.SelectTagsIn(len(batch), false), sqltx.Args(batch))
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return ByTag(all), nil
}

// Count counts up to n tags after a name. last can be passed as the name to go on after.
func (r Reader) Count(ctx context.Context, after string, n int) (count int, last string, err error) {
	var page struct {
		Tags int    `db:"tags"`
		Last string `db:"last_key"`
	}
	query, args := r.Runner.Dialect.CountTagPage(sqltext.TagRange{After: after}, n)
	err = r.Runner.Do(ctx, sqltx.Read|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Get(ctx, &page, query, args...)
	})
	return page.Tags, page.Last, err
}

// Suspects returns the rows of a range that do not pass a screen, in no order.
func (r Reader) Suspects(ctx context.Context, tags sqltext.TagRange, screen sqltext.Screen) ([]Row, error) {
	query, args := r.Runner.Dialect.SelectSuspectTags(tags, screen)
	return r.rows(ctx, 0, query, args)
}

func (r Reader) rows(ctx context.Context, expected int, query string, args []any) (rows []Row, err error) {
	err = r.Runner.Do(ctx, sqltx.Read|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		rows = make([]Row, 0, expected)
		return tx.Select(ctx, &rows, query, args...)
	})
	if err != nil {
		return nil, err
	}
	for i := range rows {
		rows[i].Region = r.Region
	}
	return rows, nil
}
