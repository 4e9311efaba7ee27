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
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/catalog"
)

const (
	// maxWait bounds a wait for anything that may itself be waiting for the caller's
	// transaction or connection. Without a bound, the two would deadlock.
	maxWait = 2 * time.Second

	// retryAfter is how long a check is postponed when Allot's database is unavailable.
	retryAfter = time.Minute
)

// A Conn is the transaction or the pool on which an ORM is about to send its insert.
// The check uses no other connection of the application's.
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

// A Guard checks one tag against one table, before the first insert. It is safe for
// concurrent use. Due and Inserted also work on a nil Guard, which is never due.
type Guard struct {
	store    *counter.Store
	tag      string
	sequence *allocator.Sequence // nil for an ordered generator, which has no buffer

	turn         chan struct{} // holds a token while a check runs
	passed       atomic.Bool
	tableMissing atomic.Bool               // the last check did not find the table
	notBefore    atomic.Pointer[time.Time] // set when a check was postponed
}

// NewGuard returns a guard for the tag behind ids. It returns nil if ids is not a tag
// of an allocator, since other generators have no row to check.
func NewGuard(ids allot.Generator) *Guard {
	a, tag, ok := allocator.TagOf(ids)
	if !ok {
		return nil
	}
	g := &Guard{store: a.Store(), tag: tag, turn: make(chan struct{}, 1)}
	g.sequence, _ = ids.(*allocator.Sequence)
	return g
}

// buffered returns the IDs that the generator has in memory.
func (g *Guard) buffered() []allot.Segment {
	if g.sequence == nil {
		return nil
	}
	return g.sequence.Buffered()
}

// Due reports whether the caller must call [Guard.Check] before it takes an ID. Once
// the check has passed, this costs one atomic load.
func (g *Guard) Due() bool {
	if g == nil || g.passed.Load() {
		return false
	}
	notBefore := g.notBefore.Load()
	return notBefore == nil || time.Now().After(*notBefore)
}

// Inserted tells g that an insert has succeeded. If the check did not find the table,
// then the table exists but the system catalog does not list it, as with a temporary
// table or one behind a sharding proxy. So g stops checking.
func (g *Guard) Inserted() {
	if g != nil && g.tableMissing.Load() {
		g.passed.Store(true)
		g.tableMissing.Store(false)
	}
}

// Check lowers the tag's limit to what the key can hold. It fails, and changes
// nothing, if the tag's counter is already too high for the key, or if the tag would
// issue an ID that the table holds.
func (g *Guard) Check(ctx context.Context, k Key) error {
	// Callers take turns, so that many first inserts at once cost only one check. But the
	// caller whose turn it is may be waiting for this caller's connection, so after
	// maxWait this one checks anyway.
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
	tableFound, err := g.check(ctx, k)
	switch {
	case err == nil && tableFound:
		g.passed.Store(true)
	case err == nil:
		g.tableMissing.Store(true)
	case errors.Is(err, allot.ErrUnavailable) && ctx.Err() == nil && len(g.buffered()) > 0:
		// The IDs in memory are meant to last through an outage, so the check must not hold
		// them up.
		g.notBefore.Store(new(time.Now().Add(retryAfter)))
		g.store.Logger.Warn("allot: cannot check the tag against its column yet, and will try again", "tag", g.tag, "table", k.Table, "error", err)
	default:
		return err
	}
	return nil
}

