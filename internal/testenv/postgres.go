package testenv

import (
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolwatch/poolwatch/internal/pgcluster"
)

// Postgres returns the URL of a fresh, empty database on the shared server, as a superuser with
// a password. The database is dropped when the test ends. It is safe in parallel tests.
//
// Other tests use the server at the same time: filter pg_stat_activity by current_database(),
// and use [Cluster] for anything server-wide.
func Postgres(t testing.TB) string {
	t.Helper()
	admin, err := SharedServer()
	if errors.Is(err, pgcluster.ErrNotInstalled) {
		missing(t, "PostgreSQL")
	}
	must(t, err)
	u, err := url.Parse(admin)
	if err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
		t.Fatal("POOLWATCH_TEST_POSTGRES must be a postgres:// URL")
	}

	name := "test_" + strings.ToLower(rand.Text()[:12])
	must(t, execute(admin, "CREATE DATABASE "+name+" TEMPLATE template0"))
	t.Cleanup(func() {
		if err := execute(admin, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop database %s: %v", name, err)
		}
	})
	u.Path = "/" + name
	return u.String()
}

// SharedServer returns the URL of the server that [Postgres] uses: POOLWATCH_TEST_POSTGRES if set,
// or else a cluster that is started by the first call and ends with this process.
func SharedServer() (string, error) {
	if dsn := os.Getenv("POOLWATCH_TEST_POSTGRES"); dsn != "" {
		return dsn, nil
	}
	c, err := ownServer()
	if err != nil {
		return "", err
	}
	return c.DSN(), nil
}

var ownServer = sync.OnceValues(func() (*pgcluster.Cluster, error) {
	const connections = "max_connections=300"
	c, err := startCluster(connections, "shared_preload_libraries=pg_stat_statements")
	if err != nil && strings.Contains(err.Error(), "pg_stat_statements") {
		return startCluster(connections) // some systems package the extension separately
	}
	return c, err
})

// Cluster starts a private server for tests that restart or reconfigure it, and stops it when the
// test ends. Each setting is "name=value".
func Cluster(t testing.TB, settings ...string) *pgcluster.Cluster {
	t.Helper()
	c, err := startCluster(settings...)
	return adopt(t, c, err)
}

// Replica starts a streaming replica of primary, and stops it when the test ends.
func Replica(t testing.TB, primary *pgcluster.Cluster) *pgcluster.Cluster {
	t.Helper()
	ctx, cancel := serverContext()
	defer cancel()
	c, err := primary.Replica(ctx)
	return adopt(t, c, err)
}

// PostgresBin returns the directory of the PostgreSQL server programs, for [pgcluster.Options].
func PostgresBin(t testing.TB) string {
	t.Helper()
	bin, err := pgcluster.Find(toolsDir())
	if err != nil {
		missing(t, "PostgreSQL")
	}
	return bin
}

func startCluster(settings ...string) (*pgcluster.Cluster, error) {
	bin, err := pgcluster.Find(toolsDir())
	if err != nil {
		return nil, err
	}
	ctx, cancel := serverContext()
	defer cancel()
	return pgcluster.Start(ctx, pgcluster.Options{BinDir: bin, Settings: settings})
}

func adopt(t testing.TB, c *pgcluster.Cluster, err error) *pgcluster.Cluster {
	t.Helper()
	if errors.Is(err, pgcluster.ErrNotInstalled) {
		missing(t, "PostgreSQL")
	}
	must(t, err)
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Errorf("stop PostgreSQL: %v", err)
		}
	})
	return c
}

// execute dials afresh, so that tests which count goroutines or sessions find none of ours.
func execute(dsn, sql string) error {
	ctx, cancel := serverContext()
	defer cancel()
	conn, err := pgconn.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx))
}
