package poolpage_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"testing"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolpage"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

const benchPools = 100

// BenchmarkAnswer has 100 pools with 1,000 connections held, each under a stack
// of its own, and full tables of shapes, stacks, scopes, findings and history.
// The target for the page and its JSON form is 50 ms.
func BenchmarkAnswer(b *testing.B) {
	const held, shapes, stacks, scopes = 10, 5000, 999, 500 // the dial has the last stack
	for n := range benchPools {
		db := watchtest.OpenDB(b, fake{})
		db.SetMaxOpenConns(held)
		for i := range shapes {
			ctx, end := poolwatch.StartScope(context.Background(), fmt.Sprint("GET /route/", i%scopes))
			throughPath(i%stacks, 10, func() {
				_, err := db.ExecContext(ctx, fmt.Sprintf("UPDATE orders_%d SET state = $1, updated_at = now() WHERE id = $2", i))
				must(b, err)
			})
			end()
		}
		for i := range held {
			throughPath(n*held+i, 10, func() { undo(b)(beginners[i](db.DB)) })
		}
		if n == benchPools-1 {
			db.Await(poolwatch.IdlePin)
		}
	}
	h := poolpage.Handler()
	for range poolpage.MaxPoints {
		poolpage.Sample(h)
	}
	for _, format := range []string{"html", "json", "pprof"} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				w := request(h, http.MethodGet, "/?format="+format)
				if w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
				b.ReportMetric(float64(w.Body.Len())/1000, "kB")
			}
		})
	}
}

// beginners are ten different lines.
var beginners = []func(*sql.DB) (*sql.Tx, error){
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
	func(db *sql.DB) (*sql.Tx, error) { return db.Begin() },
}

// BenchmarkSample is the work of one second in an idle process with 100 pools.
// The target, 0.1% of a core, is 1 ms.
func BenchmarkSample(b *testing.B) {
	for range benchPools {
		db := fakePool(b)
		first, second := undo(b)(db.Begin()), undo(b)(db.Begin())
		must(b, first.Commit())
		must(b, second.Commit())
	}
	h := poolpage.Handler()
	for b.Loop() {
		poolpage.Sample(h)
	}
}
