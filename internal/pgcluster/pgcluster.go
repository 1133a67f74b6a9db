// Package pgcluster runs throw-away clusters of the installed PostgreSQL, for tests and demos.
//
// A cluster lives in a temporary directory, listens on a free loopback port only, and trades
// durability for speed. It never touches a cluster that the system runs.
package pgcluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/poolwatch/poolwatch/internal/pgcluster/daemon"
)

const (
	superuser = "postgres"
	dataDir   = "data"
)

var baseSettings = []string{
	"listen_addresses=127.0.0.1",
	"unix_socket_directories=",
	"fsync=off",
	"full_page_writes=off",
	"shared_buffers=32MB",
	"dynamic_shared_memory_type=mmap", // files in the data directory, so none can be left behind
	"jit=off",
	"wal_keep_size=64MB",
}

// Options configure a cluster. The zero value works.
type Options struct {
	// BinDir holds the server programs. The default is the result of [Find].
	BinDir string
	// Password is the superuser's password. The default is a random one.
	Password string
	// Trust lets any local client in as any role, without a password.
	Trust bool
	// Settings are server parameters, each as "name=value".
	Settings []string
}

// A Cluster is one PostgreSQL server. Addr and DSN are safe to call at any time;
// the other methods must not overlap.
type Cluster struct {
	opts Options
	dir  *daemon.Dir
	port int
}

// Start creates a cluster and returns once it accepts connections.
// The context bounds only the start; [Cluster.Stop] ends the cluster.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if opts.BinDir == "" {
		var err error
		if opts.BinDir, err = Find(); err != nil {
			return nil, err
		}
	}
	opts.Password = cmp.Or(opts.Password, rand.Text())
	auth := "md5" // SCRAM's key stretching would be most of the cost of a connection
	if opts.Trust {
		auth = "trust"
	}
	return create(ctx, opts, func(c *Cluster) error {
		if err := c.dir.WriteFile("password", opts.Password); err != nil {
			return err
		}
		return c.run(ctx, "initdb", "--username", superuser, "--pwfile", "password", "--auth", auth,
			"--encoding", "UTF8", "--locale", "C", "--no-sync")
	})
}

// Replica starts a hot standby that streams from c, with the same options. Stop it separately.
func (c *Cluster) Replica(ctx context.Context) (*Cluster, error) {
	return create(ctx, c.opts, func(r *Cluster) error {
		// A password file keeps the password out of the process list.
		entry := "*:*:*:*:" + strings.NewReplacer(`\`, `\\`, `:`, `\:`).Replace(c.opts.Password)
		if err := r.dir.WriteFile("pgpass", entry); err != nil {
			return err
		}
		source := fmt.Sprintf("host=127.0.0.1 port=%d user=%s passfile='%s'",
			c.port, superuser, filepath.ToSlash(filepath.Join(r.dir.Path, "pgpass")))
		return r.run(ctx, "pg_basebackup", "--dbname", source, "--no-password",
			"--write-recovery-conf", "--checkpoint", "fast", "--no-sync")
	})
}

// create starts a server on the data directory that fill makes.
func create(ctx context.Context, opts Options, fill func(*Cluster) error) (*Cluster, error) {
	dir, err := daemon.NewDir("postgres")
	if err != nil {
		return nil, err
	}
	c := &Cluster{opts: opts, dir: dir}
	if err = fill(c); err == nil {
		err = daemon.OnFreePort(ctx, func(port int) error {
			c.port = port
			return c.Resume(ctx)
		})
	}
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return c, nil
}

// Addr returns the server's host:port.
func (c *Cluster) Addr() string { return "127.0.0.1:" + strconv.Itoa(c.port) }

// DSN returns the URL of the database "postgres", as the superuser.
func (c *Cluster) DSN() string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, c.opts.Password),
		Host:     c.Addr(),
		Path:     "/postgres",
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Shutdown ends every session with SQLSTATE 57P01 and stops the server, keeping its data.
func (c *Cluster) Shutdown(ctx context.Context) error {
	if err := c.run(ctx, "pg_ctl", "stop", "--mode", "fast"); err != nil {
		return err
	}
	c.dir.Stop()
	return nil
}

// Resume starts the server on the same port after [Cluster.Shutdown].
func (c *Cluster) Resume(ctx context.Context) error {
	if c.ready() {
		return errors.New("the server is already running")
	}
	args := []string{"-D", dataDir, "-p", strconv.Itoa(c.port)}
	for _, settings := range [][]string{baseSettings, c.opts.Settings} {
		for _, s := range settings {
			args = append(args, "-c", s)
		}
	}
	return c.dir.Start(ctx, c.ready, filepath.Join(c.opts.BinDir, "postgres"), args...)
}

// Restart is [Cluster.Shutdown] and then [Cluster.Resume].
func (c *Cluster) Restart(ctx context.Context) error {
	if err := c.Shutdown(ctx); err != nil {
		return err
	}
	return c.Resume(ctx)
}

// Promote makes a replica a primary and returns once it accepts writes.
func (c *Cluster) Promote(ctx context.Context) error { return c.run(ctx, "pg_ctl", "promote") }

// Stop ends the server and removes its files. It may be called more than once.
func (c *Cluster) Stop() error {
	// Where there are no signals, only pg_ctl ends the backends too. If it fails, the server
	// is down already or Remove kills it.
	_ = c.run(context.Background(), "pg_ctl", "stop", "--mode", "immediate", "--no-wait")
	return c.dir.Remove()
}

func (c *Cluster) run(ctx context.Context, program string, args ...string) error {
	return c.dir.Run(ctx, filepath.Join(c.opts.BinDir, program), append([]string{"-D", dataDir}, args...)...)
}

// ready reads the status on the last line of postmaster.pid, as pg_ctl does. Unlike a dial,
// this cannot mistake another server on the same port for ours.
func (c *Cluster) ready() bool {
	text, err := os.ReadFile(filepath.Join(c.dir.Path, dataDir, "postmaster.pid"))
	return err == nil && strings.HasSuffix(strings.TrimSpace(string(text)), "\nready")
}
