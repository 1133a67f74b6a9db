package main

import (
	"context"
	"database/sql"
	"fmt"
)

// load is the size of an application.
type load struct{ held, shapes, routes int }

// benchScale checks that the cost of a query does not grow with the application.
func benchScale(r *report) error {
	loads := []load{{10, 90, 40}, {100, 900, 400}, {1000, 9000, 4000}}
	r.table("Nanoseconds added to each query of a request as the application grows. The last row is past the limits on shapes and scope names.",
		"Transactions held", "Shapes", "Routes", "Added")
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var works []work
	for i, l := range loads {
		ours, err := openOurs(null{rows: 1}, fmt.Sprint("scale", i))
		if err != nil {
			return err
		}
		for _, s := range []subject{pooled(sql.OpenDB(null{rows: 1})), ours} {
			defer closeAll(s)
			if err := hold(ctx, s.db, l.held); err != nil {
				return err
			}
			w := routes(context.Background(), s, statements(l.shapes), l.routes)
			if err := w(2 * l.shapes); err != nil {
				return err
			}
			works = append(works, w)
		}
	}
	all, err := interleave(r.budget, batch, works...)
	if err != nil {
		return err
	}
	for i, l := range loads {
		r.row(fmt.Sprint(l.held), fmt.Sprint(l.shapes), fmt.Sprint(l.routes), fmt.Sprintf("%+.0f", all[2*i+1].over(all[2*i])/10))
	}
	return nil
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
