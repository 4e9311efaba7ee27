package gormid

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/allot/allot/internal/ops/keycheck"
)

// A registry knows which key, if any, each insert on one database must fill.
type registry struct {
	plugin *Plugin
	models sync.Map // *schema.Schema to *key, which is nil if the model has not opted in
	tables sync.Map // plainName to *key
	guards sync.Map // guardKey to *keycheck.Guard, for inserts into another table than the model's own
}

func (r *registry) add(db *gorm.DB, a assignment) error {
	stmt := gorm.Statement{DB: db}
	if err := stmt.Parse(a.model); err != nil {
		return invalid("%T is not a model: %w", a.model, err)
	}
	k, err := r.record(stmt.Schema, a.source)
	if k == nil && err == nil {
		return invalid("%s has no allot struct tag; add one, or use Assign", stmt.Schema.Name)
	}
	return err
}

// keyOf returns the key of a model that was assigned a source or has a struct tag. For
// any other model it returns nil.
func (r *registry) keyOf(model *schema.Schema) (*key, error) {
	if known, ok := r.models.Load(model); ok {
		return known.(*key), nil
	}
	return r.record(model, nil)
}

// record works out the key of a model, and remembers it for the model and for its
// table. If src is nil, the struct tag names the source.
func (r *registry) record(model *schema.Schema, src *source) (*key, error) {
	k, err := r.describe(model, src)
	if err != nil {
		return nil, invalid("%s: %w", model.Name, err)
	}
	// An anonymous struct has no table of its own.
	if k != nil && model.Table != "" {
		first, _ := r.tables.LoadOrStore(plainName(model.Table), k)
		if first := first.(*key); first != k && !first.isCompatible(k.source) {
			return nil, invalid("%s and %s fill table %s from different sources, which would repeat IDs; give them the same one",
				first.field.Schema.Name, model.Name, model.Table)
		}
	}
	r.models.Store(model, k)
	return k, nil
}

func (r *registry) describe(model *schema.Schema, src *source) (*key, error) {
	field, tag, err := taggedField(model)
	if err != nil || (field == nil && src == nil) {
		return nil, err
	}
	if field = cmp.Or(field, model.PrioritizedPrimaryField); field == nil {
		return nil, errors.New("it has no single primary key; mark the field to fill with an allot struct tag")
	}
	s, err := r.plugin.resolve(*cmp.Or(src, &source{tag: tag}))
	if err != nil {
		return nil, err
	}
	k, err := newKey(field, s)
	if err == nil {
		k.guard = keycheck.NewGuard(s.ints)
	}
	return k, err
}

// taggedField returns the field that a model's allot struct tag refers to, if it
// has such a tag.
func taggedField(model *schema.Schema) (field *schema.Field, tag string, err error) {
	if isJoinTable(model.ModelType) {
		return nil, "", nil
	}
	var embedded string // the name of an embedded struct that has the tag
	for _, f := range model.Fields {
		name, tagged := f.Tag.Lookup("allot")
		outer, inherited := embeddedTag(model.ModelType, f.BindNames)
		if inherited {
			embedded = f.BindNames[0]
			if tagged || f == model.PrioritizedPrimaryField {
				name, tagged = outer, true
			}
		}
		switch {
		case !tagged:
			continue
		case !f.PrimaryKey:
			return nil, "", fmt.Errorf("%s has an allot struct tag but is not a primary key; fill it in a BeforeCreate hook", f.Name)
		case field != nil:
			return nil, "", fmt.Errorf("%s and %s both have an allot struct tag; keep one", field.Name, f.Name)
		}
		field, tag = f, strings.TrimSpace(name)
	}
	if field == nil && embedded != "" {
		return nil, "", fmt.Errorf("%s has an allot struct tag but does not hold the primary key; move the tag to the key", embedded)
	}
	return field, tag, nil
}

// embeddedTag returns the allot struct tag of an embedded struct, such as gorm.Model,
// that holds the field at path. If several have one, the outermost counts.
func embeddedTag(t reflect.Type, path []string) (string, bool) {
	for _, name := range path[:len(path)-1] {
		f, _ := t.FieldByName(name)
		if tag, ok := f.Tag.Lookup("allot"); ok {
			return tag, true
		}
		if t = f.Type; t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	return "", false
}

// isJoinTable recognises the struct that GORM generates for a many2many relation. GORM
// copies the struct tags of both sides' keys onto its fields, but those are foreign
// keys and must not be filled.
func isJoinTable(t reflect.Type) bool {
	if t.Name() != "" || t.NumField() == 0 {
		return false
	}
	owner := t.Field(t.NumField() - 1)
	return owner.Tag == `gorm:"-"` && owner.Type.Kind() == reflect.Struct
}

// find returns the key that stmt must fill, or nil. When a model is inserted into
// another model's table, the table's source is used, since IDs have to be unique
// within a table.
func (r *registry) find(stmt *gorm.Statement) (own *key, err error) {
	model, table := stmt.Schema, tableOf(stmt)
	if model != nil {
		if own, err = r.keyOf(model); err != nil {
			return nil, err
		}
		if own != nil && table == model.Table {
			return own, nil
		}
	}
	name := plainName(table)
	known, ok := r.tables.Load(name)
	// Table("shop.orders") is taken to mean the known table "orders", unless the model
	// has a source of its own, or itself names that table in another schema.
	_, bare, qualified := strings.Cut(name, ".")
	modelsOwnTable := model != nil && name == plainName(model.Table)
	if !ok && qualified && own == nil && !modelsOwnTable {
		known, ok = r.tables.Load(bare)
	}
	if !ok {
		return own, nil
	}
	k := known.(*key)
	if model == nil {
		return k, nil
	}
	field := model.FieldsByDBName[k.field.DBName]
	if field == nil {
		return nil, invalid("%s has no field for %s.%s, so the database would choose the ID; add one", model.ModelType, name, k.field.DBName)
	}
	modelKey, err := newKey(field, k.source)
	if err != nil {
		return nil, invalid("%s: %w", model.ModelType, err)
	}
	modelKey.guard = k.guard
	return modelKey, nil
}

// tableOf returns the table that stmt inserts into, as it was written.
func tableOf(stmt *gorm.Statement) string {
	if name := insertClause(stmt).Table.Name; name != "" && name != clause.CurrentTable {
		return name
	}
	if expr := stmt.TableExpr; expr != nil {
		if len(expr.Vars) == 0 {
			return expr.SQL
		}
		written := &gorm.Statement{DB: stmt.DB, Context: stmt.Context}
		expr.Build(written)
		return written.SQL.String()
	}
	return stmt.Table
}

func insertClause(stmt *gorm.Statement) clause.Insert {
	c, _ := stmt.Clauses["INSERT"].Expression.(clause.Insert)
	return c
}

// plainName strips a table's name of quotes, alias and letter case.
func plainName(table string) string {
	table, _, _ = strings.Cut(strings.TrimSpace(table), " ")
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(table, "`", ""), `"`, ""))
}
