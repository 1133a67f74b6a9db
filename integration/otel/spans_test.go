package otel_test

import (
	"bytes"
	"context"
	"database/sql"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolotel"
	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/internal/watchtest"
	"github.com/poolwatch/poolwatch/shape"
)

const pause = 30 * time.Millisecond

func shop(t *testing.T, opts ...poolwatch.Option) *watchtest.Pool {
	db := watchtest.Postgres(t, opts...)
	db.MustExec("create table orders (id int unique deferrable initially deferred)")
	return db
}

type execer interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

func exec(ctx context.Context, t *testing.T, db execer, query string, args ...any) {
	t.Helper()
	_, err := db.ExecContext(ctx, query, args...)
	check(t, err)
}

func fail(ctx context.Context, t *testing.T, db execer, query string, args ...any) error {
	t.Helper()
	_, err := db.ExecContext(ctx, query, args...)
	if err == nil {
		t.Fatalf("%s succeeded", query)
	}
	return err
}

func begin(ctx context.Context, t *testing.T, db *watchtest.Pool) *sql.Tx {
	t.Helper()
	tx, err := db.BeginTx(ctx, nil)
	check(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func length(s *tracepb.Span) time.Duration {
	return time.Duration(s.EndTimeUnixNano - s.StartTimeUnixNano)
}

func idle(t *testing.T, s *tracepb.Span) time.Duration {
	t.Helper()
	seconds, err := strconv.ParseFloat(attrsOf(s.Attributes)["poolwatch.idle_seconds"], 64)
	check(t, err)
	return time.Duration(seconds * float64(time.Second))
}

func site(s *tracepb.Span) string {
	a := attrsOf(s.Attributes)
	return a["code.file.path"] + ":" + a["code.line.number"]
}

func expectChild(t *testing.T, parent, child *tracepb.Span) {
	t.Helper()
	if !bytes.Equal(child.ParentSpanId, parent.SpanId) || !bytes.Equal(child.TraceId, parent.TraceId) {
		t.Errorf("%s is no child of %s", child.Name, parent.Name)
	}
}

func TestStatementSpansOfPoolsOpenedBeforeAndAfterStart(t *testing.T) {
	before := shop(t)
	b := started(t)
	after := shop(t)
	const query = "select count(*), pg_sleep(0.03)::text from orders where id > 7"
	ctx, request := b.request()
	var line string
	for _, db := range []*watchtest.Pool{before, after} {
		line = watchtest.NextLine()
		check(t, db.QueryRowContext(ctx, query).Scan(new(int), new(string)))
	}
	request.End()

	spans := b.expectSpans("SELECT orders", "SELECT orders", "request")
	for i, db := range []*watchtest.Pool{before, after} {
		s := spans[i]
		expectChild(t, spans[2], s)
		expectAttrs(t, s.Attributes, attrs{poolKey: db.Name, "db.system.name": "postgresql", "db.query.text": shape.Of(query), "error.type": ""})
		if s.Kind != tracepb.Span_SPAN_KIND_CLIENT || s.Status.GetCode() != tracepb.Status_STATUS_CODE_UNSET || site(s) != line {
			t.Errorf("want a client span from %s, with no status: %v", line, s)
		}
		if middle := s.StartTimeUnixNano/2 + s.EndTimeUnixNano/2; length(s) < pause || length(s) > length(spans[2]) ||
			middle < spans[2].StartTimeUnixNano || middle > spans[2].EndTimeUnixNano {
			t.Errorf("the span should last %v or more, within the request: %v in %v", pause, s, spans[2])
		}
		got := b.collect(db.Name)
		got.expect(t, "db.client.operation.duration", attrs{"db.query.summary": "SELECT orders"}, 1)
		p := got.named("db.client.operation.duration", attrs{"db.query.summary": "SELECT orders"})[0]
		if len(p.exemplars) != 1 || !bytes.Equal(p.exemplars[0].SpanId, s.SpanId) {
			t.Errorf("the exemplars %v do not lead to the slow query's span", p.exemplars)
		}
	}
}

func TestOneSpanForEachStatement(t *testing.T) {
	db, b := shop(t), started(t)
	ctx, _ := b.request()
	check(t, db.PingContext(ctx))
	stmt, err := db.PrepareContext(ctx, "insert into orders values ($1)")
	check(t, err)
	defer stmt.Close()
	_, err = stmt.ExecContext(ctx, 1)
	check(t, err)
	exec(ctx, t, db, "-- nothing")
	rows, err := db.QueryContext(ctx, "select id from orders")
	check(t, err)
	defer rows.Close()
	time.Sleep(pause)
	for rows.Next() {
		check(t, rows.Scan(new(int)))
	}
	check(t, rows.Err())

	s := b.expectSpans("INSERT orders", "postgresql", "SELECT orders")[2]
	p := b.collect(db.Name).named("db.client.operation.duration", attrs{"db.query.summary": "SELECT orders"})[0]
	busy := time.Duration(p.sum * float64(time.Second))
	if idle(t, s) < pause || (length(s)-idle(t, s)-busy).Abs() > time.Microsecond {
		t.Errorf("a span of %v, idle for %v, and %v in the metric; the rows lay unread for %v", length(s), idle(t, s), busy, pause)
	}
}

func TestTransactionSpan(t *testing.T) {
	db, b := shop(t), started(t)
	ctx, request := b.request()
	line := watchtest.NextLine()
	tx, err := db.BeginTx(ctx, nil)
	check(t, err)
	_, err = tx.Exec("insert into orders values (1)") //nolint:noctx // the case under test
	check(t, err)
	time.Sleep(pause)
	exec(ctx, t, tx, "select pg_sleep(0.03) from orders")
	check(t, tx.Commit())
	exec(ctx, t, db, "delete from orders") // on the same connection
	request.End()

	spans := b.expectSpans("INSERT orders", "SELECT orders", "transaction", "DELETE orders", "request")
	whole := spans[2]
	expectChild(t, spans[4], whole)
	expectChild(t, spans[4], spans[3])
	for _, s := range spans[:2] {
		expectChild(t, whole, s)
		if s.StartTimeUnixNano < whole.StartTimeUnixNano || s.EndTimeUnixNano > whole.EndTimeUnixNano {
			t.Errorf("%s lies outside its transaction", s.Name)
		}
	}
	expectAttrs(t, whole.Attributes, attrs{"poolwatch.transaction.outcome": "commit", "error.type": "", "db.query.text": ""})
	if got := idle(t, whole); got < pause || got > length(whole)-pause || site(whole) != line {
		t.Errorf("idle for %v of %v at %s; want a pause, but not the slow query, at %s", got, length(whole), site(whole), line)
	}
}

func TestTransactionOutcomes(t *testing.T) {
	for outcome, c := range map[string]struct {
		end  func(*sql.Tx, context.CancelFunc)
		code string
	}{
		"rollback": {func(tx *sql.Tx, _ context.CancelFunc) { _ = tx.Rollback() }, ""},
		"failed":   {func(tx *sql.Tx, _ context.CancelFunc) { _ = tx.Commit() }, "23505"},
		"canceled": {func(_ *sql.Tx, cancel context.CancelFunc) { cancel() }, "canceled"},
	} {
		t.Run(outcome, func(t *testing.T) {
			db, b := shop(t), started(t)
			ctx, _ := b.request()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			tx := begin(ctx, t, db)
			exec(ctx, t, tx, "insert into orders values (1), (1)")
			c.end(tx, cancel)
			testenv.Eventually(t, func() bool { return len(b.ended()) == 2 }, "the transaction has no span")

			s := b.expectSpans("INSERT orders", "transaction")[1]
			expectAttrs(t, s.Attributes, attrs{"poolwatch.transaction.outcome": outcome, "error.type": c.code})
			if failed := s.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR; failed != (c.code != "") {
				t.Errorf("status %v", s.Status)
			}
			b.collect(db.Name).expect(t, "poolwatch.db.transactions", attrs{"poolwatch.transaction.outcome": outcome}, 1)
		})
	}
}

func TestSpansNeedASampledParent(t *testing.T) {
	unsampled := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}}))
	roots := []poolotel.Option{poolotel.WithRootSpans()}
	for name, c := range map[string]struct {
		ctx  context.Context
		opts []poolotel.Option
		want []string
	}{
		"no parent":               {t.Context(), nil, nil},
		"unsampled":               {unsampled, nil, nil},
		"no parent, with roots":   {t.Context(), roots, []string{"DELETE orders", "UPDATE orders", "transaction"}},
		"unsampled, despite them": {unsampled, roots, nil},
	} {
		t.Run(name, func(t *testing.T) {
			db, b := shop(t), started(t, c.opts...)
			exec(c.ctx, t, db, "delete from orders")
			tx := begin(c.ctx, t, db)
			exec(context.Background(), t, tx, "update orders set id = 1")
			check(t, tx.Commit())
			b.expectSpans(c.want...)
			b.collect(db.Name).expect(t, "db.client.operation.duration", nil, 2)
		})
	}
}

