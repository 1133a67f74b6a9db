package poolprom_test

import (
	"context"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/prometheus/common/expfmt"
	"go.opentelemetry.io/otel/trace"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolprom"
	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

func traced(id byte, flags trace.TraceFlags) context.Context {
	return trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{id}, SpanID: trace.SpanID{id}, TraceFlags: flags,
	}))
}

func TestSlowSampledPinsBecomeExemplars(t *testing.T) {
	poolprom.NewCollector()
	synctest.Test(t, func(t *testing.T) {
		p := watchtest.OpenDB(t, fake{})
		twin := watchtest.OpenDB(t, fake{}, poolwatch.WithName(p.Name))
		hold(traced(1, trace.FlagsSampled), p.DB, 99*time.Millisecond)
		hold(traced(2, trace.FlagsSampled), p.DB, 200*time.Millisecond)
		hold(traced(3, trace.FlagsSampled), twin.DB, 250*time.Millisecond)
		hold(traced(4, 0), p.DB, 400*time.Millisecond)
		hold(t.Context(), p.DB, 800*time.Millisecond)
		hold(traced(5, trace.FlagsSampled), p.DB, 10*time.Minute)

		want := map[float64]byte{0.25: 3, 600: 5}
		h := gather(t, p.Name)["pin_duration_seconds kind=tx"].GetHistogram()
		if len(h.Exemplars) != len(want) {
			t.Errorf("native exemplars are %v, want %d", h.Exemplars, len(want))
		}
		lower := 0.0
		for _, b := range h.Bucket {
			if e := b.Exemplar; e != nil {
				v := e.GetValue()
				if v <= lower || v > b.GetUpperBound() ||
					e.Label[0].GetValue() != (trace.SpanID{want[v]}).String() || e.Label[1].GetValue() != (trace.TraceID{want[v]}).String() {
					t.Errorf("le=%v has %v", b.GetUpperBound(), e)
				}
				delete(want, v)
			}
			lower = b.GetUpperBound()
		}
		if len(want) > 0 {
			t.Errorf("no exemplar for %v", want)
		}

		var text strings.Builder
		for _, f := range gatherAll(t) {
			must(expfmt.MetricFamilyToOpenMetrics(&text, f))
		}
		if !regexp.MustCompile(`le="\+Inf"} 6 # {span_id="050+",trace_id="050+"} 600`).MatchString(text.String()) {
			t.Error("the OpenMetrics text lacks the exemplar of the last bucket")
		}

		check(twin.Close())
		if e := gather(t, p.Name)["pin_duration_seconds kind=tx"].GetHistogram().Exemplars[0]; e.GetValue() != 0.2 {
			t.Errorf("a closed pool's exemplar remains: %v", e)
		}
	})
}

func TestClosedPoolIsReleasedWithoutAScrape(t *testing.T) {
	poolprom.NewCollector()
	db := must(poolwatch.OpenDB(fake{}, poolwatch.WithName(t.Name())))
	var pool weak.Pointer[instrument.Pool]
	for _, p := range instrument.Pools() {
		if p.Name() == t.Name() {
			pool = weak.Make(p)
		}
	}
	hold(traced(1, trace.FlagsSampled), db, 100*time.Millisecond)
	if pool.Value() == nil || !poolprom.HasExemplars(pool) {
		t.Fatal("no exemplar was kept")
	}
	check(db.Close())
	testenv.Eventually(t, func() bool {
		runtime.GC()
		return pool.Value() == nil && !poolprom.HasExemplars(pool)
	}, "the pool or its exemplars are still held")
}

func TestFastPinAllocatesNothingMore(t *testing.T) {
	poolprom.NewCollector()
	p := watchtest.OpenDB(t, fake{})
	allocs := func(ctx context.Context) float64 {
		return testing.AllocsPerRun(200, func() { must(p.ExecContext(ctx, "select 1")) })
	}
	if with, without := allocs(traced(1, trace.FlagsSampled)), allocs(context.Background()); with > without {
		t.Errorf("%v allocations in a trace, %v outside", with, without)
	}
}
