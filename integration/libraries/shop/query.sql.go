package shop

import "context"

const fillItems = `-- name: FillItems :exec
INSERT INTO items SELECT n, 'item ' || n FROM generate_series(1, $1::int) n
`

// FillItems stores n items.
func (q *Queries) FillItems(ctx context.Context, n int) error {
	_, err := q.db.ExecContext(ctx, fillItems, n)
	return err
}

const getItem = `-- name: GetItem :one
SELECT id, name FROM items WHERE id = $1
`

// GetItem reads one item.
func (q *Queries) GetItem(ctx context.Context, id int) (Item, error) {
	var i Item
	err := q.queryRow(ctx, q.getItemStmt, getItem, id).Scan(&i.ID, &i.Name)
	return i, err
}
