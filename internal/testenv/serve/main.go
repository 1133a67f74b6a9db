// Command serve starts the tests' shared PostgreSQL server and runs a command with its URL in
// POOLWATCH_TEST_POSTGRES. The server ends when the command does.
package main

import (
	"errors"
	"log"
	"os"
	"os/exec"

	"github.com/poolwatch/poolwatch/internal/testenv"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: serve COMMAND [ARGUMENT...]")
	}
	dsn, err := testenv.SharedServer()
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Env = append(os.Environ(), "POOLWATCH_TEST_POSTGRES="+dsn)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	}
	if err != nil {
		log.Fatal(err)
	}
}
