package entid

import (
	"context"
	"reflect"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/keycheck"
	"github.com/allot/allot/sqlgen"
)

// key describes the column that a mutation fills.
func (d *Driver[T]) key(ctx context.Context, mutation reflect.Value, table string, field reflect.Type) keycheck.Key {
	k := keycheck.Key{Table: table, Field: field}
	if dialect, err := sqlgen.ParseDialect(d.Dialect()); err == nil {
		k.Dialect = sqltext.Dialect(dialect)
		k.Conn, _ = connOf(ctx, mutation).(keycheck.Conn)
	}
	return k
}

// A connProbe is passed to Exec in place of a result, to find out which connection the
// Exec reaches. It passes through ent's own wrappers to a [conn], which fills it in
// and runs nothing.
type connProbe struct{ reached execQuerier }

// connOf returns the transaction or driver that a mutation will run on, or nil if it
// cannot tell. The check cannot use a second connection, since the caller's
// transaction may hold the last one of the pool.
//
// ent gives a hook no way to run SQL there, so this reads the unexported driver field
// of the generated mutation.
func connOf(ctx context.Context, mutation reflect.Value) execQuerier {
	if mutation = reflect.Indirect(mutation); mutation.Kind() != reflect.Struct {
		return nil
	}
	var probe connProbe
	if field := mutation.FieldByName("driver"); field.CanAddr() {
		if driver, ok := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Interface().(execQuerier); ok {
			// If the client is not on the wrapped driver, ent rejects the probe's type and sends
			// nothing.
			_ = driver.Exec(ctx, "/* entid: find the connection */", []any{}, &probe)
		}
	}
	return probe.reached
}
