package gormid

import (
	"context"
	"reflect"
	"slices"

	"gorm.io/gorm/schema"
)

// drawAhead takes the IDs that w's associations will need. SQLite has one write
// lock, so once GORM's transaction has begun, a refill from the same file would
// wait for the insert that is waiting for it.
func (c *catalog) drawAhead(w *write) {
	stmt := w.stmt
	if w.parent != nil || !hasRelations(stmt) || !speaks(stmt.Dialector, "sqlite") {
		return
	}
	n := census{catalog: c, ctx: stmt.Context, seen: map[any]bool{}, need: map[*key]int{}}
	n.visit(stmt.Schema, stmt.ReflectValue, nil)
	w.ahead = map[*key][]int64{}
	for k, count := range n.need {
		// The association may not be saved at all. If it is, it reports the error.
		if k.guard.Due() && k.check(stmt, k.guard, k.field.Schema.Table) != nil {
			continue
		}
		if ids, err := k.draw(stmt.Context, count); err == nil {
			w.ahead[k] = ids
		}
	}
}

// A census counts the associated rows that have no key.
type census struct {
	catalog *catalog
	ctx     context.Context
	seen    map[any]bool // pointers to structs, since associations may form a cycle
	need    map[*key]int
}

func (n census) visit(model *schema.Schema, v reflect.Value, k *key) {
	if v = reflect.Indirect(v); v.Kind() == reflect.Slice || v.Kind() == reflect.Array {
		for i := range v.Len() {
			n.visit(model, v.Index(i), k)
		}
		return
	}
	if !v.CanAddr() || v.Type() != model.ModelType || n.seen[v.Addr().Interface()] {
		return
	}
	n.seen[v.Addr().Interface()] = true
	if k != nil {
		if _, zero := k.field.ValueOf(n.ctx, v); zero {
			n.need[k]++
		}
	}
	for _, rel := range relations(model) {
		if _, zero := rel.Field.ValueOf(n.ctx, v); !zero {
			k, _ := n.catalog.own(rel.FieldSchema) // a mistake shows when the association is saved
			n.visit(rel.FieldSchema, rel.Field.ReflectValueOf(n.ctx, v), k)
		}
	}
}

func relations(model *schema.Schema) []*schema.Relationship {
	r := &model.Relationships
	return slices.Concat(r.BelongsTo, r.HasOne, r.HasMany, r.Many2Many)
}

// draw returns n IDs of w's key: those drawn ahead, or else new ones.
func (w *write) draw(n int) ([]int64, error) {
	root := w
	for root.parent != nil {
		root = root.parent
	}
	if ids := root.ahead[w.key]; w != root && len(ids) >= n {
		root.ahead[w.key] = ids[n:]
		return ids[:n], nil
	}
	return w.key.draw(w.stmt.Context, n)
}
