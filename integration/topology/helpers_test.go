package topology_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/budget"
)

const poolSize = 4

var plan = budget.Budget{
	PoolSize: poolSize, Workers: 4 * poolSize, BatchSize: 1, Retries: 3,
	QueryTimeout: time.Minute, RequestBudget: time.Hour, RetryBackoff: 20 * time.Millisecond,
}

func withParams(dsn, params string) string {
	if strings.Contains(dsn, "?") {
		return dsn + "&" + params
	}
	return dsn + "?" + params
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type querier interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func count(t *testing.T, db querier, query string, args ...any) (n int) {
	t.Helper()
	must(t, db.QueryRowContext(t.Context(), query, args...).Scan(&n))
	return n
}

// fill leaves poolSize idle connections in the pool.
func fill(t *testing.T, db *sql.DB) {
	t.Helper()
	for range poolSize {
		conn, err := db.Conn(t.Context())
		must(t, err)
		defer conn.Close()
	}
}

// execInTx runs one statement through InTx, and returns how often it tried.
func execInTx(ctx context.Context, db *sql.DB, query string, args ...any) (attempts int, err error) {
	err = poolwatch.InTx(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) error {
		attempts++
		_, err := tx.ExecContext(ctx, query, args...)
		return err
	})
	return attempts, err
}

// only checks that there are findings, and that all name the site.
func only(t *testing.T, findings []poolwatch.Finding, site string) poolwatch.Finding {
	t.Helper()
	if len(findings) == 0 {
		t.Fatalf("no finding at %s", site)
	}
	for _, f := range findings {
		if f.Site != site {
			t.Fatalf("%s at %s, want it at %s", f.Kind, f.Site, site)
		}
	}
	return findings[0]
}
