package gormid

import (
	"context"
	"reflect"
	"slices"

	"gorm.io/gorm/schema"
)

// prefetch takes the IDs that w's associations will need, on SQLite only. SQLite has
// one write lock. Once GORM's transaction holds it, reserving more IDs from the same
// file would wait for that transaction, which is waiting for the IDs.
func (r *registry) prefetch(w *write) {
	stmt := w.stmt
	if w.parent != nil || !hasAssociations(stmt) || !hasDialect(stmt.Dialector, "sqlite") {
		return
	}
	n := keylessCounter{registry: r, ctx: stmt.Context, seen: map[any]bool{}, need: map[*key]int{}}
	n.visit(stmt.Schema, stmt.ReflectValue, nil)
	w.prefetched = map[*key][]int64{}
	for k, count := range n.need {
		// Errors are ignored here, since GORM may not save this association at all. If it
		// does, that insert meets the same error and reports it.
		if k.guard.Due() && k.check(stmt, k.guard, k.field.Schema.Table) != nil {
			continue
		}
		if ids, err := k.takeIDs(stmt.Context, count); err == nil {
			w.prefetched[k] = ids
		}
	}
}

// A keylessCounter walks through associations, and counts the rows that need a key.
type keylessCounter struct {
	registry *registry
	ctx      context.Context
	seen     map[any]bool // pointers to structs, since associations may form a cycle
	need     map[*key]int
}

func (n keylessCounter) visit(model *schema.Schema, v reflect.Value, k *key) {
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
			k, _ := n.registry.keyOf(rel.FieldSchema) // a mistake shows when the association is saved
			n.visit(rel.FieldSchema, rel.Field.ReflectValueOf(n.ctx, v), k)
		}
	}
}

func relations(model *schema.Schema) []*schema.Relationship {
	r := &model.Relationships
	return slices.Concat(r.BelongsTo, r.HasOne, r.HasMany, r.Many2Many)
}

// takeIDs returns n IDs for w's key: those that prefetch took, or else new ones.
func (w *write) takeIDs(n int) ([]int64, error) {
	root := w
	for root.parent != nil {
		root = root.parent
	}
	if ids := root.prefetched[w.key]; w != root && len(ids) >= n {
		root.prefetched[w.key] = ids[n:]
		return ids[:n], nil
	}
	return w.key.takeIDs(w.stmt.Context, n)
}
