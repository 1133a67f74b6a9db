package pgcluster

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNotInstalled reports that no PostgreSQL server programs were found.
var ErrNotInstalled = errors.New("PostgreSQL is not installed: no initdb on PATH, under pg_config --bindir or in the usual places")

// installPatterns are where packages put the server programs, off PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin",         // Debian
	"/usr/pgsql-*/bin",                  // Red Hat
	"/opt/homebrew/opt/postgresql*/bin", // Homebrew on Arm
	"/usr/local/opt/postgresql*/bin",    // Homebrew on Intel
}

// Find returns the directory of the installed PostgreSQL server programs, or [ErrNotInstalled].
// It looks on PATH, asks pg_config, tries the usual places, and then tries extra.
func Find(extra ...string) (string, error) {
	var dirs []string
	if initdb, err := exec.LookPath("initdb"); err == nil {
		// Often only a few of the programs are linked into PATH.
		if target, err := filepath.EvalSymlinks(initdb); err == nil {
			dirs = append(dirs, filepath.Dir(target))
		}
	}
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	for _, pattern := range installPatterns {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		slices.Reverse(matches)              // newest first
		dirs = append(dirs, matches...)
	}
	for _, dir := range append(dirs, extra...) {
		if complete(dir) {
			return dir, nil
		}
	}
	return "", ErrNotInstalled
}

// complete tells a server installation from a client-only one, which has the same directory.
func complete(dir string) bool {
	for _, program := range []string{"initdb", "postgres", "pg_ctl", "pg_basebackup"} {
		if _, err := exec.LookPath(filepath.Join(dir, program)); err != nil {
			return false
		}
	}
	return true
}
