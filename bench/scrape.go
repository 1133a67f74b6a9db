package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/poolwatch/poolwatch/exporters/poolpage"
)

// openFleet opens 100 pools that have each run so many distinct statements.
func openFleet(shapes int) ([]subject, error) {
	var fleet []subject
	texts := statements(shapes)
	for i := range 100 {
		s, err := openOurs(null{rows: 1}, fmt.Sprint("shard", i))
		if err == nil {
			fleet = append(fleet, s)
			err = routes(context.Background(), s, texts, 20)(shapes / 10)
		}
		if err != nil {
			closeAll(fleet...)
			return nil, err
		}
	}
	return fleet, nil
}

func get(h http.Handler, url string) work {
	return each(func(int) error {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
		if w.Code != http.StatusOK {
			return fmt.Errorf("%s: status %d: %s", url, w.Code, w.Body)
		}
		return nil
	})
}

func benchScrape(r *report) error {
	fleet, err := openFleet(5000)
	if err != nil {
		return err
	}
	defer closeAll(fleet...)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for _, s := range fleet {
		if err := hold(ctx, s.db, 10); err != nil {
			return err
		}
	}
	r.table("100 pools with 5,000 shapes each and 1,000 connections held. The target is 50 ms.",
		"Request", "Milliseconds", "QueryRow meanwhile, median ns", "99.9th percentile")
	page := poolpage.Handler()
	query := queryRow(ctx, fleet[0], statements(500))
	for _, req := range []struct {
		name string
		work work
	}{
		{"Scrape", get(promhttp.HandlerFor(registry(), promhttp.HandlerOpts{}), "/")},
		{"Live page", get(page, "/")},
		{"Live page as JSON", get(page, "/?format=json")},
	} {
		all, err := interleave(r.budget, 0, req.work)
		if err != nil {
			return err
		}
		during, err := meanwhile(req.work, query)
		if err != nil {
			return err
		}
		ms := all[0].median() / 1e6
		r.row(req.name, verdict(fmt.Sprintf("%.0f", ms), ms <= 50), fmt.Sprintf("%.0f", during.median()), fmt.Sprintf("%.0f", during.quantile(0.999)))
	}
	return nil
}

// meanwhile times single operations of w while background does a few.
func meanwhile(background, w work) (s samples, _ error) {
	done := make(chan error, 1)
	go func() { done <- background(5) }()
	for {
		start := time.Now()
		if err := w(1); err != nil {
			return nil, err
		}
		s = append(s, float64(time.Since(start)))
		select {
		case err := <-done:
			return s, err
		default:
		}
	}
}