func TestNoopTracerLeavesMetricsAndExemplars(t *testing.T) {
	db, b := shop(t), started(t, poolotel.WithTracerProvider(noop.NewTracerProvider()))
	ctx, request := b.request()
	tx := begin(ctx, t, db)
	exec(context.Background(), t, tx, "select pg_sleep(0.02)")
	check(t, tx.Commit())
	b.expectSpans()
	id := request.SpanContext().TraceID()
	got := b.collect(db.Name).named("db.client.operation.duration", nil)
	if len(got) != 1 || len(got[0].exemplars) != 1 || !bytes.Equal(got[0].exemplars[0].TraceId, id[:]) {
		t.Errorf("got %+v, want one exemplar of trace %v", got, id)
	}
}

func TestConcurrentTransactionsKeepTheirOwnTraces(t *testing.T) {
	const workers, rounds = 8, 10
	db, b := shop(t), started(t)
	db.SetMaxOpenConns(3)
	var wg sync.WaitGroup
	for range workers {
		ctx, _ := b.request()
		wg.Go(func() {
			for range rounds {
				if err := poolwatch.InTx(ctx, db.DB, nil, func(_ context.Context, tx *sql.Tx) error {
					_, err := tx.ExecContext(context.Background(), "select * from orders")
					return err
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	b.collect(db.Name)
	wg.Wait()
	children, perTrace := map[string]int{}, map[string]int{}
	spans := b.ended()
	for _, s := range spans {
		if s.Name == "SELECT orders" {
			children[string(s.ParentSpanId)]++
			perTrace[string(s.TraceId)]++
		}
	}
	for _, s := range spans {
		if n, m := children[string(s.SpanId)], perTrace[string(s.TraceId)]; s.Name == "transaction" && (n != 1 || m != rounds) {
			t.Fatalf("a transaction has %d queries, and its trace %d", n, m)
		}
	}
	if len(children) != workers*rounds {
		t.Errorf("%d parents, want %d", len(children), workers*rounds)
	}
}

func TestErrorsShowTheirCodeAndNoSecret(t *testing.T) {
	const secret, number = "hunter2secret", "987654321"
	db, b := shop(t), started(t, poolotel.WithReturnedRows(), poolotel.WithServerAttributes())
	ctx, request := b.request()
	if err := fail(ctx, t, db, "select '"+secret+"'::int /* "+secret+" */"); !strings.Contains(err.Error(), secret) {
		t.Fatalf("the server should have quoted the value: %v", err)
	}
	_ = fail(ctx, t, db, "select $1::int, 1", struct{ string }{secret})
	short, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	_ = fail(short, t, db, "select pg_sleep(10), $1::text", secret)
	exec(ctx, t, db, "select id from orders where id::text <> '"+secret+"' offset "+number)
	request.End()

	spans, got := b.expectSpans("SELECT", "SELECT", "SELECT", "SELECT orders", "request"), b.collect(db.Name)
	for i, want := range []attrs{
		{"error.type": "22P02", "db.response.status_code": "22P02"},
		{"error.type": "_OTHER", "db.response.status_code": ""},
		{"error.type": "deadline_exceeded", "db.response.status_code": ""},
	} {
		expectAttrs(t, spans[i].Attributes, want)
		got.expect(t, "db.client.operation.duration", want, 1)
		if s := spans[i].Status; s.GetCode() != tracepb.Status_STATUS_CODE_ERROR || s.GetMessage() != "" {
			t.Errorf("status %v", s)
		}
	}
	if len(spans[4].Events) != 1 {
		t.Errorf("events %v, want the deep offset", spans[4].Events)
	}
	dsn, err := url.Parse(db.DSN)
	check(t, err)
	password, _ := dsn.User.Password()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, text := range []string{secret, number, "987,654,321", "invalid input", password} {
		if text != "" && bytes.Contains(b.wire, []byte(text)) {
			t.Errorf("%q was exported", text)
		}
	}
}

func TestFindingIsAnEventOnTheRequest(t *testing.T) {
	db, b := shop(t), started(t)
	ctx, request := b.request()
	ctx, end := poolwatch.StartScope(ctx, "list orders")
	const query = "select id from orders where id = $1"
	for id := range 6 {
		exec(ctx, t, db, query, id)
	}
	end()
	request.End()

	f, spans := db.Await(poolwatch.RepeatedQuery), b.ended()
	events := spans[len(spans)-1].Events
	if len(spans) != 7 || len(events) != 1 || events[0].Name != "poolwatch.finding" {
		t.Fatalf("%d spans, and the request's events are %v", len(spans), events)
	}
	which := attrs{"poolwatch.finding.kind": "repeated_query", "poolwatch.scope": "list orders", poolKey: db.Name}
	expectAttrs(t, events[0].Attributes, which)
	expectAttrs(t, events[0].Attributes, attrs{
		"poolwatch.finding.site": f.Site, "poolwatch.finding.count": "6", "db.query.text": shape.Of(query),
		"poolwatch.finding.message": f.Message, "poolwatch.finding.fix": f.Fix, "poolwatch.finding.other_site": "",
	})
	b.collect(db.Name).expect(t, "poolwatch.db.findings", which, 1)
}

func TestFindingAfterTheRequestStaysInItsTrace(t *testing.T) {
	db, b := shop(t, poolwatch.WithLeakThreshold(pause), poolwatch.WithoutFindings(poolwatch.IdlePin)), started(t)
	ctx, request := b.request()
	ctx, end := poolwatch.StartScope(ctx, "leak")
	begin(ctx, t, db)
	request.End()
	end()
	testenv.Eventually(t, func() bool { return len(b.ended()) == 2 }, "the leak is not in the trace")

	spans := b.expectSpans("request", "poolwatch.finding")
	expectChild(t, spans[0], spans[1])
	expectAttrs(t, spans[1].Events[0].Attributes, attrs{"poolwatch.finding.kind": "leaked_pin"})
}

// The first global providers that a process sets are the only ones that an
// earlier Start can reach, so this test cannot be repeated in one process.
var globalsSet bool

func TestGlobalProvidersSetAfterStart(t *testing.T) {
	if globalsSet {
		t.Skip("the global providers are already set")
	}
	globalsSet = true
	db, b := shop(t), newBackend(t)
	stop, err := poolotel.Start()
	check(t, err)
	defer stop()
	db.MustExec("select 1")
	otel.SetMeterProvider(b.meters)
	otel.SetTracerProvider(b.tracers)

	ctx, _ := b.request()
	exec(ctx, t, db, "delete from orders")
	b.expectSpans("DELETE orders")
	got := b.collect(db.Name)
	got.expect(t, "db.client.operation.duration", nil, 1)
	got.expect(t, "db.client.connection.count", nil, 1)
}