// check does the work of [Guard.Check], and reports whether it found the table.
func (g *Guard) check(ctx context.Context, k Key) (tableFound bool, err error) {
	row, err := g.readRow(ctx)
	if err != nil {
		return false, err
	}
	narrowest := fieldWidth(k.Field)
	var table tableReader
	var column catalog.Column
	if k.Conn != nil {
		if table, err = g.tableReader(ctx, k); err != nil {
			return false, err
		}
		if column, tableFound, err = table.column(ctx, Reference{k.Table, k.Column}); err != nil {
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
		return tableFound, nil
	}
	return tableFound, g.lowerLimit(ctx, narrowest)
}

// checkIDs fails if the column holds an ID that the tag has yet to issue. IDs above
// the tag's limit do not count: during an adoption, they belong to the old writers.
func (g *Guard) checkIDs(ctx context.Context, table tableReader, c catalog.Column, row counter.Row) error {
	highest, err := c.HighestID(ctx, table, table.dialect, row.Highest())
	if err == nil && Behind(row, highest) {
		row, err = g.readRow(ctx) // another process may have reserved it just now
	}
	if err != nil {
		return err
	}
	repeats := Behind(row, highest)
	// The counter alone does not tell. A tag that was warmed has already moved its counter
	// past the IDs in memory, which it has yet to issue.
	for _, seg := range g.buffered() {
		if repeats || highest < seg.First {
			break
		}
		id, err := c.HighestID(ctx, table, table.dialect, seg.Last)
		if err != nil {
			return err
		}
		// Look at the buffer again, since another goroutine may have taken that ID and
		// inserted it just now.
		repeats = slices.ContainsFunc(g.buffered(), func(s allot.Segment) bool { return s.First <= id && id <= s.Last })
	}
	if !repeats {
		return nil
	}
	advance := fmt.Sprintf("`allot tag advance %s --past %d`", g.tag, highest)
	remedy := fmt.Sprintf("move the table with `allot adopt begin --table %s --tag %s` or, if nothing else makes its IDs, run %s", c.Table, g.tag, advance)
	if table.dialect == sqltext.SQLite {
		remedy = "SQLite cannot run `allot adopt`, so stop whatever else makes its IDs and run " + advance
	}
	return fmt.Errorf("%w: %s has IDs up to %d, and tag %q would issue some of them again; %s", allot.ErrUnsafe, c, highest, g.tag, remedy)
}

// withMaxWait limits the wait for Allot's database to maxWait if there are IDs in
// memory to go on with. If there are none, the caller has to wait for that database
// anyway.
func (g *Guard) withMaxWait(ctx context.Context) (context.Context, context.CancelFunc) {
	if len(g.buffered()) > 0 {
		return context.WithTimeout(ctx, maxWait)
	}
	return context.WithCancel(ctx)
}

func (g *Guard) readRow(ctx context.Context) (counter.Row, error) {
	ctx, cancel := g.withMaxWait(ctx)
	defer cancel()
	return Current(ctx, g.store, g.tag)
}

// lowerLimit sets the tag's limit, and finishes in the background if the caller cannot
// wait. That is needed on SQLite, where it cannot write until the caller's own
// transaction has ended.
func (g *Guard) lowerLimit(ctx context.Context, to width) error {
	done := make(chan error, 1)
	go func() {
		err := g.store.Set(context.WithoutCancel(ctx), g.tag, func(s *counter.Settings) { s.Limit = Limit(s.Limit, to.capacity) })
		if err == nil {
			g.store.Logger.Info("allot: lowered the tag's limit to what its column holds", "tag", g.tag, "limit", to.capacity, "column", to.of)
		}
		done <- err
	}()
	waiting, cancel := g.withMaxWait(ctx)
	defer cancel()
	select {
	case err := <-done:
		return err
	case <-waiting.Done():
		return fmt.Errorf("%w: lowering the limit of tag %q: %w", allot.ErrUnavailable, g.tag, waiting.Err())
	}
}

// fieldWidth returns the width of a Go type that holds IDs.
func fieldWidth(t reflect.Type) width {
	w := width{of: "its Go field (" + t.String() + ")", capacity: math.MaxInt64}
	if t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" {
		t = t.Field(0).Type // sql.NullInt32 and the like
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		w.capacity >>= 64 - t.Bits() // 2^31-1 for an int32
	case zero.CanUint() && t.Bits() < 64:
		w.capacity >>= 63 - t.Bits() // 2^32-1 for a uint32
	}
	return w
}
