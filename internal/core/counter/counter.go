// Package counter reads and changes the rows of id_generator. Start with rule.go,
// which decides how a row changes. change.go applies that rule inside a transaction,
// and write.go sends the result. The other files are the operations built on those.
package counter

import (
	"context"
	"database/sql"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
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
	History *history.History
	Logger  *slog.Logger

	table              sqltext.TagTable
	selectTag, reserve string // the two statements that are sent most, built once

	// noInsertID is set once a MySQL server has answered Reserve's statement without
	// the new counter, as it does if the table has a trigger.
	noInsertID atomic.Bool

	reservations, jumps, repairs atomic.Int64

	refreshing sync.Mutex // guards progress, and lets one Refresh run at a time
	progress   progress

	mu       sync.Mutex // guards the fields below
	memories map[string]*tagMemory
	followed []string // the keys of memories, in the order of their first use
	watchers map[*Watcher]struct{}
}

// versionColumn matches the names that hand-made tables give to an optimistic lock.
var versionColumn = regexp.MustCompile(`(?i)^(\w*version\w*|(\w+_)?(ver|rev|opt_?lock))$`)

// Open checks that db can keep IDs unique, and returns a store on it.
func Open(ctx context.Context, db *sql.DB, cfg Config) (*Store, error) {
	r, err := sqltx.New(ctx, db, cfg.Conns, cfg.Timeout)
	if err != nil {
		return nil, err
	}
	h, err := history.Open(ctx, r, cfg.Logger)
	if err != nil {
		r.Close()
		return nil, err
	}
	versions := slices.DeleteFunc(strings.Split(h.Server().IntegerColumns, ","), func(column string) bool { return !versionColumn.MatchString(column) })
	table := sqltext.TagTable{Dialect: r.Dialect, LockTimeout: r.LockTimeout(), Versions: versions}
	return &Store{
		Runner: r, History: h, Logger: cfg.Logger,
		table: table, selectTag: r.Dialect.SelectTagsIn(1, false), reserve: table.Reserve(),
		progress: progress{epoch: h.Last().Epoch(), notices: h.Last().Notices},
		memories: map[string]*tagMemory{}, watchers: map[*Watcher]struct{}{},
	}, nil
}

// Do runs a transaction, and runs it again if it finds that the history has changed.
// See [history.History.Do].
func (s *Store) Do(ctx context.Context, mode sqltx.Mode, body func(context.Context, *sqltx.Tx) error) error {
	return s.History.Do(ctx, mode, body)
}

// Close ends the store's connections, but not the db that they came from.
func (s *Store) Close() {
	s.History.Close()
	s.Runner.Close()
}

// Counts are what a store has done since it was opened.
type Counts struct{ Reservations, Retries, Jumps, Repairs int64 }

// Counts returns the store's counts.
func (s *Store) Counts() Counts {
	return Counts{s.reservations.Load(), s.Retries(), s.jumps.Load(), s.repairs.Load()}
}

// memoryOf returns what this process knows of a tag, which may be nothing.
func (s *Store) memoryOf(tag string) tagMemory {
	s.mu.Lock()
	defer s.mu.Unlock()
	if own := s.memories[tag]; own != nil {
		return *own
	}
	return tagMemory{}
}

// remember changes what this process knows of a tag, and makes Watch follow the tag.
func (s *Store) remember(tag string, update func(*tagMemory)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.memories[tag]
	if own == nil {
		own = new(tagMemory)
		s.memories[tag], s.followed = own, append(s.followed, tag)
	}
	update(own)
}
