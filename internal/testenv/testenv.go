// Package testenv gives tests real servers and programs.
//
// A missing program skips the test, or fails it when the variable CI is set. Servers listen on
// loopback only and end with the test or the test binary; no TestMain is needed.
package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/poolwatch/poolwatch/internal/pgcluster/daemon"
)

// Both are generous because they only bound failures.
const (
	serverTimeout     = 2 * time.Minute
	eventuallyTimeout = 30 * time.Second
)

// Soak reports whether long soak tests should run: whether POOLWATCH_SOAK is set.
// It is a variable because a flag would break "go test ./..." in packages that lack it.
func Soak() bool { return os.Getenv("POOLWATCH_SOAK") != "" }

// Eventually polls cond until it holds, and fails the test with msg after 30 seconds.
func Eventually(t testing.TB, cond func() bool, msg string) {
	t.Helper()
	deadline := time.Now().Add(eventuallyTimeout)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not true after %v: %s", eventuallyTimeout, msg)
		}
		time.Sleep(pause)
	}
}

// FreePort returns a loopback TCP port that was free a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := daemon.FreePort()
	must(t, err)
	return port
}

// Tool returns the path of a program such as prometheus, promtool, chromium or qemu-aarch64,
// from PATH or from those that scripts/test has fetched.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, file := range []string{name, "/usr/sbin/" + name, filepath.Join(toolsDir(), name)} {
		if path, err := exec.LookPath(file); err == nil {
			return path
		}
	}
	missing(t, name)
	return ""
}

// toolsDir is where scripts/tools puts what it fetches; keep the two in step. Root's is outside
// its home, which the unprivileged user that servers run as cannot enter.
func toolsDir() string {
	if dir := os.Getenv("POOLWATCH_TOOLS"); dir != "" {
		return filepath.Join(dir, "bin")
	}
	cache, err := os.UserCacheDir()
	if err != nil || runtime.GOOS == "linux" && os.Geteuid() == 0 {
		cache = "/var/cache"
	}
	return filepath.Join(cache, "poolwatch", "bin")
}

func missing(t testing.TB, name string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed and CI is set; scripts/test fetches it", name)
	}
	t.Skipf("%s is not installed; scripts/test fetches it", name)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serverContext bounds one operation on a server. It is not t.Context, which ends before cleanup.
func serverContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), serverTimeout)
}
