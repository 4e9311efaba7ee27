// Package schema describes the shop's tables to ent.
package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/dialect/entsql"
	"entgo.io/ent/schema/edge"
	"entgo.io/ent/schema/field"
)

// id declares the key. Declaring it gives the builders the SetID method that entid
// needs, and the annotation leaves the column without AUTO_INCREMENT or an identity.
func id() ent.Field {
	return field.Int64("id").Immutable().Annotations(entsql.Annotation{Incremental: new(false)})
}

// Order is a customer's purchase.
type Order struct{ ent.Schema }

// Fields implements [ent.Interface].
func (Order) Fields() []ent.Field { return []ent.Field{id(), field.String("customer")} }

// Edges implements [ent.Interface].
func (Order) Edges() []ent.Edge { return []ent.Edge{edge.To("items", Item.Type)} }

// Item is a line of an order.
type Item struct{ ent.Schema }

// Fields implements [ent.Interface].
func (Item) Fields() []ent.Field { return []ent.Field{id(), field.String("product")} }

// Edges implements [ent.Interface].
func (Item) Edges() []ent.Edge {
	return []ent.Edge{edge.From("order", Order.Type).Ref("items").Unique()}
}
