package keycheck

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/catalog"
)

const (
	// maxWait bounds a wait for something that may itself be waiting for the
	// caller's transaction or connection.
	maxWait = 2 * time.Second

	// retryAfter is how long a check is put off when Allot's database is away.
	retryAfter = time.Minute
)

// A Conn is where an ORM is about to send its insert: a transaction, or else a
// pool. The check uses no other connection of the application's.
type Conn interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A Key is the column that an ORM fills from a tag.
type Key struct {
	Conn    Conn // nil if the table cannot be read
	Dialect sqltext.Dialect
	Table   string // as the ORM writes it
	Column  string // empty for the primary key

	// Field is the Go type that holds the ID, which may be narrower than the column.
	Field reflect.Type

	// References are the columns of other tables that the ORM copies the ID to.
	References []Reference
}

// A Reference names a column that holds another table's IDs.
type Reference struct{ Table, Column string }

// A Guard checks one tag against one table, once. It is safe for concurrent use.
// A nil Guard is never due.
type Guard struct {
	store    *counter.Store
	tag      string
	buffered func() []allot.Segment

	turn      chan struct{} // holds a token while a check runs
	passed    atomic.Bool
	unseen    atomic.Bool               // the last check found no such table
	notBefore atomic.Pointer[time.Time] // set when a check was put off
}

// NewGuard returns a guard for the tag behind ids. It returns nil unless ids is a
// tag of an allocator, as other generators have no row to check.
func NewGuard(ids allot.Generator) *Guard {
	tagged, ok := ids.(interface{ Origin() (allot.Source, string) })
	if !ok {
		return nil
	}
	source, tag := tagged.Origin()
	stored, ok := source.(interface{ Store() *counter.Store })
	if !ok {
		return nil
	}
	g := &Guard{store: stored.Store(), tag: tag, turn: make(chan struct{}, 1), buffered: func() []allot.Segment { return nil }}
	if seq, ok := ids.(*dualbuffer.Sequence); ok {
		g.buffered = seq.Buffered
	}
	return g
}

// Due reports whether to call [Guard.Check] before taking an ID. Once the check
// has passed, it is one atomic load.
func (g *Guard) Due() bool {
	if g == nil || g.passed.Load() {
		return false
	}
	notBefore := g.notBefore.Load()
	return notBefore == nil || time.Now().After(*notBefore)
}

// Inserted tells g that an insert has succeeded. If the check had found no table,
// the name is one that the catalogue does not list, such as a sharded or a
// temporary table, and g stops looking for it.
func (g *Guard) Inserted() {
	if g != nil && g.unseen.Load() {
		g.passed.Store(true)
		g.unseen.Store(false)
	}
}

// Check lowers the tag's limit to what the key can hold. It fails, and changes
// nothing, if the tag has outgrown the key or would repeat an ID of the table.
func (g *Guard) Check(ctx context.Context, k Key) error {
	// Callers take turns, so that a burst of first inserts costs one check. But the
	// one that has the turn may need this caller's connection, so the wait is bounded.
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-time.After(maxWait):
	case <-ctx.Done():
		return ctx.Err()
	}
	if !g.Due() {
		return nil
	}
	seen, err := g.check(ctx, k)
	switch {
	case err == nil && seen:
		g.passed.Store(true)
	case err == nil:
		g.unseen.Store(true)
	case errors.Is(err, allot.ErrUnavailable) && ctx.Err() == nil && len(g.buffered()) > 0:
		// IDs in memory are there to ride out an outage, so the check must not stop them.
		g.notBefore.Store(new(time.Now().Add(retryAfter)))
		g.store.Logger.Warn("allot: cannot check the tag against its column yet, and will try again", "tag", g.tag, "table", k.Table, "error", err)
	default:
		return err
	}
	return nil
}

