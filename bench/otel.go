package main

import (
	"context"
	"database/sql"
	"fmt"

	xsam "github.com/XSAM/otelsql"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/poolwatch/poolwatch/exporters/poolotel"
)

func benchOtel(r *report) error {
	r.table("With poolotel: nanoseconds (and allocations) added. The target is a ratio of 0.5 to XSAM.",
		"Path", "Metrics", "XSAM", "Ratio", "Metrics and sampled spans", "XSAM", "Ratio")
	sdk := sdktrace.NewTracerProvider(sdktrace.WithSyncer(tracetest.NewNoopExporter()))
	for _, p := range append([]path{{name: "Floor of Exec: the SDK alone"}}, paths...) {
		cells := []string{p.name}
		for _, tracers := range []trace.TracerProvider{noop.NewTracerProvider(), sdk} {
			c, err := compareOtel(r, p, tracers)
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			cells = append(cells, c.cell(1), c.cell(2), ratio(c.nanos[1], c.nanos[2]))
		}
		r.row(cells...)
	}
	return nil
}

func compareOtel(r *report, p path, tracers trace.TracerProvider) (comparison, error) {
	stop, err := poolotel.Start(poolotel.WithMeterProvider(newMeters()), poolotel.WithTracerProvider(tracers))
	if err != nil {
		return comparison{}, err
	}
	defer stop()
	d, texts := null{rows: 1}, statements(500)
	ours, err := openOurs(d, "bench")
	if err != nil {
		return comparison{}, err
	}
	bare, peer := pooled(sql.OpenDB(d)), pooled(xsam.OpenDB(d, xsam.WithMeterProvider(newMeters()), xsam.WithTracerProvider(tracers)))
	defer closeAll(bare, ours, peer)
	ctx, parent := tracers.Tracer("bench").Start(context.Background(), "request")
	defer parent.End()
	if p.make == nil {
		return compare(r.budget, exec(ctx, bare, texts), sdkOnly(ctx, bare, texts, tracers), exec(ctx, peer, texts))
	}
	return compare(r.budget, p.make(ctx, bare, texts), p.make(ctx, ours, texts), p.make(ctx, peer, texts))
}
