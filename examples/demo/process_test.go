package main_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/poolwatch/poolwatch/internal/testenv"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "demo-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // there is no test left to fail
	binary = filepath.Join(dir, "demo.exe")
	if out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// demo is a run of the built program.
type demo struct {
	t    *testing.T
	cmd  *exec.Cmd
	tmp  string
	done chan struct{}

	mu  sync.Mutex
	out bytes.Buffer
}

// start gives the demo none of the caller's database or telemetry settings.
func start(t *testing.T, env []string, args ...string) *demo {
	t.Helper()
	tmp, err := os.MkdirTemp("", "demo-tmp-")
	must(t, err)
	must(t, os.Chmod(tmp, 0o755)) // root runs the server as another user
	d := &demo{t: t, cmd: exec.Command(binary, args...), tmp: tmp, done: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(DATABASE_URL=|OTEL_|PG)`).MatchString)
	d.cmd.Env = slices.Concat(inherited, env, []string{"TMPDIR=" + tmp})
	d.cmd.Stdout, d.cmd.Stderr = d, d
	must(t, d.cmd.Start())
	go func() {
		defer close(d.done)
		_ = d.cmd.Wait() // wait checks the status
	}()
	t.Cleanup(func() {
		_ = d.cmd.Process.Kill() // it has usually ended
		<-d.done
		if t.Failed() {
			t.Log(d.output())
		}
		must(t, os.RemoveAll(tmp))
	})
	return d
}

func (d *demo) Write(b []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.out.Write(b)
}

func (d *demo) output() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.out.String()
}

// await returns the submatches of pattern, once it has been printed.
func (d *demo) await(pattern string) (match []string) {
	d.t.Helper()
	re := regexp.MustCompile(pattern)
	testenv.Eventually(d.t, func() bool { match = re.FindStringSubmatch(d.output()); return match != nil }, "the demo printed "+pattern)
	return match
}

// wait wants the demo to end with this status, and to leave no file behind.
func (d *demo) wait(status int) {
	d.t.Helper()
	select {
	case <-d.done:
	case <-time.After(2 * time.Minute):
		d.t.Fatal("the demo did not end")
	}
	if got := d.cmd.ProcessState.ExitCode(); got != status {
		d.t.Errorf("got status %d, want %d", got, status)
	}
	if left, err := os.ReadDir(d.tmp); err != nil || len(left) > 0 {
		d.t.Errorf("left behind: %v, %v", left, err)
	}
}

func (d *demo) stop(signal os.Signal) {
	d.t.Helper()
	must(d.t, d.cmd.Process.Signal(signal))
	d.wait(0)
}

// get fetches the address that the demo printed after label.
func (d *demo) get(label, accept string) (contentType string, body []byte) {
	d.t.Helper()
	req, err := http.NewRequest(http.MethodGet, d.await(`(?m)^` + label + ` .*(http://127\.0\.0\.1\S+)\n`)[1], nil)
	must(d.t, err)
	req.Header.Set("Accept", accept)
	resp, err := http.DefaultClient.Do(req)
	must(d.t, err)
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	must(d.t, err)
	if resp.StatusCode != http.StatusOK {
		d.t.Fatalf("%s: %s", req.URL, resp.Status)
	}
	return resp.Header.Get("Content-Type"), body
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing", part)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
