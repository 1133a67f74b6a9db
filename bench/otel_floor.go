package main

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/poolwatch/poolwatch/instrument"
)

// sdkOnly is a bare Exec followed by the calls on the SDK that poolotel must make
// for it, with every attribute made beforehand. No exporter can add less.
func sdkOnly(ctx context.Context, bare subject, texts []string, tracers trace.TracerProvider) work {
	meter, buckets := newMeters().Meter("floor"), metric.WithExplicitBucketBoundaries(instrument.Bounds()...)
	queryTime, errQuery := meter.Float64Histogram("query", buckets)
	pinTime, errPin := meter.Float64Histogram("pin", buckets)
	if err := errors.Join(errQuery, errPin); err != nil {
		return func(int) error { return err }
	}
	system, pool := attribute.String("db.system.name", "postgresql"), attribute.String("db.client.connection.pool.name", "bench")
	ofPin := []metric.RecordOption{metric.WithAttributes(pool, attribute.String("poolwatch.pin.kind", "exec"))}
	ofQuery, ofSpan := make([][]metric.RecordOption, len(texts)), make([][]attribute.KeyValue, len(texts))
	for i, text := range texts {
		ofQuery[i] = []metric.RecordOption{metric.WithAttributes(system, pool, attribute.String("db.query.summary", fmt.Sprint("SELECT orders_", i)))}
		ofSpan[i] = []attribute.KeyValue{
			system, pool, attribute.String("db.query.text", text),
			attribute.String("code.file.path", "/src/shop/bench/paths.go"), attribute.Int("code.line.number", 50),
		}
	}
	tracer, client := tracers.Tracer("floor"), []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}
	sampled := trace.SpanContextFromContext(ctx).IsSampled()
	return each(func(i int) error {
		n := i % len(texts)
		_, err := bare.db.ExecContext(ctx, texts[n], i)
		if sampled {
			_, span := tracer.Start(ctx, "SELECT orders", client...)
			span.SetAttributes(ofSpan[n]...)
			span.End()
		}
		queryTime.Record(context.Background(), 1e-7, ofQuery[n]...)
		pinTime.Record(context.Background(), 1e-7, ofPin...)
		return err
	})
}
