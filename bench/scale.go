package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// load is the size of an application.
type load struct{ held, shapes, routes int }

// benchScale checks that the cost of a query does not grow with the application.
func benchScale(r *report) error {
	r.table("Nanoseconds added to each query of a request as the application grows. The last row is past the limits on shapes and scope names.",
		"Transactions held", "Shapes", "Routes", "poolwatch", "uptrace", "Ratio")
	for _, l := range []load{{1, 50, 4}, {10, 500, 40}, {100, 5000, 400}, {1000, 50000, 4000}} {
		c, err := compare(r.budget, l.setUp)
		if err != nil {
			return err
		}
		r.row(fmt.Sprint(l.held), fmt.Sprint(l.shapes), fmt.Sprint(l.routes),
			fmt.Sprintf("%+.0f", c.nanos[1]/10), fmt.Sprintf("%+.0f", c.nanos[2]/10), fmt.Sprintf("%.2f", c.nanos[1]/c.nanos[2]))
	}
	return nil
}

func (l load) setUp(t *trial) error {
	subjects, err := openLightest(null{rows: 1})
	t.own(subjects...)
	ctx, cancel := context.WithCancel(context.Background())
	t.cleanup(cancel)
	texts := statements(l.shapes)
	for _, s := range subjects {
		w := routes(context.Background(), s, texts, l.routes)
		t.add(w)
		err = errors.Join(err, hold(ctx, s.db, l.held), w(l.shapes/2)) // each statement five times
	}
	return err
}

// hold begins n transactions, each on a goroutine of its own, which end with ctx.
func hold(ctx context.Context, db *sql.DB, n int) error {
	db.SetMaxOpenConns(n + 16)
	errs := make(chan error)
	for range n {
		go func() {
			_, err := db.BeginTx(ctx, nil)
			errs <- err
		}()
		if err := <-errs; err != nil {
			return err
		}
	}
	return nil
}
