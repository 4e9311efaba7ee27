package gormid

import (
	"maps"
	"reflect"
	"strings"

	"gorm.io/gorm"
)

// A row is one of the caller's structs or maps, and the place of its key.
type row struct {
	owner, field reflect.Value // for a struct: the struct, and its key field

	entries map[string]any // for a map
	name    string         // of the key's entry

	issued reflect.Value // the key that the plugin gave the row, if it did
}

// get returns the row's key. It is the zero [reflect.Value] if the key is nil or
// missing.
func (r *row) get() reflect.Value {
	if r.entries != nil {
		return reflect.Indirect(reflect.ValueOf(r.entries[r.name]))
	}
	return reflect.Indirect(r.field)
}

func (r *row) lacksKey() bool {
	v := r.get()
	return !v.IsValid() || v.IsZero()
}

func (r *row) set(v reflect.Value) {
	switch {
	case r.entries != nil:
		r.entries[r.name] = mapEntry(v)
	case r.field.Kind() == reflect.Pointer:
		r.field.Set(reflect.New(v.Type()))
		r.field.Elem().Set(v)
	default:
		r.field.Set(v)
	}
}

func (r *row) clear() {
	if r.entries != nil {
		delete(r.entries, r.name)
	} else {
		r.field.SetZero()
	}
}

// keyIsIssued reports whether the plugin gave the row its key. Such a key is new, so
// no stored row has it.
func (r *row) keyIsIssued() bool { return r.issued.IsValid() }

// forgetIfReplaced stops treating the key as the plugin's if one of the model's hooks
// has replaced it.
func (r *row) forgetIfReplaced() {
	if r.keyIsIssued() && r.entries == nil && !r.issued.Equal(r.get()) {
		r.issued = reflect.Value{}
	}
}

// mapEntry returns a key as it is stored in a map. Every integer becomes an int64, as
// it does when GORM sets it from LastInsertId.
func mapEntry(v reflect.Value) any {
	switch {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	}
	return v.Interface()
}

// mapsOf returns the maps in dest, if it is a map or a slice of maps, or a pointer to
// either.
func mapsOf(dest any) ([]map[string]any, bool) {
	switch dest := dest.(type) {
	case map[string]any:
		return []map[string]any{dest}, true
	case *map[string]any:
		return []map[string]any{*dest}, true
	case []map[string]any:
		return dest, true
	case *[]map[string]any:
		return *dest, true
	}
	return nil, false
}

// appendRows appends the rows that stmt inserts, in order.
func appendRows(rows []row, stmt *gorm.Statement, k *key) ([]row, error) {
	if all, ok := mapsOf(stmt.Dest); ok {
		for _, m := range all {
			if m == nil {
				return nil, invalid("%w: a map to insert is nil", gorm.ErrInvalidData)
			}
			rows = append(rows, row{entries: m, name: nameIn(m, k)})
		}
		return rows, nil
	}
	dest, n := stmt.ReflectValue, 1
	many := dest.Kind() == reflect.Slice || dest.Kind() == reflect.Array
	if many {
		if n = dest.Len(); n > cap(rows) {
			rows = make([]row, 0, n)
		}
	}
	model := k.field.Schema.ModelType
	for i := range n {
		v := dest
		if many {
			v = reflect.Indirect(dest.Index(i))
		}
		switch {
		case !v.IsValid() || stmt.Schema == nil || (v.Type() != model && !v.Type().ConvertibleTo(model)):
			return nil, invalid("%w: row %d of %T is neither a %s nor a map[string]any", gorm.ErrInvalidData, i, stmt.Dest, model)
		case !v.CanAddr():
			return nil, invalid("%w: cannot set the key of %T; pass a pointer", gorm.ErrInvalidValue, stmt.Dest)
		}
		rows = append(rows, row{owner: v, field: k.field.ReflectValueOf(stmt.Context, v)})
	}
	return rows, nil
}

// nameIn returns m's spelling of the key, or else the column's name.
func nameIn(m map[string]any, k *key) string {
	if _, ok := m[k.field.DBName]; !ok {
		for name := range m {
			if name == k.field.Name || strings.EqualFold(name, k.field.DBName) {
				return name
			}
		}
	}
	return k.field.DBName
}

// insertCopies runs create on copies of the caller's maps. On the originals, GORM
// would overwrite the keys with numbers counted up from LastInsertId, or append the
// rows of RETURNING to the caller's slice.
func insertCopies(db *gorm.DB, create func(*gorm.DB), k *key, rows []row) {
	column := k.field.DBName
	copies := make([]map[string]any, len(rows))
	for i, r := range rows {
		copies[i] = maps.Clone(r.entries)
		delete(copies[i], r.name)
		copies[i][column] = r.entries[r.name]
	}
	dest := db.Statement.Dest
	db.Statement.Dest = &copies
	create(db)
	db.Statement.Dest = dest

	returned := copies[len(rows):]
	if len(returned) != len(rows) || db.Error != nil {
		return
	}
	// Pass on the other columns that RETURNING gave, such as default values.
	for i, r := range rows {
		delete(returned[i], column)
		maps.Copy(r.entries, returned[i])
	}
}