// check reports whether it found the table.
func (g *Guard) check(ctx context.Context, k Key) (seen bool, err error) {
	row, err := g.readRow(ctx)
	if err != nil {
		return false, err
	}
	narrowest := fieldWidth(k.Field)
	var table tableReader
	var column catalog.Column
	if k.Conn != nil {
		if table, err = g.reader(ctx, k); err != nil {
			return false, err
		}
		if column, seen, err = table.column(ctx, Reference{k.Table, k.Column}); err != nil {
			return false, err
		}
	}
	if column.Capacity() > 0 {
		references, err := table.references(ctx, column, k.References)
		if err != nil {
			return false, err
		}
		if w := columnWidth(catalog.Narrowest(column, references...)); w.capacity <= narrowest.capacity {
			narrowest = w
		}
	}
	if err := narrowest.outgrown(row); err != nil {
		return false, err
	}
	// Without an index, finding the highest ID would scan the table.
	if column.Capacity() > 0 && column.Indexed && column.Readable {
		if err := g.checkIDs(ctx, table, column, row); err != nil {
			return false, err
		}
	}
	if Limit(row.Limit, narrowest.capacity) == row.Limit {
		return seen, nil
	}
	return seen, g.lowerLimit(ctx, narrowest)
}

// checkIDs fails if the column holds an ID that the tag has yet to issue. IDs
// above the tag's limit do not count: during an adoption they are the old writers'.
func (g *Guard) checkIDs(ctx context.Context, table tableReader, c catalog.Column, row counter.Row) error {
	highest, err := c.HighestID(ctx, table, table.dialect, row.Highest())
	if err == nil && Behind(row, highest) {
		row, err = g.readRow(ctx) // another process may have reserved it just now
	}
	if err != nil {
		return err
	}
	taken := Behind(row, highest)
	// A tag that was warmed has moved its counter already, and the IDs are in memory.
	for _, seg := range g.buffered() {
		if taken || highest < seg.First {
			break
		}
		id, err := c.HighestID(ctx, table, table.dialect, seg.Last)
		if err != nil {
			return err
		}
		// Looked up again, since another goroutine may have taken and stored it just now.
		taken = slices.ContainsFunc(g.buffered(), func(s allot.Segment) bool { return s.First <= id && id <= s.Last })
	}
	if !taken {
		return nil
	}
	const advance = "`allot tag advance %[3]s --past %[2]d`"
	remedy := "move the table with `allot adopt begin --table %[4]s --tag %[3]s` or, if nothing else makes its IDs, run " + advance
	if table.dialect == sqltext.SQLite {
		remedy = "SQLite cannot run `allot adopt`, so stop whatever else makes its IDs and run " + advance
	}
	return fmt.Errorf("%[5]w: %[1]s has IDs up to %[2]d, and tag %[3]q would issue some of them again; "+remedy, c, highest, g.tag, c.Table, allot.ErrUnsafe)
}

// bounded shortens the wait for Allot's database if there are IDs in memory to go
// on with. If there are none, the caller has to wait for that database anyway.
func (g *Guard) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if len(g.buffered()) > 0 {
		return context.WithTimeout(ctx, maxWait)
	}
	return context.WithCancel(ctx)
}

func (g *Guard) readRow(ctx context.Context) (counter.Row, error) {
	ctx, cancel := g.bounded(ctx)
	defer cancel()
	return Current(ctx, g.store, g.tag)
}

// lowerLimit goes on in the background if the caller cannot wait for it. On
// SQLite it cannot write until the caller's own transaction has ended.
func (g *Guard) lowerLimit(ctx context.Context, to width) error {
	done := make(chan error, 1)
	go func() {
		err := g.store.Set(context.WithoutCancel(ctx), g.tag, func(s *counter.Settings) { s.Limit = Limit(s.Limit, to.capacity) })
		if err == nil {
			g.store.Logger.Info("allot: lowered the tag's limit to what its column holds", "tag", g.tag, "limit", to.capacity, "column", to.of)
		}
		done <- err
	}()
	waiting, cancel := g.bounded(ctx)
	defer cancel()
	select {
	case err := <-done:
		return err
	case <-waiting.Done():
		return fmt.Errorf("%w: lowering the limit of tag %q: %w", allot.ErrUnavailable, g.tag, waiting.Err())
	}
}

func fieldWidth(t reflect.Type) width {
	w := width{of: "its Go field (" + t.String() + ")", capacity: math.MaxInt64}
	if t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" {
		t = t.Field(0).Type // sql.NullInt32 and its kin
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		w.capacity >>= 64 - t.Bits()
	case zero.CanUint() && t.Bits() < 64:
		w.capacity >>= 63 - t.Bits()
	}
	return w
}
