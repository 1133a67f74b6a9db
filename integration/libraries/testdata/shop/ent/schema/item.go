// Package schema declares the shop's entities to ent.
package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
)

// Item is a thing for sale.
type Item struct{ ent.Schema }

// Fields lists its columns.
func (Item) Fields() []ent.Field { return []ent.Field{field.String("name")} }
