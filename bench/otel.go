package main

import (
	"context"
	"database/sql"
	"fmt"

	xsam "github.com/XSAM/otelsql"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/poolwatch/poolwatch/exporters/poolotel"
)

func newTracers() trace.TracerProvider {
	return sdktrace.NewTracerProvider(sdktrace.WithSyncer(tracetest.NewNoopExporter()))
}

func benchOtel(r *report) error {
	for _, setup := range []struct {
		name    string
		tracers trace.TracerProvider
	}{
		{"metrics", otel.GetTracerProvider()}, // never set

		{"metrics and sampled spans", newTracers()},
	} {
		r.table("With poolotel, "+setup.name+": nanoseconds (and allocations) added. The target is a ratio of 0.5 to XSAM.",
			"Path", "poolwatch", "XSAM", "Ratio", "Floor", "Floor's ratio")
		for _, p := range paths {
			c, err := compare(r.budget, func(t *trial) error { return setUpOtel(t, p, setup.tracers) })
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			floor, share := "", ""
			if p.events != (events{}) {
				floor, share = c.cell(3), fmt.Sprintf("%.2f", c.nanos[3]/c.nanos[2])
			}
			r.row(p.name, c.cell(1), c.cell(2), ratio(c.nanos[1], c.nanos[2]), floor, share)
		}
	}
	return nil
}

func setUpOtel(t *trial, p path, tracers trace.TracerProvider) error {
	stop, err := poolotel.Start(poolotel.WithMeterProvider(newMeters()), poolotel.WithTracerProvider(tracers))
	if err != nil {
		return err
	}
	t.cleanup(stop)
	d, texts := null{rows: 1}, statements(500)
	ours, err := openOurs(d, "bench")
	if err != nil {
		return err
	}
	subjects := []subject{pooled(sql.OpenDB(d)), ours, pooled(xsam.OpenDB(d, xsam.WithMeterProvider(newMeters()), xsam.WithTracerProvider(tracers)))}
	t.own(subjects...)
	ctx, parent := tracers.Tracer("bench").Start(context.Background(), "request")
	t.cleanup(func() { parent.End() })
	for _, s := range subjects {
		t.add(p.make(ctx, s, texts))
	}
	if p.events == (events{}) {
		return nil
	}
	f, err := newFloor(tracers, texts)
	t.add(f.after(ctx, t.works[0], p.events))
	return err
}
