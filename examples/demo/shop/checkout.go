package shop

import (
	"context"
	"fmt"
	"net/http"
)

func (s *Shop) checkout(r *http.Request) (any, error) {
	ctx, customer := r.Context(), number(r.FormValue("customer"))
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()

	var cents int
	if err := tx.QueryRowContext(ctx, `SELECT cents FROM products WHERE id = $1`, number(r.FormValue("product"))).Scan(&cents); err != nil {
		return nil, err
	}
	// Mistake (call_in_tx): the transaction keeps its connection for as long as the provider
	// takes. On a slow day that is an idle_pin, and in a rush on such a day, pool_stalled.
	if err := s.charge(ctx, cents); err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO payments (customer_id, cents) VALUES ($1, $2)`, customer, cents); err != nil {
		return nil, err
	}
	return cents, tx.Commit()
}

func (s *Shop) charge(ctx context.Context, cents int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("%s/charge?cents=%d", s.config.PaymentsURL, cents), nil)
	if err != nil {
		return err
	}
	resp, err := s.payments.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("payment refused: %s", resp.Status)
	}
	return nil
}
