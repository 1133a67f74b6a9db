// Package otel_test runs poolotel against PostgreSQL, the real SDK and the
// OTLP/HTTP exporters. Start is process-wide, so no test here is parallel.
package otel_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	metricpb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/poolwatch/poolwatch/exporters/poolotel"
)

const poolKey = "db.client.connection.pool.name"

// backend is a pair of providers, and the receiver on loopback that they export to.
type backend struct {
	t       *testing.T
	meters  *sdkmetric.MeterProvider
	tracers *sdktrace.TracerProvider

	mu      sync.Mutex
	wire    []byte // every request's body
	metrics metricpb.MetricsData
	spans   []*tracepb.Span
}

func newBackend(t *testing.T, opts ...sdkmetric.PeriodicReaderOption) *backend {
	b := &backend{t: t}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	metrics, err := otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(server.URL+"/v1/metrics"))
	check(t, err)
	spans, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(server.URL+"/v1/traces"))
	check(t, err)
	b.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics, opts...)))
	b.tracers = sdktrace.NewTracerProvider(sdktrace.WithBatcher(spans))
	t.Cleanup(func() {
		check(t, b.meters.Shutdown(context.Background()))
		check(t, b.tracers.Shutdown(context.Background()))
	})
	return b
}

func started(t *testing.T, opts ...poolotel.Option) *backend {
	b := newBackend(t)
	b.start(opts...)
	return b
}

func (b *backend) start(opts ...poolotel.Option) (stop func()) {
	stop, err := poolotel.Start(append([]poolotel.Option{poolotel.WithMeterProvider(b.meters), poolotel.WithTracerProvider(b.tracers)}, opts...)...)
	check(b.t, err)
	b.t.Cleanup(stop)
	return stop
}

// request starts a span that the test's end ends, unless the test does.
func (b *backend) request() (context.Context, trace.Span) {
	ctx, span := b.tracers.Tracer("test").Start(context.Background(), "request")
	b.t.Cleanup(func() { span.End() })
	return ctx, span
}

// ServeHTTP reads export requests as the Data messages, which OTLP keeps identical on the wire.
func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var traces tracepb.TracesData
	var into proto.Message = &traces
	if r.URL.Path == "/v1/metrics" {
		into = &b.metrics
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = proto.Unmarshal(body, into)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.wire = append(b.wire, body...)
	for _, resource := range traces.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			b.spans = append(b.spans, scope.Spans...)
		}
	}
}

// ended returns the spans that have ended, in that order.
func (b *backend) ended() []*tracepb.Span {
	check(b.t, b.tracers.ForceFlush(context.Background()))
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.spans)
}

// expectSpans returns the ended spans, which must have these names.
func (b *backend) expectSpans(names ...string) []*tracepb.Span {
	b.t.Helper()
	spans := b.ended()
	var got []string
	for _, s := range spans {
		got = append(got, s.Name)
	}
	if !slices.Equal(got, names) {
		b.t.Fatalf("spans %q, want %q", got, names)
	}
	return spans
}

// point is a data point of any type. A histogram's value is its count.
type point struct {
	name, kind, unit string
	attrs            attrs
	value, sum       float64
	exemplars        []*metricpb.Exemplar
}

type points []point

// collect exports the metrics now and returns those of one pool.
func (b *backend) collect(pool string) (found points) {
	check(b.t, b.meters.ForceFlush(context.Background()))
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, resource := range b.metrics.ResourceMetrics {
		for _, scope := range resource.ScopeMetrics {
			for _, m := range scope.Metrics {
				found = append(found, pointsOf(m)...)
			}
		}
	}
	b.metrics.Reset()
	return slices.DeleteFunc(found, func(p point) bool { return p.attrs[poolKey] != pool && p.attrs["pool"] != pool })
}

func pointsOf(m *metricpb.Metric) (all points) {
	kind := "gauge"
	if m.GetSum().GetIsMonotonic() {
		kind = "counter"
	} else if m.GetSum() != nil {
		kind = "updowncounter"
	}
	for _, p := range slices.Concat(m.GetSum().GetDataPoints(), m.GetGauge().GetDataPoints()) {
		all = append(all, point{m.Name, kind, m.Unit, attrsOf(p.Attributes), float64(p.GetAsInt()) + p.GetAsDouble(), 0, nil})
	}
	for _, p := range m.GetHistogram().GetDataPoints() {
		all = append(all, point{m.Name, "histogram", m.Unit, attrsOf(p.Attributes), float64(p.Count), p.GetSum(), p.Exemplars})
	}
	for _, p := range m.GetExponentialHistogram().GetDataPoints() {
		all = append(all, point{m.Name, "exponential", m.Unit, attrsOf(p.Attributes), float64(p.Count), p.GetSum(), p.Exemplars})
	}
	return all
}

// named returns the points of a metric that have the wanted attributes.
func (ps points) named(name string, want attrs) points {
	return slices.DeleteFunc(slices.Clone(ps), func(p point) bool { return p.name != name || !p.attrs.has(want) })
}

// expect checks that there are such points, and their total.
func (ps points) expect(t *testing.T, name string, with attrs, want float64) {
	t.Helper()
	var total float64
	found := ps.named(name, with)
	for _, p := range found {
		total += p.value
	}
	if len(found) == 0 || total != want {
		t.Errorf("%s%v = %v in %d series, want %v", name, with, total, len(found), want)
	}
}

type attrs map[string]string

func attrsOf(kvs []*commonpb.KeyValue) attrs {
	a := attrs{}
	for _, kv := range kvs {
		switch v := kv.Value.Value.(type) {
		case *commonpb.AnyValue_IntValue:
			a[kv.Key] = fmt.Sprint(v.IntValue)
		case *commonpb.AnyValue_DoubleValue:
			a[kv.Key] = fmt.Sprint(v.DoubleValue)
		default:
			a[kv.Key] = kv.Value.GetStringValue()
		}
	}
	return a
}

// has reports whether a has the wanted values. An empty one must be absent.
func (a attrs) has(want attrs) bool {
	for k, v := range want {
		if got, ok := a[k]; got != v || ok == (v == "") {
			return false
		}
	}
	return true
}

func expectAttrs(t *testing.T, kvs []*commonpb.KeyValue, want attrs) {
	t.Helper()
	if got := attrsOf(kvs); !got.has(want) {
		t.Errorf("attributes %v, want among them %v", got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
