package entid

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/allot/allot"
)

// These interfaces mirror those of ent's package dialect.
type (
	execQuerier interface {
		Exec(ctx context.Context, query string, args, v any) error
		Query(ctx context.Context, query string, args, v any) error
	}
	transaction interface {
		execQuerier
		driver.Tx
	}
	entDriver[T transaction] interface {
		execQuerier
		Tx(context.Context) (T, error)
		Close() error
		Dialect() string
	}
)

// A Driver is an ent dialect.Driver, where T is dialect.Tx. It passes everything on to
// the driver that it wraps, except for inserts into the tables that were given to
// [Hook].
type Driver[T transaction] struct {
	conn
	inner entDriver[T]
}

// Wrap returns the driver for a client that uses [Hook]. Its argument is an ent
// dialect.Driver.
func Wrap[T transaction](inner entDriver[T]) *Driver[T] {
	return &Driver[T]{conn{inner, new(sync.Map)}, inner}
}

// Dialect returns the name of the wrapped driver's dialect.
func (d *Driver[T]) Dialect() string { return d.inner.Dialect() }

// Close closes the wrapped driver.
func (d *Driver[T]) Close() error { return d.inner.Close() }

// Tx starts a transaction.
func (d *Driver[T]) Tx(ctx context.Context) (T, error) { return d.wrapTx(d.inner.Tx(ctx)) }

// BeginTx starts a transaction with options.
func (d *Driver[T]) BeginTx(ctx context.Context, opts *sql.TxOptions) (none T, _ error) {
	inner, ok := d.inner.(interface {
		BeginTx(context.Context, *sql.TxOptions) (T, error)
	})
	if !ok {
		return none, fmt.Errorf("entid: %T has no BeginTx: %w", d.inner, errors.ErrUnsupported)
	}
	return d.wrapTx(inner.BeginTx(ctx, opts))
}

func (d *Driver[T]) wrapTx(tx T, err error) (T, error) {
	if err != nil {
		return tx, err
	}
	return any(struct {
		conn
		driver.Tx
	}{conn{tx, d.tables}, tx}).(T), nil
}

// A conn runs statements on a driver or in one of its transactions.
type conn struct {
	next   execQuerier
	tables *sync.Map // from the name of each hooked table to an *atomic.Bool: whether an insert into it was seen
}

// addTable marks a table as hooked. The result becomes true at the first insert into
// it.
func (c conn) addTable(table string) *atomic.Bool {
	seen, _ := c.tables.LoadOrStore(table, new(atomic.Bool))
	return seen.(*atomic.Bool)
}

// Exec runs a statement that returns no rows.
func (c conn) Exec(ctx context.Context, query string, args, v any) error {
	if probe, ok := v.(*connProbe); ok {
		probe.reached = c.next
		return nil
	}
	hooked, err := c.checkInsert(query)
	if err != nil {
		return err
	}
	if err := c.next.Exec(ctx, query, args, v); err != nil {
		return err
	}
	if result, ok := v.(*sql.Result); ok && hooked {
		*result = keepIDs{*result}
	}
	return nil
}

// Query runs a statement that returns rows.
func (c conn) Query(ctx context.Context, query string, args, v any) error {
	if _, err := c.checkInsert(query); err != nil {
		return err
	}
	return c.next.Query(ctx, query, args, v)
}

// ExecContext serves ent's sql/execquery feature. The statement is run as it is.
func (c conn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	var result sql.Result
	err := c.next.Exec(ctx, query, args, &result)
	return result, err
}

// QueryContext serves ent's sql/execquery feature. The statement is run as it is.
func (c conn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	next, ok := c.next.(interface {
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	})
	if !ok {
		return nil, fmt.Errorf("entid: %T has no QueryContext: %w", c.next, errors.ErrUnsupported)
	}
	return next.QueryContext(ctx, query, args...)
}

// keepIDs is a result that reports no affected rows. After a bulk insert, ent
// overwrites the IDs of as many entities as rows were affected, so this keeps the IDs
// that the hook set.
type keepIDs struct{ sql.Result }

func (keepIDs) RowsAffected() (int64, error) { return 0, nil }

// checkInsert reports whether query inserts into a hooked table. It refuses the
// upserts after which ent's entities would have other IDs than their rows. Searching
// the text is safe, because ent sends every value as a parameter.
func (c conn) checkInsert(query string) (hooked bool, err error) {
	rest, ok := strings.CutPrefix(query, "INSERT INTO ")
	if !ok {
		return false, nil
	}
	table, _, _ := strings.Cut(rest, " (")
	table = strings.Trim(table[strings.LastIndex(table, ".")+1:], "`\"")
	seen, ok := c.tables.Load(table)
	if !ok {
		return false, nil
	}
	seen.(*atomic.Bool).Store(true)

	if strings.Contains(rest, " ON DUPLICATE KEY UPDATE ") {
		return true, fmt.Errorf("entid: %w: after an upsert into %s on MySQL, ent cannot tell which ID was stored; query for the entity, then create or update it", allot.ErrUnsafe, table)
	}
	// ent pairs the returned IDs with the entities by position. A skipped row returns no
	// ID, so the entities after it would get the wrong ones.
	values, conflict, _ := strings.Cut(rest, " ON CONFLICT")
	_, update, _ := strings.Cut(conflict, " DO UPDATE SET ")
	if strings.Contains(values, "), (") && (strings.Contains(conflict, " DO NOTHING") || strings.Contains(update, " WHERE ")) {
		return true, fmt.Errorf("entid: %w: a bulk insert into %s that skips rows would shift the IDs of the rest; use Ignore in place of DoNothing, and no UpdateWhere", allot.ErrUnsafe, table)
	}
	return true, nil
}
