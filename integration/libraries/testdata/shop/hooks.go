package app

import (
	"context"

	"shop/ent"
	"shop/ent/hook"
)

// Every statement passes through these two, so neither may be its site.

func passMutation(next ent.Mutator) ent.Mutator {
	return hook.ItemFunc(func(ctx context.Context, m *ent.ItemMutation) (ent.Value, error) {
		return next.Mutate(ctx, m)
	})
}

func passQuery(next ent.Querier) ent.Querier {
	return ent.QuerierFunc(func(ctx context.Context, q ent.Query) (ent.Value, error) {
		return next.Query(ctx, q)
	})
}
