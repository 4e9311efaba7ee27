// Package counter keeps the counters of id_generator. rule.go decides how a row
// changes, and the rest reads and writes it.
package counter

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// Config holds a store's settings. It has no defaults.
type Config struct {
	Conns   int
	Timeout time.Duration
	Logger  *slog.Logger
}

// A Store reserves from id_generator. It is safe for concurrent use.
type Store struct {
	*sqltx.Runner
	Logger *slog.Logger

	selectTag, lockTag, moveTag string

	seen                         atomic.Pointer[sighting]
	reservations, jumps, repairs atomic.Int64

	mu       sync.Mutex // guards the fields below
	marks    map[string]mark
	watchers map[*Watcher]struct{}
}

// Open checks that db can keep the promise, and returns a store on it.
func Open(ctx context.Context, db *sql.DB, cfg Config) (*Store, error) {
	r, err := sqltx.New(ctx, db, cfg.Conns, cfg.Timeout)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Runner: r, Logger: cfg.Logger, marks: map[string]mark{}, watchers: map[*Watcher]struct{}{},
		selectTag: r.Dialect.SelectTag(false), lockTag: r.Dialect.SelectTag(true), moveTag: r.Dialect.MoveTag(),
	}
	var refusal error
	err = r.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		if err := tx.Select(ctx, new([]Row), r.Dialect.CheckColumns()); err != nil {
			if strings.Contains(err.Error(), "destination name id_generator.") {
				return fmt.Errorf("%w: the DSN has columnsWithAlias, which renames every column; use allocator.Open with a DSN that lacks it", allot.ErrInvalid)
			}
			return err
		}
		_, err := s.View(ctx, tx)
		if errors.Is(err, allot.ErrUnsafe) {
			refusal, err = err, nil // at start, even a replica is refused at once
		}
		return err
	})
	if err = errors.Join(err, refusal); err != nil {
		r.Close()
		return nil, err
	}
	return s, nil
}

// Counts are what a store has done since it was opened.
type Counts struct{ Reservations, Retries, Jumps, Repairs int64 }

// Counts returns the store's counts.
func (s *Store) Counts() Counts {
	return Counts{s.reservations.Load(), s.Retries(), s.jumps.Load(), s.repairs.Load()}
}

// A Request asks for a segment.
type Request struct {
	Want int64

	// Exact asks for Want IDs rather than whole steps, to be issued at once. The
	// limit and the max rate can still make the segment shorter.
	Exact bool

	// For the tag's usage: whether this is a buffer's first request, and how many
	// IDs it has issued since its last.
	Start  bool
	Issued int64
}

// Reserve takes the next segment of a tag. If an attempt's commit is in doubt,
// its range is dropped and the next attempt takes another.
func (s *Store) Reserve(ctx context.Context, tag string, req Request) (allot.Segment, error) {
	var seg allot.Segment
	row, err := s.change(ctx, tag, edit{apply: func(r Row, v View) (_ Row, err error) {
		r, seg, err = r.reserve(v, req)
		return r, err
	}})
	if err != nil {
		return allot.Segment{}, err
	}
	s.reservations.Add(1)
	s.remember(tag, mark{last: seg.Last, server: row.Server, ceiling: row.Ceiling})
	return seg, nil
}

// Release hands back IDs that this store reserved and nobody issued, if they
// still end the counter. It tries once: had a lost attempt succeeded, the same
// IDs could by now be another process's, with the counter at the same value.
func (s *Store) Release(ctx context.Context, tag string, unused allot.Segment, issued int64) error {
	own := s.mark(tag)
	if own.last == unused.Last {
		// Lowered first, so that the hand-back is not taken for a rewind.
		s.setMark(tag, mark{last: unused.First - 1, server: own.server, ceiling: own.ceiling})
	}
	return s.Do(ctx, sqltx.WriteOnce, func(ctx context.Context, tx *sqltx.Tx) error {
		old, v, err := s.read(ctx, tx, tag, true)
		if err != nil || old.diagnose(v, own) != stay {
			return err
		}
		return s.write(ctx, tx, old, old.handBack(v, unused, issued))
	})
}

// An edit is a change to one row.
type edit struct {
	// prepare, if set, changes the row before it is checked and secured.
	prepare func(Row, View) (Row, error)
	// apply changes the secured row.
	apply func(Row, View) (Row, error)
}

