package poolwatch_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/budget"
)

func Example() {
	db, err := sql.Open("instrumented-pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(20)
	if err := poolwatch.Watch(db, poolwatch.WithName("shop")); err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		if db.PingContext(r.Context()) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	log.Fatal(http.ListenAndServe("localhost:8080", poolwatch.Middleware(mux)))
}

func ExampleWithBudget() {
	_, err := poolwatch.Open("postgres://app@localhost/shop", poolwatch.WithBudget(budget.Budget{
		PoolSize: 20, Workers: 40, BatchSize: 1,
		QueryTimeout: time.Second, Retries: 3, RequestBudget: 3 * time.Second,
	}))
	fmt.Println(err)
	// Output:
	// poolwatch: budget: time_budget: 1s × (3+1) = 4s exceeds 3s: lower Retries to 2, or lower QueryTimeout to 750ms, or raise RequestBudget to 4s
}

func ExampleStartScope() {
	found := make(chan poolwatch.Finding, 1)
	db, err := poolwatch.OpenDB(new(stub), // any driver's connector
		poolwatch.WithLogger(slog.New(slog.DiscardHandler)),
		poolwatch.WithFindingHandler(func(f poolwatch.Finding) { found <- f }))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	ctx, end := poolwatch.StartScope(context.Background(), "send invoices")
	for id := range 30 {
		_, _ = db.ExecContext(ctx, "update invoices set sent = true where id = $1", id)
	}
	end()

	f := <-found
	fmt.Println(f.Kind, f.Count, f.Scope)
	fmt.Println(f.Shape)
	// Output:
	// repeated_query 30 send invoices
	// UPDATE invoices SET sent = ? WHERE id = ?
}

func ExampleDriverConn() {
	ctx := context.Background()
	db, err := poolwatch.Open(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	err = conn.Raw(func(dc any) error {
		return poolwatch.DriverConn(dc).(*stdlib.Conn).Conn().Ping(ctx)
	})
	fmt.Println(err)
}
