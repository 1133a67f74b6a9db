package poolotel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/semconv/v1.45.0/dbconv"

	"github.com/poolwatch/poolwatch/instrument"
)

// slow is the duration from which a measurement can become an exemplar.
const slow = 10 * time.Millisecond

// histograms are recorded as things happen: OpenTelemetry cannot observe one.
type histograms struct {
	queryTime, pinTime, dialTime metric.Float64Histogram
	rows                         metric.Int64Histogram // nil unless asked for
}

func (e *exporter) createHistograms(m metric.Meter) error {
	buckets := metric.WithExplicitBucketBoundaries(instrument.Bounds()...)
	query, queryErr := dbconv.NewClientOperationDuration(m, buckets)
	pin, pinErr := dbconv.NewClientConnectionUseTime(m, buckets)
	dial, dialErr := dbconv.NewClientConnectionCreateTime(m, buckets)
	e.queryTime, e.pinTime, e.dialTime = query.Inst(), pin.Inst(), dial.Inst()
	if err := errors.Join(queryErr, pinErr, dialErr); err != nil || !e.returnedRows {
		return err
	}
	rows, err := dbconv.NewClientResponseReturnedRows(m, metric.WithExplicitBucketBoundaries(0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5, 1e6))
	e.rows = rows.Inst()
	return err
}

// ifSlow hides the trace from a quick measurement. That spares the provider a
// search of the context and an exemplar that nobody would follow.
func ifSlow(ctx context.Context, d time.Duration) context.Context {
	if d < slow {
		return context.Background()
	}
	return ctx
}

func (e *exporter) recordQuery(ctx context.Context, call *instrument.Call) {
	ctx = ifSlow(ctx, call.Duration)
	timed := e.queryTime.Enabled(ctx)
	counted := e.rows != nil && call.Op == instrument.OpQuery && e.rows.Enabled(ctx)
	if !timed && !counted {
		return
	}
	s := e.pools.of(call.Pool).statement(call.Statement, call.Code)
	if timed {
		e.queryTime.Record(ctx, call.Duration.Seconds(), s[:]...)
	}
	if counted {
		e.rows.Record(ctx, call.Rows, s[:]...)
	}
}

func (e *exporter) recordPin(pin *instrument.Pin) {
	if ctx := ifSlow(pin.Ctx, pin.Held); e.pinTime.Enabled(ctx) {
		e.pinTime.Record(ctx, pin.Held.Seconds(), e.pools.of(pin.Pool).pins[pin.Kind][:]...)
	}
}

func (e *exporter) recordDial(d *instrument.Dial) {
	if ctx := ifSlow(d.Ctx, d.Duration); d.Code == "" && e.dialTime.Enabled(ctx) {
		e.dialTime.Record(ctx, d.Duration.Seconds(), e.pools.of(d.Pool).dials[:]...)
	}
}
