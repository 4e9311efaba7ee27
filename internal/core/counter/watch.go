package counter

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// WatchInterval is how often a process rereads its rows. It is well under
	// [sqltx.Patience], so it also keeps one connection alive.
	WatchInterval = 2 * time.Second

	// With more tags than this, reading the whole table beats listing them.
	maxListed = 512
)

// A Watcher is told when IDs that it may hold must not be issued any more.
type Watcher struct {
	// Drop is called with a tag and the highest such ID. It may be called again
	// with the same values, and must not block.
	Drop func(tag string, past int64)
}

// Notify adds a watcher, until stop is called.
func (s *Store) Notify(w *Watcher) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[w] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	}
}

func (s *Store) drop(tag string, past int64) {
	if past == 0 {
		return
	}
	s.mu.Lock()
	watchers := slices.Collect(maps.Keys(s.watchers))
	s.mu.Unlock()
	for _, w := range watchers {
		w.Drop(tag, past)
	}
}

// Watch rereads the rows that this store has reserved from until ctx ends, so
// that even an idle process repairs a rewind and follows an advance.
func (s *Store) Watch(ctx context.Context) {
	ticker := time.NewTicker(WatchInterval)
	defer ticker.Stop()
	var reported string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// An outage is logged once, not at every tick.
		switch err := s.Reread(ctx); {
		case err == nil:
			reported = ""
		case ctx.Err() == nil && reported != kindOf(err):
			reported = kindOf(err)
			s.Logger.Warn("allot: cannot check the counters; buffered IDs are still served", "error", err)
		}
	}
}

func kindOf(err error) string {
	if errors.Is(err, allot.ErrUnavailable) {
		return "outage"
	}
	return "refusal"
}

// Reread checks this store's rows once, in one query.
func (s *Store) Reread(ctx context.Context) error {
	// Copied before the rows are read, so that each must be at or above its mark.
	s.mu.Lock()
	marks := maps.Clone(s.marks)
	s.mu.Unlock()

	var (
		rows []Row
		v    View
	)
	tags := watchList(marks)
	err := s.Do(ctx, sqltx.UrgentRead, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		if v, err = s.probe(ctx, tx, math.MaxInt64); err != nil || len(marks) == 0 {
			return err
		}
		return tx.Select(ctx, &rows, s.Dialect.WatchTags(len(tags)), tags...)
	})
	if err != nil {
		return err
	}
	var refusal error
	for _, row := range rows {
		own, ours := marks[row.Tag]
		if !ours {
			continue
		}
		s.drop(row.Tag, row.AdvancedPast)
		if row.diagnose(v, own) == stay {
			continue
		}
		if _, err := s.change(ctx, row.Tag, edit{apply: unchanged}); errors.Is(err, allot.ErrUnavailable) {
			return err
		} else if err != nil {
			refusal = err
		}
	}
	return refusal
}

// watchList returns the parameters of the watch query, or none to read every
// row. It pads them to a power of two, so that few statements get prepared.
func watchList(marks map[string]mark) []any {
	if len(marks) > maxListed {
		return nil
	}
	var tags []any
	for tag := range marks {
		tags = append(tags, tag)
	}
	for len(tags)&(len(tags)-1) != 0 {
		tags = append(tags, tags[0])
	}
	return tags
}
