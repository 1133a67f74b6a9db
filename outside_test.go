package poolwatch_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolwatch/poolwatch/internal/testenv"
)

const outsideProgram = `package main

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/poolwatch/poolwatch"
)

func main() {
	db, err := sql.Open("instrumented-pgx", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	ctx, end := poolwatch.StartScope(context.Background(), "job")
	defer end()
	for id := range 30 {
		if _, err := db.ExecContext(ctx, "SELECT 1 WHERE 1 = $1", id); err != nil {
			log.Fatal(err)
		}
	}
}
`

// A program in another module gets poolwatch from a git repository, as a user would.
func TestProgramOutsideTheCheckout(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	t.Parallel()
	const module = "github.com/poolwatch/poolwatch"
	git, dsn := testenv.Tool(t, "git"), testenv.Postgres(t)
	repo, app := t.TempDir(), t.TempDir()
	var env []string
	run := func(dir string, args ...string) string {
		t.Helper()
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	tree, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	run(repo, git, "init", "-q")
	run(repo, git, "--work-tree", tree, "add", "-A")
	run(repo, git, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "-qm", "Test")

	// A module cache of its own keeps this commit out of the real one, which
	// serves as the proxy for the rest. So nothing leaves the machine.
	run(tree, "go", "mod", "download")
	goEnv := strings.Split(run(tree, "go", "env", "GOMODCACHE", "GOROOT"), "\n")
	goCmd := filepath.Join(goEnv[1], "bin", "go")
	env = []string{
		"CGO_ENABLED=0", "GOFLAGS=-modcacherw -mod=mod", "GOWORK=off", "GOTOOLCHAIN=local", "GOSUMDB=off", "GOPRIVATE=" + module,
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + filepath.ToSlash(filepath.Join(goEnv[0], "cache", "download")),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + filepath.ToSlash(repo) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	if err := os.WriteFile(filepath.Join(app, "main.go"), []byte(outsideProgram), 0o600); err != nil {
		t.Fatal(err)
	}
	run(app, goCmd, "mod", "init", "shop")
	run(app, goCmd, "get", module+"@HEAD")
	out := run(app, goCmd, "run", "-trimpath", ".", dsn)
	for _, want := range []string{"kind=repeated_query", "count=30", "site=shop/main.go:21", "scope=job"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %s in\n%s", want, out)
		}
	}
	linked := run(app, goCmd, "list", "-deps", ".")
	if strings.Contains(linked, "prometheus") || strings.Contains(linked, "opentelemetry") {
		t.Errorf("the root package links an exporter's library:\n%s", linked)
	}
}
