package counter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/sqlgen"
)

// Create adds a tag whose counter stands at maxID, and reports whether it was
// new. A name that differs from another only by case gives [allot.ErrTagExists].
func (s *Store) Create(ctx context.Context, tag string, maxID int64, settings Settings) (created bool, err error) {
	row := Row{Tag: tag, MaxID: maxID, Settings: settings}
	if err := cmp.Or(CheckTag(tag), row.valid()); err != nil {
		return false, err
	}
	err = s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		v, err := s.View(ctx, tx)
		if err != nil {
			return err
		}
		similar, err := s.similar(ctx, tx, tag, tag)
		if err != nil || slices.Contains(similar, tag) {
			return err // created is still true if a commit in doubt took effect
		}
		if len(similar) > 0 {
			return fmt.Errorf("%w: %q differs from tag %q only by case; use that one or choose another name", allot.ErrTagExists, tag, similar[0])
		}
		args := []any{tag, maxID, row.Step, row.MaxStep, row.Limit, row.MaxRate}
		_, err = tx.Exec(ctx, s.Dialect.InsertTag(), append(args, row.stamp(v, 0).state()...)...)
		created = err == nil
		if s.Dialect.Classify(err) != sqlgen.Duplicate {
			return err
		}
		if !tx.Again {
			return sqltx.ErrConflict // look again at what got there first
		}
		return fmt.Errorf("%w: the table's collation takes %q for a tag that it has; choose another name", allot.ErrTagExists, tag)
	})
	return created && err == nil, err
}

// similar returns the tags that match a or b in all but case.
func (s *Store) similar(ctx context.Context, tx *sqltx.Tx, a, b string) ([]string, error) {
	var tags []string
	// SQLite's lower knows only ASCII, and PostgreSQL's depends on the locale.
	if s.Dialect.IsMySQL() || !strings.ContainsFunc(a, func(r rune) bool { return r > unicode.MaxASCII && unicode.SimpleFold(r) != r }) {
		return tags, tx.Select(ctx, &tags, s.Dialect.SimilarTags(), a, b)
	}
	err := tx.Select(ctx, &tags, sqlgen.TagNames)
	return slices.DeleteFunc(tags, func(t string) bool { return !strings.EqualFold(t, a) && !strings.EqualFold(t, b) }), err
}

// unknown returns the error for a tag that has no row.
func (s *Store) unknown(ctx context.Context, tx *sqltx.Tx, tag string) error {
	trimmed := strings.TrimSpace(tag)
	unaccented := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(trimmed))
	similar, err := s.similar(ctx, tx, trimmed, unaccented)
	switch {
	case err != nil:
		return err
	case slices.Contains(similar, tag):
		return sqltx.ErrConflict // created just now
	case len(similar) > 0:
		return unknownTag(tag, similar[0])
	}
	return fmt.Errorf("%w %q: create it with `allot tag create` or CreateTag", allot.ErrUnknownTag, tag)
}

func unknownTag(tag, similar string) error {
	return fmt.Errorf("%w %q: did you mean %q?", allot.ErrUnknownTag, tag, similar)
}

// Get returns a tag's row as it is stored, and where and when it was read.
func (s *Store) Get(ctx context.Context, tag string) (row Row, v View, err error) {
	if err := storable(tag); err != nil {
		return row, v, fmt.Errorf("%w: %w", allot.ErrUnknownTag, err)
	}
	err = s.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		row, v, err = s.read(ctx, tx, tag, false)
		return err
	})
	return row, v, err
}

// List returns every row, sorted by tag, and where and when they were read.
func (s *Store) List(ctx context.Context) (rows []Row, v View, err error) {
	err = s.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		if v, err = s.View(ctx, tx); err != nil {
			return err
		}
		return tx.Select(ctx, &rows, s.Dialect.SelectTags())
	})
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Tag, b.Tag) })
	return rows, v, err
}

// Set changes a tag's settings to what update makes of them.
func (s *Store) Set(ctx context.Context, tag string, update func(*Settings)) error {
	var rate int64
	_, err := s.change(ctx, tag, edit{
		prepare: func(r Row, _ View) (Row, error) {
			// A higher limit may be what lets a jump through, but the jump must go by
			// the max rate that the old server kept to.
			kept := max(r.MaxRate, 0)
			update(&r.Settings)
			err := r.valid()
			rate, r.MaxRate = r.MaxRate, kept
			return r, err
		},
		apply: func(r Row, v View) (Row, error) {
			r.MaxRate = rate
			return r.stamp(v, 0), nil
		},
	})
	return err
}

// Advance makes sure that no ID up to past is issued from now on. It never
// lowers the counter.
func (s *Store) Advance(ctx context.Context, tag string, past int64) error {
	_, err := s.change(ctx, tag, edit{apply: func(r Row, v View) (Row, error) { return advanced(r, v, past) }})
	return err
}

// Resume is Advance on an operator's word that no ID above past is in use or in
// any process's memory. It takes the place of a jump.
func (s *Store) Resume(ctx context.Context, tag string, past int64) error {
	s.mu.Lock()
	if own := s.marks[tag]; own.last > past {
		s.mu.Unlock()
		return fmt.Errorf("%w: this process has reserved IDs of tag %q up to %d; resume past that, or from a process that has not used the tag", allot.ErrUnsafe, tag, own.last)
	}
	s.mu.Unlock()
	_, err := s.change(ctx, tag, edit{
		prepare: func(r Row, v View) (Row, error) {
			r, err := advanced(r, v, past)
			return r.landed(v, r.MaxID), err
		},
		apply: unchanged,
	})
	return err
}

func advanced(r Row, v View, past int64) (Row, error) {
	if past < 0 || past > r.Highest() {
		return r, fmt.Errorf("%w: cannot advance tag %q past %d; give an ID from 0 to its limit, %d, or raise the limit first", allot.ErrInvalid, r.Tag, past, r.Highest())
	}
	return r.advance(v, past), nil
}

func unchanged(r Row, _ View) (Row, error) { return r, nil }