// change makes an edit in one transaction and returns the row that it committed.
// The first attempt reads without a lock, unless it may write the settings.
func (s *Store) change(ctx context.Context, tag string, e edit) (Row, error) {
	if err := storable(tag); err != nil {
		return Row{}, fmt.Errorf("%w: %w", allot.ErrUnknownTag, err)
	}
	var (
		old, secured, row Row
		moved             move
		own               mark
		waiting           error
	)
	for {
		err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) (err error) {
			// Taken before the row is read, so that the row must be at or above it.
			own, waiting = s.mark(tag), nil
			var v View
			if old, v, err = s.read(ctx, tx, tag, tx.Again || e.prepare != nil); err != nil {
				return err
			}
			row = old
			if e.prepare != nil {
				if row, err = e.prepare(row, v); err != nil {
					return err
				}
			}
			if err := row.sound(); err != nil {
				return err
			}
			if secured, moved, err = row.secure(v, own); err != nil {
				return err
			}
			row, err = e.apply(secured, v)
			if _, notYet := errors.AsType[*sqltx.NotYetError](err); notYet && moved != stay {
				// The jump has used up the room under a max rate. It must be committed
				// before the wait, or each attempt would jump again.
				row, waiting, err = secured, err, nil
			}
			if err != nil {
				return err
			}
			return s.write(ctx, tx, old, row)
		})
		if err != nil {
			if moved == repair && errors.Is(err, allot.ErrExhausted) {
				s.drop(tag, own.last) // the row cannot be repaired, so others may reserve these
			}
			return Row{}, err
		}
		s.report(moved, old, secured, own)
		s.drop(tag, row.AdvancedPast)
		if waiting == nil {
			return row, nil
		}
	}
}

// read returns a tag's row, and where and when it was read.
func (s *Store) read(ctx context.Context, tx *sqltx.Tx, tag string, lock bool) (Row, View, error) {
	query := s.selectTag
	if lock {
		query = s.lockTag
	}
	var got struct {
		Row
		Probe
	}
	err := tx.Get(ctx, &got, query, tag)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return Row{}, View{}, s.unknown(ctx, tx, tag)
	case err != nil:
		return Row{}, View{}, fmt.Errorf("reading the row of tag %q: %w", tag, err)
	case got.Tag != tag: // MySQL matched it under the column's collation
		return Row{}, View{}, unknownTag(tag, got.Tag)
	}
	v, err := s.view(ctx, tx, got.Probe, inspectionLife)
	if err == nil && got.Server != "" && got.Server != v.Server {
		v, err = s.view(ctx, tx, got.Probe, 0) // never jump on old news
	}
	return got.Row, v, err
}

// write replaces old with row, or returns [sqltx.ErrConflict] if old is out of date.
func (s *Store) write(ctx context.Context, tx *sqltx.Tx, old, row Row) error {
	if row == old {
		return nil
	}
	args := append([]any{row.MaxID - old.MaxID}, row.state()...)
	if err := tx.Swap(ctx, s.moveTag, append(args, old.Tag, old.MaxID, old.Revision)...); err != nil {
		return err
	}
	if row.Settings == old.Settings {
		return nil
	}
	_, err := tx.Exec(ctx, s.Dialect.SetTag(), row.Step, row.MaxStep, row.Limit, row.MaxRate, row.Tag)
	return err
}

func (s *Store) report(m move, old, secured Row, own mark) {
	switch m {
	case jump:
		s.jumps.Add(1)
		s.Logger.Warn("allot: the database server has changed, so the counter jumped past what the old one may have reserved",
			"tag", old.Tag, "from", old.MaxID, "to", secured.MaxID, "old_server", old.Server, "server", secured.Server)
	case repair:
		s.repairs.Add(1)
		s.Logger.Error("allot: the counter had gone back and was repaired; check for IDs issued twice in between",
			"tag", old.Tag, "found", old.MaxID, "reserved", own.last, "to", secured.MaxID)
	case stay:
	}
}

func (s *Store) mark(tag string) mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.marks[tag]
}

// remember keeps the higher of m and the tag's mark.
func (s *Store) remember(tag string, m mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if own, ok := s.marks[tag]; !ok || m.last > own.last {
		s.marks[tag] = m
	}
}

func (s *Store) setMark(tag string, m mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.marks[tag] = m
}

// A Ref, embedded in a public type, lets Allot's other packages reach its store
// through [Of] without the store becoming public.
type Ref struct{ s *Store }

// NewRef returns a Ref to s.
func NewRef(s *Store) Ref { return Ref{s} }

func (r Ref) held() *Store { return r.s }

// Of returns the store of an *allocator.Allocator.
func Of(holder interface{ held() *Store }) *Store { return holder.held() }
