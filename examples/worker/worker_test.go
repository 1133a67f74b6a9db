package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/examples/worker"
	"github.com/poolwatch/poolwatch/internal/watchtest"
	"github.com/poolwatch/poolwatch/pooltest"
)

func queue(t *testing.T, jobs int) *watchtest.Pool {
	pool := watchtest.Postgres(t)
	pool.MustExec(worker.Schema + `; CREATE TABLE sent (recipient text)`)
	pool.MustExec(`INSERT INTO jobs (kind, argument) SELECT 'mail', i::text FROM generate_series(1, $1) i`, jobs)
	return pool
}

func send(ctx context.Context, tx *sql.Tx, recipient string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO sent VALUES ($1)`, recipient)
	return err
}

func wantRows(t *testing.T, pool *watchtest.Pool, jobs, sent int) {
	t.Helper()
	var got [2]int
	if err := pool.QueryRow(`SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM sent)`).Scan(&got[0], &got[1]); err != nil {
		t.Fatal(err)
	}
	if want := [2]int{jobs, sent}; got != want {
		t.Errorf("jobs left and mails sent: got %v, want %v", got, want)
	}
}

func TestManyJobsAreNoNPlusOne(t *testing.T) {
	pool := queue(t, 20)
	ctx := pooltest.Context(t)
	pooltest.MaxQueries(t, ctx, 2*20+1)
	if err := worker.Drain(ctx, pool.DB, "mail", send); err != nil {
		t.Fatal(err)
	}
	wantRows(t, pool, 0, 20)
}

func TestAnNPlusOneInsideAJobIsFound(t *testing.T) {
	pool := queue(t, 1)
	err := worker.Drain(t.Context(), pool.DB, "mail", func(ctx context.Context, tx *sql.Tx, _ string) (err error) {
		for _, recipient := range "abcdefghij" {
			err = errors.Join(err, send(ctx, tx, string(recipient)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if f := pool.Await(poolwatch.RepeatedQuery); f.Scope != "job mail" || f.Count != 10 {
		t.Errorf("got %d runs in %q", f.Count, f.Scope)
	}
}

func TestAFailedJobStaysQueued(t *testing.T) {
	pool, bounced := queue(t, 3), errors.New("bounced")
	err := worker.Drain(pooltest.Context(t), pool.DB, "mail", func(context.Context, *sql.Tx, string) error { return bounced })
	if !errors.Is(err, bounced) {
		t.Fatalf("got %v", err)
	}
	wantRows(t, pool, 3, 0)
}
