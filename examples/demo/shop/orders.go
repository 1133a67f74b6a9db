package shop

import (
	"errors"
	"net/http"
)

type order struct {
	ID, ProductID   int
	Status, Product string
}

func (o *order) fields() []any { return []any{&o.ID, &o.ProductID, &o.Status} }

func (s *Shop) listOrders(r *http.Request) (any, error) {
	ctx := r.Context()
	rows, err := s.DB.QueryContext(ctx, `SELECT id, product_id, status FROM orders ORDER BY id DESC LIMIT 30`)
	if err != nil {
		return nil, err
	}
	orders, err := collect(rows, (*order).fields)
	if err != nil {
		return nil, err
	}
	for i, o := range orders {
		// Mistake (repeated_query): one query for each order, where a join would do.
		if err := s.DB.QueryRowContext(ctx, `SELECT name FROM products WHERE id = $1`, o.ProductID).Scan(&orders[i].Product); err != nil {
			return nil, err
		}
	}
	return orders, nil
}

func (s *Shop) archive(r *http.Request) (any, error) {
	// Mistake (deep_offset): fine for page 2, but a crawler follows every link.
	rows, err := s.DB.QueryContext(r.Context(), `SELECT id, product_id, status FROM orders ORDER BY id LIMIT 20 OFFSET $1`, 20*number(r.FormValue("page")))
	if err != nil {
		return nil, err
	}
	return collect(rows, (*order).fields)
}

func (s *Shop) invoice(r *http.Request) (any, error) {
	ctx := r.Context()
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()

	var o order
	if err := tx.QueryRowContext(ctx, `SELECT id, product_id, status FROM orders WHERE id = $1`, number(r.PathValue("id"))).Scan(o.fields()...); err != nil {
		return nil, err
	}
	// Mistake (nested_checkout): s.DB, where tx was meant.
	if err := s.DB.QueryRowContext(ctx, `SELECT name FROM products WHERE id = $1`, o.ProductID).Scan(&o.Product); err != nil {
		return nil, err
	}
	return o, tx.Commit()
}

func (s *Shop) cancelOrder(r *http.Request) (any, error) {
	ctx, id := r.Context(), number(r.PathValue("id"))
	// Mistake (leaked_pin): no deferred Rollback, and one early return forgets it.
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	var status string
	if err := tx.QueryRowContext(ctx, `SELECT status FROM orders WHERE id = $1`, id).Scan(&status); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	if status == "shipped" {
		return "too late", nil
	}
	if _, err := tx.ExecContext(ctx, `UPDATE orders SET status = 'cancelled' WHERE id = $1`, id); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return "cancelled", tx.Commit()
}

func (s *Shop) shipOrders(r *http.Request) (any, error) {
	ctx := r.Context()
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()

	rows, err := tx.QueryContext(ctx, `SELECT id FROM orders WHERE status = 'paid'`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id int
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		// Mistake (conn_busy): the connection is still sending the rows above.
		if _, err := tx.ExecContext(ctx, `UPDATE orders SET status = 'shipped' WHERE id = $1`, id); err != nil {
			return nil, err
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return "shipped", tx.Commit()
}
