package testenv_test

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/poolwatch/poolwatch/internal/testenv"
)

func TestPgBouncerSharesBackendsOnlyInTransactionMode(t *testing.T) {
	for mode, wantShared := range map[string]bool{"session": false, "transaction": true} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			dsn := testenv.PgBouncer(t, testenv.Postgres(t), mode)
			const backend = "SELECT pg_backend_pid()"
			a, b := connect(t, dsn), connect(t, dsn)
			if shared := value(t, a, backend) == value(t, b, backend); shared != wantShared {
				t.Errorf("two clients share a backend: %v, want %v", shared, wantShared)
			}
		})
	}
}

// The MySQL driver is not a dependency of this module; integration/ runs the queries.
func TestMariaDBGreets(t *testing.T) {
	t.Parallel()
	dsn := testenv.MariaDB(t)
	conn, err := net.Dial("tcp", dsn[strings.Index(dsn, "(")+1:strings.Index(dsn, ")")])
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	greeting := make([]byte, 48)
	if _, err := io.ReadFull(conn, greeting); err != nil || !strings.Contains(string(greeting), "MariaDB") {
		t.Errorf("greeting = %q, %v", greeting, err)
	}
}

// outcome records how a helper ended the test.
type outcome struct {
	testing.TB
	ended chan string
}

func (o outcome) Skipf(format string, args ...any)  { o.end("skip: "+format, args) }
func (o outcome) Fatalf(format string, args ...any) { o.end("fail: "+format, args) }

func (o outcome) end(format string, args []any) {
	o.ended <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMissingProgramFailsOnlyInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skip: no-such-program", "true": "fail: no-such-program"} {
		t.Setenv("CI", ci)
		o := outcome{t, make(chan string, 1)}
		go func() { o.ended <- "found " + testenv.Tool(o, "no-such-program") }()
		if got := <-o.ended; !strings.HasPrefix(got, want) {
			t.Errorf("CI=%q: %s; want %s", ci, got, want)
		}
	}
}
