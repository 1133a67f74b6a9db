package pooltest_test

import (
	"context"
	"database/sql"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/pooltest"
)

// What a test would have. An example has no *testing.T, so these only compile.
var (
	t          *testing.T
	db         *sql.DB
	mux        *http.ServeMux
	listOrders func(context.Context, *sql.DB) error
)

func ExampleContext() {
	ctx := pooltest.Context(t)
	pooltest.MaxQueries(t, ctx, 2)

	if err := listOrders(ctx, db); err != nil {
		t.Fatal(err)
	}
}

func ExampleWatch() {
	pooltest.Watch(t, db)
	server := httptest.NewServer(poolwatch.Middleware(mux))
	defer server.Close()

	resp, err := server.Client().Get(server.URL + "/orders")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
}
