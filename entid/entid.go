// Package entid gives the entities of an ent client their IDs. It is generic over
// ent's types, so it does not import ent.
//
//	drv := entid.Wrap(entsql.OpenDB(dialect.MySQL, db))
//	client := model.NewClient(model.Driver(drv))
//	client.Order.Use(entid.Hook[ent.Mutator](drv, order.Table, a.Sequence("order")))
//
// A hook alone is not safe. After a bulk insert on MySQL, ent ignores the IDs that
// were set, works out others from LastInsertId, and writes edges to those wrong IDs.
// The wrapped driver prevents that. For a whole program, see examples/ent in the
// repository.
package entid

import (
	"context"
	"fmt"
	"reflect"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/ops/keycheck"
)

// Hook returns an ent.Hook that sets the ID of each new entity that has none. Write it
// as Hook[ent.Mutator]; Go infers the other type parameters. The client must run on d,
// table is the entity's Table constant, and the entity's schema must declare an
// integer field "id".
//
// If ids is a tag of an allocator, the hook checks it against the real table before
// the first insert. It lowers the tag's limit to what the column holds, and fails with
// [allot.ErrUnsafe] if the table has IDs that the tag would issue again.
func Hook[Mutator interface {
	Mutate(context.Context, M) (V, error)
}, M interface{ Op() Op }, V any, Op fmt.Stringer, T transaction](d *Driver[T], table string, ids allot.Generator) func(Mutator) Mutator {
	driverSawInsert, guard := d.addTable(table), keycheck.NewGuard(ids)
	return func(next Mutator) Mutator {
		return any(mutateFunc[M, V](func(ctx context.Context, m M) (none V, _ error) {
			if m.Op().String() != "OpCreate" {
				return next.Mutate(ctx, m)
			}
			check := func(field reflect.Type) error {
				if !guard.Due() {
					return nil
				}
				return guard.Check(ctx, d.key(ctx, reflect.ValueOf(m), table, field))
			}
			if err := setID(ctx, reflect.ValueOf(m), ids, check); err != nil {
				return none, fmt.Errorf("entid: ID for %s: %w", table, err)
			}
			v, err := next.Mutate(ctx, m)
			if err != nil {
				return v, err
			}
			if !driverSawInsert.Load() {
				return none, fmt.Errorf("entid: %w: the driver saw no insert into %q; give the client the driver from entid.Wrap, and Hook the entity's Table constant", allot.ErrUnsafe, table)
			}
			guard.Inserted()
			return v, nil
		})).(Mutator)
	}
}

// A mutateFunc is an ent.Mutator.
type mutateFunc[M, V any] func(context.Context, M) (V, error)

func (f mutateFunc[M, V]) Mutate(ctx context.Context, m M) (V, error) { return f(ctx, m) }

// setID gives a mutation an ID, unless it has one. It uses reflection, because each
// schema has its own type of ID. It calls check with that type before it takes an ID.
func setID(ctx context.Context, mutation reflect.Value, ids allot.Generator, check func(reflect.Type) error) error {
	set := mutation.MethodByName("SetID")
	if !set.IsValid() {
		return fmt.Errorf(`%w: the schema declares no ID; add field.Int64("id")`, allot.ErrInvalid)
	}
	v := reflect.New(set.Type().In(0)).Elem()
	if !v.CanInt() && !v.CanUint() {
		return fmt.Errorf("%w: its type is %s, not an integer; for a UUID use the field's Default", allot.ErrInvalid, v.Type())
	}
	if given := mutation.MethodByName("ID").Call(nil)[0]; !given.IsZero() {
		return nil
	}
	if err := check(v.Type()); err != nil {
		return err
	}
	id, err := ids.Next(ctx)
	switch {
	case err != nil:
		return err
	case v.CanInt() && v.OverflowInt(id), v.CanUint() && v.OverflowUint(uint64(id)):
		return fmt.Errorf("%w: %d does not fit %s; widen the field and its column", allot.ErrExhausted, id, v.Type())
	}
	set.Call([]reflect.Value{reflect.ValueOf(id).Convert(v.Type())})
	return nil
}
