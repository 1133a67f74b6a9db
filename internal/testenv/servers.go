package testenv

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolwatch/poolwatch/internal/pgcluster/daemon"
)

// PgBouncer starts a PgBouncer in front of the database of dsn and returns the URL that reaches it.
// The mode is "session" or "transaction". Each setting is a "name=value" line of pgbouncer.ini,
// such as "default_pool_size=1".
//
// Prepared statements are not tracked, as in every version before 1.24 by default.
func PgBouncer(t testing.TB, dsn, mode string, settings ...string) string {
	t.Helper()
	program := Tool(t, "pgbouncer")
	target, err := pgconn.ParseConfig(dsn)
	must(t, err)
	dir := serverDir(t, "pgbouncer")
	must(t, dir.WriteFile("users", quote(target.User)+" "+quote(target.Password)+"\n"))
	if tracksPrepared(t, program) {
		settings = append([]string{"max_prepared_statements=0"}, settings...)
	}

	port := serve(t, dir, "process up", program, func(port int) []string {
		must(t, dir.WriteFile("pgbouncer.ini",
			fmt.Sprintf(pgBouncerConfig, target.Host, target.Port, port, mode, strings.Join(settings, "\n"))))
		return []string{"pgbouncer.ini"}
	})
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(target.User, target.Password),
		Host:     "127.0.0.1:" + strconv.Itoa(port),
		Path:     "/" + target.Database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

const pgBouncerConfig = `[databases]
* = host=%s port=%d

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = md5
auth_file = users
pool_mode = %s
max_client_conn = 500
ignore_startup_parameters = extra_float_digits
%s
`

// tracksPrepared reports whether this PgBouncer has max_prepared_statements, which older ones reject.
func tracksPrepared(t testing.TB, program string) bool {
	t.Helper()
	out, err := exec.Command(program, "--version").Output()
	must(t, err)
	var major, minor int
	_, err = fmt.Sscanf(string(out), "PgBouncer %d.%d", &major, &minor)
	must(t, err)
	return major > 1 || minor >= 21
}

func quote(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }

// MariaDB starts a private MariaDB server and returns the go-sql-driver/mysql DSN of an empty
// database on it. The server has no system tables, and so no accounts and no stored routines.
func MariaDB(t testing.TB) string {
	t.Helper()
	program := Tool(t, "mariadbd")
	dir := serverDir(t, "mariadb")
	must(t, dir.WriteFile("init.sql", "CREATE DATABASE test;\n"))
	port := serve(t, dir, "ready for connections", program, func(port int) []string {
		return []string{
			"--no-defaults", "--skip-grant-tables", "--skip-name-resolve",
			"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(port), "--socket=socket",
			"--datadir=" + dir.Path, "--tmpdir=" + dir.Path, "--secure-file-priv=" + dir.Path,
			"--init-file=" + filepath.Join(dir.Path, "init.sql"),
			"--character-set-server=utf8mb4",
			"--innodb-buffer-pool-size=32M", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
		}
	})
	return fmt.Sprintf("root@tcp(127.0.0.1:%d)/test", port)
}

func serverDir(t testing.TB, name string) *daemon.Dir {
	t.Helper()
	dir, err := daemon.NewDir(name)
	must(t, err)
	t.Cleanup(func() {
		if err := dir.Remove(); err != nil {
			t.Errorf("remove %s: %v", name, err)
		}
	})
	return dir
}

// serve starts program on a free port, waits until it logs readyText, and returns the port.
func serve(t testing.TB, dir *daemon.Dir, readyText, program string, args func(port int) []string) (port int) {
	t.Helper()
	ctx, cancel := serverContext()
	defer cancel()
	ready := func() bool { return strings.Contains(dir.Log(), readyText) }
	must(t, daemon.OnFreePort(ctx, func(p int) error {
		port = p
		return dir.Start(ctx, ready, program, args(p)...)
	}))
	return port
}
