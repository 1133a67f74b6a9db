// Package daemon runs a throw-away server in a temporary directory.
//
// On Unix neither the server nor the directory outlives this process, even if it is killed.
// Elsewhere only [Dir.Remove] cleans up.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Dir is a temporary directory with at most one server running in it.
// Its methods must not be called concurrently.
type Dir struct {
	// Path is the directory's absolute path.
	Path string

	owner   owner
	janitor *janitor
	server  *os.Process   // nil before the first Start
	exited  chan struct{} // closed once server has been reaped
}

// NewDir makes a temporary directory whose name contains name. Programs run in it as an
// unprivileged user if this process is root, since database servers refuse to be root.
func NewDir(name string) (*Dir, error) {
	path, err := os.MkdirTemp("", "poolwatch-"+name+"-")
	if err != nil {
		return nil, err
	}
	d := &Dir{}
	if d.Path, err = filepath.Abs(path); err == nil {
		d.owner, err = findOwner()
	}
	if err == nil {
		err = d.owner.take(d.Path)
	}
	if err == nil {
		d.janitor, err = startJanitor(d.Path)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(path))
	}
	return d, nil
}

// WriteFile writes a file in the directory that only its programs can read.
func (d *Dir) WriteFile(name, text string) error {
	path := filepath.Join(d.Path, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	return d.owner.take(path)
}

// Run runs a program in the directory to its end. The error includes its output.
func (d *Dir) Run(ctx context.Context, program string, args ...string) error {
	if out, err := d.command(ctx, program, args).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(program), errors.Join(err, ctx.Err()), out)
	}
	return nil
}

// Start starts the server and polls until ready reports true. The context bounds only that wait.
func (d *Dir) Start(ctx context.Context, ready func() bool, program string, args ...string) error {
	log, err := os.OpenFile(d.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := d.command(context.WithoutCancel(ctx), program, args)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.server, d.exited = cmd.Process, exited
	d.janitor.watch(cmd.Process.Pid)
	go func() {
		_ = cmd.Wait() // the log says more than the exit status
		d.janitor.forget()
		close(exited)
	}()

	for !ready() {
		select {
		case <-exited:
			return fmt.Errorf("%s exited while starting:\n%s", filepath.Base(program), d.Log())
		case <-ctx.Done():
			d.Stop()
			return fmt.Errorf("%s did not become ready: %w\n%s", filepath.Base(program), ctx.Err(), d.Log())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// Stop asks the server to quit at once, kills it if it will not, and waits for it to end.
func (d *Dir) Stop() {
	if d.server == nil {
		return
	}
	// SIGQUIT lets PostgreSQL release its shared memory, which SIGKILL would leak.
	if d.server.Signal(syscall.SIGQUIT) == nil {
		select {
		case <-d.exited:
		case <-time.After(10 * time.Second):
		}
	}
	_ = d.server.Kill() // fails only if it has ended
	<-d.exited
}

// Remove stops the server and deletes the directory. It may be called more than once.
func (d *Dir) Remove() error {
	d.Stop()
	d.janitor.dismiss()
	return os.RemoveAll(d.Path)
}

// Log returns what the server has printed so far.
func (d *Dir) Log() string {
	text, err := os.ReadFile(d.logPath())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (d *Dir) logPath() string { return filepath.Join(d.Path, "server.log") }

func (d *Dir) command(ctx context.Context, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = d.Path
	// PGDATA, PGHOST and the like would aim the program at the user's own server.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") })
	cmd.Env = append(cmd.Env, "HOME="+d.Path, "LC_ALL=C")
	cmd.SysProcAttr = d.owner.attr()
	return cmd
}

// FreePort returns a loopback TCP port that was free a moment ago.
func FreePort() (int, error) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

// OnFreePort calls start with a free loopback port. Another process may take the port first,
// so a failure is tried again on another one, three times in all.
func OnFreePort(ctx context.Context, start func(port int) error) error {
	for attempt := 1; ; attempt++ {
		port, err := FreePort()
		if err != nil {
			return err
		}
		if err = start(port); err == nil || attempt == 3 || ctx.Err() != nil {
			return err
		}
	}
}
