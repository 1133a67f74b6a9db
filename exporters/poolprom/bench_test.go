package poolprom_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolprom"
	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// BenchmarkScrape has 100 pool names, each with 10 held connections and with
// its tables of shapes, stacks and scope names full. The target is 50 ms.
func BenchmarkScrape(b *testing.B) {
	verbs := []string{"select * from", "insert into", "update", "delete from"}
	for range 100 {
		sized := plan
		sized.PoolSize = 10
		p := watchtest.OpenDB(b, fake{}, poolwatch.WithBudget(sized), poolwatch.WithoutFindings(poolwatch.ManyPools, poolwatch.IdlePin, poolwatch.NestedCheckout))
		for i := range 1000 {
			ctx, end := poolwatch.StartScope(b.Context(), fmt.Sprint("GET /route/", i%500))
			atSite(ctx, p.DB, i, fmt.Sprintf("%s orders_%d where customer_id = 1 and created_at > now()", verbs[i%len(verbs)], i))
			end()
		}
		for range sized.PoolSize {
			tx := must(p.Begin())
			must(tx.Exec("select 1"))
			defer tx.Rollback()
		}
	}
	r := prometheus.NewRegistry()
	r.MustRegister(poolprom.NewCollector())

	b.Run("whole", func(b *testing.B) {
		b.ReportAllocs()
		best := time.Hour // varies less than the mean
		for b.Loop() {
			start := time.Now()
			text := expfmt.NewEncoder(io.Discard, expfmt.NewFormat(expfmt.TypeTextPlain))
			for _, f := range must(r.Gather()) {
				check(text.Encode(f))
			}
			best = min(best, time.Since(start))
		}
		b.ReportMetric(best.Seconds()*1000, "best-ms")
	})
	b.Run("gather", func(b *testing.B) {
		for b.Loop() {
			must(r.Gather())
		}
	})
	b.Run("snapshots", func(b *testing.B) {
		for b.Loop() {
			instrument.Snapshots()
		}
	})
}

// atSite runs a query from one of 20 lines, under a call stack that n selects.
func atSite(ctx context.Context, db *sql.DB, n int, query string) {
	if n >= 20 {
		atSite(ctx, db, n-20, query)
		return
	}
	must([20]func() (sql.Result, error){
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
		func() (sql.Result, error) { return db.ExecContext(ctx, query) },
	}[n]())
}
