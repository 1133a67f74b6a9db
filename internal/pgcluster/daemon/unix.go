//go:build unix

package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// owner is the user that programs run as; the zero value is this process's user.
type owner struct{ cred *syscall.Credential }

func findOwner() (owner, error) {
	if os.Geteuid() != 0 {
		return owner{}, nil
	}
	u, err := user.Lookup("nobody")
	if err != nil {
		return owner{}, fmt.Errorf("find an unprivileged user: %w", err)
	}
	uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
	return owner{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
}

func (o owner) take(path string) error {
	if o.cred == nil {
		return nil
	}
	return os.Chown(path, int(o.cred.Uid), int(o.cred.Gid))
}

// attr gives each program its own process group, so that Ctrl-C reaches only this process,
// which can then shut down in order.
func (o owner) attr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: o.cred, Setpgid: true}
}

// A janitor is a shell that reads the server's process id from a pipe and cleans up when the
// pipe closes, which the kernel sees to however this process ends.
type janitor struct {
	cmd  *exec.Cmd
	pipe io.WriteCloser
}

const janitorScript = `
trap '' HUP INT TERM
pid=
while read -r line; do pid=$line; done
if [ -n "$pid" ] && kill -QUIT "$pid"; then
	tries=0
	while kill -0 "$pid"; do
		if [ $((tries += 1)) -gt 50 ]; then kill -KILL "$pid"; break; fi
		sleep 0.1
	done
fi
rm -rf "$1" || { sleep 2; rm -rf "$1"; }
`

func startJanitor(dir string) (*janitor, error) {
	cmd := exec.Command("/bin/sh", "-c", janitorScript, "poolwatch-janitor", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &janitor{cmd, pipe}, cmd.Start()
}

// Errors are dropped below because Dir.Remove does the same work without the janitor.

func (j *janitor) watch(pid int) { _, _ = fmt.Fprintln(j.pipe, pid) }

func (j *janitor) forget() { _, _ = fmt.Fprintln(j.pipe) }

func (j *janitor) dismiss() {
	_ = j.pipe.Close()
	_ = j.cmd.Wait()
}
