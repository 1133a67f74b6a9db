package testenv_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolwatch/poolwatch/internal/testenv"
)

func connect(t *testing.T, dsn string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Conn().Close() })
	return conn
}

// value runs sql and returns the first value of its last statement.
func value(t *testing.T, conn *pgconn.PgConn, sql string) string {
	t.Helper()
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return string(results[len(results)-1].Rows[0][0])
}

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func TestPostgresGivesEachTestItsOwnDatabase(t *testing.T) {
	for range 3 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			conn := connect(t, testenv.Postgres(t))
			if n := value(t, conn, "CREATE TABLE t AS SELECT 1; SELECT count(*) FROM t"); n != "1" {
				t.Errorf("rows = %s, want 1", n)
			}
		})
	}
}

func TestPostgresDropsADatabaseStillInUse(t *testing.T) {
	testenv.Postgres(t) // skips here rather than in the subtest
	var dsn string
	t.Run("user", func(sub *testing.T) {
		dsn = testenv.Postgres(sub)
		connect(t, dsn)
	})
	if _, err := pgconn.Connect(t.Context(), dsn); code(err) != "3D000" {
		t.Errorf("connect after cleanup: %v, want 3D000", err)
	}
}

func TestRestartKeepsDataAndEndsSessions(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, "max_connections=17")
	old := connect(t, c.DSN())
	value(t, old, "CREATE TABLE t AS SELECT 42 AS n; SELECT 1")
	if err := c.Resume(t.Context()); err == nil {
		t.Error("Resume of a running server succeeded")
	}
	if err := c.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	if old.Ping(t.Context()) == nil {
		t.Error("a session survived the restart")
	}
	if got := value(t, connect(t, c.DSN()), "SELECT n || ' ' || current_setting('max_connections') FROM t"); got != "42 17" {
		t.Errorf("row and setting = %q, want 42 17", got)
	}
}

func TestReplicaFollowsAndIsPromoted(t *testing.T) {
	t.Parallel()
	primary := testenv.Cluster(t)
	replica := testenv.Replica(t, primary)
	value(t, connect(t, primary.DSN()), "CREATE TABLE t (n int); SELECT 1")

	conn := connect(t, replica.DSN())
	testenv.Eventually(t, func() bool {
		return value(t, conn, "SELECT count(*) FROM pg_tables WHERE tablename = 't'") == "1"
	}, "the table reaches the replica")
	const insert = "INSERT INTO t VALUES (7) RETURNING n"
	if err := conn.Exec(t.Context(), insert).Close(); code(err) != "25006" {
		t.Fatalf("write on the replica: %v, want 25006", err)
	}
	if err := replica.Promote(t.Context()); err != nil {
		t.Fatal(err)
	}
	if n := value(t, conn, insert); n != "7" {
		t.Errorf("insert after promotion returned %s", n)
	}
}
