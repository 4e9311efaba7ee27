package gormid

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"

	"gorm.io/gorm/schema"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/ops/keycheck"
	"github.com/allot/allot/uuids"
)

// A key is a model's primary key field and the source of its values.
type key struct {
	source
	field *schema.Field
	slice reflect.Type // of the field's values

	guard *keycheck.Guard // for the model's own table; nil if there is nothing to check
}

func newKey(field *schema.Field, s source) (*key, error) {
	t := field.IndirectFieldType
	zero := reflect.Zero(t)
	isNullInt := (field.GORMDataType == schema.Int || field.GORMDataType == schema.Uint) && reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]())
	isInt := zero.CanInt() || zero.CanUint() || isNullInt
	isUUIDArray := t.Kind() == reflect.Array && reflect.TypeFor[uuids.UUID]().ConvertibleTo(t) && t.Implements(reflect.TypeFor[driver.Valuer]())
	isUUID := t.Kind() == reflect.String || isUUIDArray
	switch {
	case !field.Creatable:
		return nil, fmt.Errorf("its gorm tag keeps %s out of inserts; allow it with <-:create", field.Name)
	case s.uuid != nil && !isUUID:
		return nil, fmt.Errorf("%s is of type %s, which cannot hold a UUID; use uuids.UUID, uuids.Binary or string", field.Name, t)
	case s.uuid == nil && !isInt:
		return nil, fmt.Errorf(`%s is of type %s, not an integer; for UUIDs use AssignUUID or allot:"uuidv7"`, field.Name, t)
	}
	return &key{source: s, field: field, slice: reflect.SliceOf(t)}, nil
}

// newValue returns a settable zero value of the key's type.
func (k *key) newValue() reflect.Value { return reflect.New(k.field.IndirectFieldType).Elem() }

// fill gives a key to each row that has none.
func (w *write) fill() error {
	k, rows, n := w.key, w.rows, 0
	for i := range rows {
		if rows[i].lacksKey() {
			n++
		}
	}
	if n == 0 {
		return nil
	}
	if w.guard.Due() {
		if err := k.check(w.stmt, w.guard, tableOf(w.stmt)); err != nil {
			return err
		}
	}
	ids, err := w.takeIDs(n)
	if err != nil {
		return fmt.Errorf("gormid: IDs for %s: %w", k.field.Schema.Name, err)
	}
	values := reflect.MakeSlice(k.slice, len(rows), len(rows))
	for i := range rows {
		// If one struct is in the batch twice, it has its key by the second time.
		if !rows[i].lacksKey() {
			continue
		}
		v := values.Index(i)
		switch {
		case k.uuid == nil:
			if err := k.setInt(v, ids[0]); err != nil {
				return err
			}
			ids = ids[1:]
		case v.Kind() == reflect.String:
			v.SetString(k.uuid().String())
		default:
			v.Set(reflect.ValueOf(k.uuid()).Convert(v.Type()))
		}
		rows[i].set(v)
		rows[i].issued = v
	}
	return nil
}

// takeIDs returns n new IDs, or none for a UUID key.
func (k *key) takeIDs(ctx context.Context, n int) (ids []int64, err error) {
	if k.uuid != nil {
		return nil, nil
	}
	ids = make([]int64, n)
	if n == 1 {
		ids[0], err = k.ints.Next(ctx)
		return ids, err
	}
	return ids, k.ints.Fill(ctx, ids)
}

// setInt stores id in v, which is an integer or an [sql.Scanner] such as sql.NullInt64.
func (k *key) setInt(v reflect.Value, id int64) error {
	switch {
	case id <= 0:
		return invalid("the generator of %s returned %d, and an ID must be positive", k.field.Schema.Name, id)
	case v.CanInt() && !v.OverflowInt(id):
		v.SetInt(id)
	case v.CanUint() && !v.OverflowUint(uint64(id)):
		v.SetUint(uint64(id))
	case v.CanInt() || v.CanUint():
		return k.errTooLarge(id)
	default:
		if err := v.Addr().Interface().(sql.Scanner).Scan(id); err != nil {
			return k.errTooLarge(id)
		}
	}
	return nil
}

func (k *key) errTooLarge(id int64) error {
	return fmt.Errorf("gormid: %w: ID %d does not fit %s.%s, of type %s; widen the field and its column",
		allot.ErrExhausted, id, k.field.Schema.Name, k.field.Name, k.field.IndirectFieldType)
}
