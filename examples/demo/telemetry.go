package main

import (
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/poolwatch/poolwatch/exporters/poolotel"
	"github.com/poolwatch/poolwatch/exporters/poolpage"
	"github.com/poolwatch/poolwatch/exporters/poolprom"
)

const (
	metricsPath = "/metrics"
	pagePath    = "/debug/pools/"
	profilePath = pagePath + "profile"
)

// monitor serves the metrics and the live page.
func monitor() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(poolprom.NewCollector())

	mux := http.NewServeMux()
	mux.Handle(metricsPath, promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	mux.Handle(pagePath, poolpage.Handler())
	mux.Handle("/{$}", http.RedirectHandler(pagePath, http.StatusFound))
	return mux
}

// startOTLP sends spans and metrics over OTLP/HTTP, as the OTEL_ variables say.
func startOTLP(ctx context.Context, monitorURL string, undo *cleanup) error {
	service, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "shop"),
		attribute.String("service.instance.id", strings.TrimPrefix(monitorURL, "http://")),
	), resource.WithFromEnv())
	if err != nil {
		return err
	}
	spans, err := otlptracehttp.New(ctx)
	if err != nil {
		return err
	}
	tracers := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(spans))
	undo.add(tracers.Shutdown)
	otel.SetTracerProvider(tracers)

	metrics, err := otlpmetrichttp.New(ctx)
	if err != nil {
		return err
	}
	var pace []sdkmetric.PeriodicReaderOption
	if os.Getenv("OTEL_METRIC_EXPORT_INTERVAL") == "" {
		pace = append(pace, sdkmetric.WithInterval(5*time.Second)) // the SDK's minute is long for a demo
	}
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithResource(service), sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics, pace...)))
	otel.SetMeterProvider(meters)

	stop, err := poolotel.Start()
	if err != nil {
		return err
	}
	undo.add(func(ctx context.Context) error {
		defer stop() // after the last export, which still reads the pools
		return meters.Shutdown(ctx)
	})
	return nil
}

// traced gives each request the span that its queries go under, as otelhttp would.
func traced(next http.Handler) http.Handler {
	tracer := otel.Tracer("shop")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, span := tracer.Start(r.Context(), r.Method, trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		r = r.WithContext(ctx)
		next.ServeHTTP(w, r)
		span.SetName(r.Pattern)
	})
}
