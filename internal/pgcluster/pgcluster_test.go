package pgcluster_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolwatch/poolwatch/internal/pgcluster"
	"github.com/poolwatch/poolwatch/internal/testenv"
)

// Restart, Replica and Promote are tested through testenv.

func show(t *testing.T, dsn, setting string) (string, error) {
	conn, err := pgconn.Connect(t.Context(), dsn)
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	results, err := conn.Exec(t.Context(), "SHOW "+setting).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

// footprint returns a function that reports whether the server's port and files are both gone.
func footprint(t *testing.T, dsn string) (gone func() bool) {
	t.Helper()
	data, err := show(t, dsn, "data_directory")
	if err != nil {
		t.Fatal(err)
	}
	u, err := url.Parse(dsn)
	if err != nil {
		t.Fatal(err)
	}
	return func() bool {
		if conn, err := net.Dial("tcp", u.Host); err == nil {
			_ = conn.Close()
			return false
		}
		_, err := os.Stat(filepath.Dir(data))
		return errors.Is(err, fs.ErrNotExist)
	}
}

func TestStopRemovesEverything(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t)
	gone := footprint(t, c.DSN())
	if gone() {
		t.Fatal("a running cluster has no port and no files")
	}
	if err := c.Stop(); err != nil || !gone() {
		t.Errorf("Stop: %v; port and files gone: %v", err, gone())
	}
}

func TestKilledOwnerLeavesNothing(t *testing.T) {
	if os.Getenv("POOLWATCH_TEST_OWNER") != "" {
		fmt.Println(testenv.Cluster(t).DSN())
		_, _ = io.Copy(io.Discard, os.Stdin) // until killed
		return
	}
	if runtime.GOOS == "windows" {
		t.Skip("only Stop cleans up on Windows")
	}
	t.Parallel()
	testenv.PostgresBin(t)
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), "POOLWATCH_TEST_OWNER=1")
	_, inErr := owner.StdinPipe()
	stdout, outErr := owner.StdoutPipe()
	if err := errors.Join(inErr, outErr, owner.Start()); err != nil {
		t.Fatal(err)
	}
	dsn, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	gone := footprint(t, strings.TrimSpace(dsn))
	if err := owner.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = owner.Wait() // reports the kill
	testenv.Eventually(t, gone, "the killed process's cluster is gone")
}

func TestPasswordIsRequiredUnlessTrusted(t *testing.T) {
	t.Parallel()
	for _, trust := range []bool{false, true} {
		c, err := pgcluster.Start(t.Context(), pgcluster.Options{BinDir: testenv.PostgresBin(t), Password: `a:b\ '@/`, Trust: trust})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Stop() })
		if standby, err := show(t, testenv.Replica(t, c).DSN(), "transaction_read_only"); standby != "on" {
			t.Errorf("Trust=%v: replica is read-only: %q, %v", trust, standby, err)
		}
		if _, err := show(t, "postgres://postgres:wrong@"+c.Addr(), "port"); (err == nil) != trust {
			t.Errorf("Trust=%v: a wrong password gave %v", trust, err)
		}
	}
}

func TestBadSettingIsNamed(t *testing.T) {
	t.Parallel()
	_, err := pgcluster.Start(t.Context(), pgcluster.Options{BinDir: testenv.PostgresBin(t), Settings: []string{"no_such_setting=1"}})
	if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Errorf("Start: %v, want an error that names the setting", err)
	}
}
