package counter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	// WatchInterval is how often a process reads the history.
	WatchInterval = history.PollInterval

	// sweepSize is how many of its tags' rows a process rereads at each interval, taking
	// them in turn. So an idle process costs the same however many tags it uses.
	sweepSize = 10
)

// A Watcher is told of changes that a process must act on. Either function may be nil, and
// neither may block.
type Watcher struct {
	// Drop is called with a tag and the highest of its IDs that must not be issued
	// any more. It may be called again with the same values.
	Drop func(tag string, past int64)

	// NewEpoch is called after a failover, or once the database has been made a region.
	NewEpoch func()
}

// progress is how far a store has followed the history.
type progress struct {
	epoch   history.Epoch
	notices int64
	swept   int // the place in Store.followed of the next row to reread
}

// AddWatcher adds a watcher, until stop is called.
func (s *Store) AddWatcher(w *Watcher) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[w] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	}
}

func (s *Store) eachWatcher(tell func(*Watcher)) {
	s.mu.Lock()
	watchers := slices.Collect(maps.Keys(s.watchers))
	s.mu.Unlock()
	for _, w := range watchers {
		tell(w)
	}
}

func (s *Store) dropBuffered(tag string, past int64) {
	if past == 0 {
		return
	}
	s.eachWatcher(func(w *Watcher) {
		if w.Drop != nil {
			w.Drop(tag, past)
		}
	})
}

// Follow makes Watch reread a tag's row, although this store may never reserve from it.
func (s *Store) Follow(tag string) {
	s.remember(tag, func(own *tagMemory) { own.seenAt = max(own.seenAt, 1) })
}

// Watch keeps the heartbeat and follows the history until ctx ends, so that even an
// idle process hears of an advance or a failover, and repairs a rewind.
func (s *Store) Watch(ctx context.Context) {
	ticker := time.NewTicker(WatchInterval)
	defer ticker.Stop()
	var loggedOutage, loggedRefusal bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// An outage is logged once, not at every tick.
		err := s.Refresh(ctx)
		outage := errors.Is(err, allot.ErrUnavailable)
		refusal := err != nil && !outage
		if ctx.Err() == nil && ((outage && !loggedOutage) || (refusal && !loggedRefusal)) {
			s.Logger.Warn("allot: cannot check the counters; buffered IDs are still served", "error", err)
		}
		loggedOutage, loggedRefusal = outage, refusal
	}
}

// Refresh is one round of Watch. It reads the history, passes on any notices, writes
// the heartbeat if it is due, and rereads a few rows, or all of them after a failover.
func (s *Store) Refresh(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	v, err := s.History.Poll(ctx)
	if err != nil {
		return err
	}
	if v.Notices != s.progress.notices {
		if err := s.readNotices(ctx, v); err != nil {
			return err
		}
	}
	if v.Sealed() {
		return nil
	}
	newEpoch := v.Epoch() != s.progress.epoch
	if newEpoch {
		s.eachWatcher(func(w *Watcher) {
			if w.NewEpoch != nil {
				w.NewEpoch()
			}
		})
	}
	beatErr := s.History.HeartbeatIfDue(ctx, v)

	s.mu.Lock()
	tags := s.followed
	s.mu.Unlock()
	if newEpoch && slices.ContainsFunc(v.FailoversAfter(s.progress.epoch.LastFailover), func(f history.Failover) bool { return f.Late }) {
		for _, tag := range tags {
			// Drop the IDs now, as rereading the rows may take a while. Keep any segment that
			// was reserved after the failover.
			if own := s.memoryOf(tag); own.row.Failover < v.LastFailover {
				s.dropBuffered(tag, own.lastReserved)
			}
		}
	}
	if !newEpoch && len(tags) > sweepSize {
		start := s.progress.swept % len(tags)
		s.progress.swept = start + sweepSize
		tags = slices.Concat(tags[start:min(start+sweepSize, len(tags))], tags[:max(start+sweepSize-len(tags), 0)])
	}
	var refusal error
	for batch := range slices.Chunk(tags, BatchSize) {
		refused, err := s.sweep(ctx, batch)
		if err != nil {
			return err
		}
		refusal = cmp.Or(refusal, refused)
		if newEpoch { // many tags must not hold up an advance
			if v, err := s.History.Poll(ctx); err == nil && v.Notices != s.progress.notices {
				refusal = cmp.Or(refusal, s.readNotices(ctx, v))
			}
		}
	}
	s.progress.epoch = v.Epoch()
	return cmp.Or(beatErr, refusal)
}

// readNotices passes on the advances and repairs that others have made.
func (s *Store) readNotices(ctx context.Context, v history.View) error {
	after := s.progress.notices
	if v.LastFailover != s.progress.epoch.LastFailover || v.Notices < after {
		after = 0 // a restore may have set the notices' numbers back, so read them all
	}
	var rows []Row
	err := s.Runner.Do(ctx, sqltx.UrgentRead|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Select(ctx, &rows, s.Dialect.SelectNotices(), after)
	})
	if err != nil {
		return err
	}
	for _, row := range rows {
		s.dropBuffered(row.Tag, row.AdvancedPast)
	}
	s.progress.notices = v.Notices
	return nil
}

// sweep rereads some rows, and applies any jump or repair that they need. refusal is
// the first error that concerns only one row, and err is a failure of the database.
func (s *Store) sweep(ctx context.Context, tags []string) (refusal, err error) {
	known := make([]tagMemory, len(tags))
	for i, tag := range tags {
		known[i] = s.memoryOf(tag) // before reading the rows, as in Store.change
	}
	var rows map[string]Row
	err = s.Runner.Do(ctx, sqltx.UrgentRead|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		rows, err = s.readRows(ctx, tx, false, tags...)
		return err
	})
	if err != nil {
		return nil, err
	}
	v := s.History.Last()
	var due []string
	for i, tag := range tags {
		row, exists := rows[tag]
		if _, moved := row.applyJumps(v, known[i]); (exists && moved != noCorrection) || (!exists && known[i].lastReserved > 0) {
			due = append(due, tag)
		}
		s.dropBuffered(tag, max(row.AdvancedPast, v.Region.Floor()))
	}
	if len(due) == 0 {
		return nil, nil
	}
	var c change
	err = s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		c, err = s.change(ctx, tx, edit{}, due...)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, o := range c.outcomes {
		refusal = cmp.Or(refusal, o.err)
	}
	return refusal, s.afterCommit(ctx, c)
}

// ApplyAllJumps makes the jumps that are due in every row. Otherwise a tag jumps only
// when it is next used.
func (s *Store) ApplyAllJumps(ctx context.Context) error {
	for rows, err := range s.Reader().Pages(ctx, "") {
		if err != nil {
			return err
		}
		for batch := range slices.Chunk(rows, BatchSize) {
			refusal, err := s.sweep(ctx, slices.Sorted(maps.Keys(ByTag(batch))))
			if err := cmp.Or(err, refusal); err != nil {
				return err
			}
		}
	}
	return nil
}
