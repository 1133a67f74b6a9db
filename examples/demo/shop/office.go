package shop

import (
	"context"
	"database/sql"
	"errors"
	"net/http"

	"github.com/poolwatch/poolwatch"
)

func (s *Shop) totalStock(r *http.Request) (any, error) {
	var units int
	err := s.Office.QueryRowContext(r.Context(), `SELECT sum(units) FROM stock`).Scan(&units)
	return units, err
}

// setStock is called by the warehouse's scanners, which upload in bursts.
func (s *Shop) setStock(r *http.Request) (any, error) {
	units := number(r.FormValue("units"))
	_, err := s.Office.ExecContext(r.Context(), `UPDATE stock SET units = $1 WHERE product_id = $2`, units, number(r.PathValue("id")))
	return units, err
}

// restock is retried by InTx if somebody else changes the row first.
func (s *Shop) restock(r *http.Request) (any, error) {
	options := &sql.TxOptions{Isolation: sql.LevelSerializable}
	return "restocked", poolwatch.InTx(r.Context(), s.Office, options, func(ctx context.Context, tx *sql.Tx) error {
		// Mistake (over_budget): no timeout, so it waits for as long as the row is locked.
		_, err := tx.ExecContext(ctx, `UPDATE stock SET units = units + 10 WHERE product_id = $1`, number(r.PathValue("id")))
		return err
	})
}

func (s *Shop) audit(r *http.Request) (_ any, err error) {
	ctx := r.Context()
	conn, err := s.Office.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer func() {
		_, reset := conn.ExecContext(context.WithoutCancel(ctx), `RESET default_transaction_read_only`)
		err = errors.Join(err, reset)
	}()
	if _, err := conn.ExecContext(ctx, `SET default_transaction_read_only = on`); err != nil {
		return nil, err
	}

	var units int
	if err := conn.QueryRowContext(ctx, `SELECT sum(units) FROM stock`).Scan(&units); err != nil {
		return nil, err
	}
	// Mistake (read_only_primary): a write, added later, on a session made read-only for safety.
	_, err = conn.ExecContext(ctx, `INSERT INTO audits (units) VALUES ($1)`, units)
	return units, err
}

func (s *Shop) priceList(r *http.Request) (any, error) {
	// Mistake (big_result): every price for every customer, all in memory.
	rows, err := s.Replica.QueryContext(r.Context(), `SELECT p.cents * (100 - c.discount) / 100 FROM customers c CROSS JOIN products p`)
	if err != nil {
		return nil, err
	}
	return collect(rows, func(cents *int) []any { return []any{cents} })
}

func (s *Shop) health(r *http.Request) (any, error) {
	// Mistake (many_pools): a new pool for each probe.
	db, err := poolwatch.OpenDB(s.config.Replica, s.with(poolwatch.WithName("replica"))...)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return "ok", db.PingContext(r.Context())
}
