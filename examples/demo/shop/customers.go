package shop

import "net/http"

func (s *Shop) signUp(r *http.Request) (any, error) {
	id := number(r.FormValue("id"))
	_, err := s.DB.ExecContext(r.Context(), `INSERT INTO customers (id, name, discount) VALUES ($1, $2, 0)`, id, r.FormValue("name"))
	return id, err
}

func (s *Shop) putCart(r *http.Request) (any, error) {
	product := number(r.FormValue("product"))
	_, err := s.DB.ExecContext(r.Context(), `
		INSERT INTO carts (customer_id, product_id) VALUES ($1, $2)
		ON CONFLICT (customer_id) DO UPDATE SET product_id = excluded.product_id`, number(r.PathValue("id")), product)
	return product, err
}

func (s *Shop) rename(r *http.Request) (any, error) {
	ctx, id := r.Context(), number(r.PathValue("id"))
	if _, err := s.DB.ExecContext(ctx, `UPDATE customers SET name = $1 WHERE id = $2`, r.FormValue("name"), id); err != nil {
		return nil, err
	}
	var name string
	// Mistake (stale_read): a replica may still have the old name.
	err := s.Replica.QueryRowContext(ctx, `SELECT name FROM customers WHERE id = $1`, id).Scan(&name)
	return name, err
}
