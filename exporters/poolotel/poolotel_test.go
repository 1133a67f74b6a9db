package poolotel_test

import (
	"errors"
	"testing"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/poolwatch/poolwatch/exporters/poolotel"
)

func mustStart(t *testing.T) (stop func()) {
	t.Helper()
	stop, err := poolotel.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return stop
}

func TestStaleStopLeavesTheNextStartAlone(t *testing.T) {
	stop := mustStart(t)
	stop()
	mustStart(t)
	stop()
	if _, err := poolotel.Start(); !errors.Is(err, poolotel.ErrStarted) {
		t.Errorf("Start = %v, want ErrStarted", err)
	}
}

var errRefused = errors.New("refused")

type (
	refusingProvider struct{ noop.MeterProvider }
	refusingMeter    struct{ noop.Meter }
)

func (refusingProvider) Meter(string, ...metric.MeterOption) metric.Meter { return refusingMeter{} }

func (refusingMeter) RegisterCallback(metric.Callback, ...metric.Observable) (metric.Registration, error) {
	return nil, errRefused
}

func TestFailedStartCanBeRepeated(t *testing.T) {
	for i, opt := range []poolotel.Option{nil, poolotel.WithMeterProvider(nil), poolotel.WithTracerProvider(nil)} {
		if _, err := poolotel.Start(opt); err == nil {
			t.Fatalf("bad option %d was accepted", i)
		}
	}
	if _, err := poolotel.Start(poolotel.WithMeterProvider(refusingProvider{})); !errors.Is(err, errRefused) {
		t.Fatalf("Start = %v, want the provider's error", err)
	}
	mustStart(t)
}
