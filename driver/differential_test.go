package driver_test

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/ngrok/sqlmw"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

var quiet = poolwatch.WithLogger(slog.New(slog.DiscardHandler))

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// seeds returns how many programs to run.
func seeds(n int) uint64 {
	if testenv.Soak() {
		n *= 30
	}
	return uint64(n)
}

// fakeOf returns the fake of a seed. Successive seeds go through every variant.
func fakeOf(seed uint64) *fake {
	r := rand.New(rand.NewPCG(seed, 0))
	f := &fake{
		seed: r.Uint64(), faults: []uint64{0, 4, 12}[r.IntN(3)], skips: r.IntN(3) == 0,
		conn: int(seed) % len(connVariants), stmt: r.IntN(len(stmtVariants)),
	}
	if r.IntN(8) == 0 {
		f.conn, f.stmt = 0, 0
	}
	return f
}

// driverOf returns f with no connector, a plain one, or one that can be closed.
func driverOf(f *fake) driver.Driver {
	return []driver.Driver{f, contextDriver{f, false}, contextDriver{f, true}}[f.seed/2%3]
}

var registered atomic.Int64

func open(d driver.Driver) *sql.DB {
	name := fmt.Sprint("fake", registered.Add(1))
	sql.Register(name, d)
	return must(sql.Open(name, "dsn"))
}

// opener is one way to put a pool on a fake.
type opener func(*fake) *sql.DB

func bare(f *fake) *sql.DB { return open(driverOf(f)) }

var closing = regexp.MustCompile(`^(driver \S+\.[sr]\d+\.Close|interceptor StmtClose)`)

// play runs the program of f and returns its log, less the lines that match ignore.
func play(t *testing.T, f *fake, open opener, ignore *regexp.Regexp) []string {
	synctest.Test(t, func(*testing.T) { run(f, open(f)) })
	lines := f.lines
	if ignore != nil {
		lines = slices.DeleteFunc(lines, ignore.MatchString)
	}
	// database/sql closes a connection's statements in the order of a map.
	for i := 0; i < len(lines); i++ {
		start := i
		for i < len(lines) && strings.Contains(lines[i], "Close") && closing.MatchString(lines[i]) {
			i++
		}
		slices.Sort(lines[start:i])
	}
	return lines
}

func requireSame(t *testing.T, seed uint64, want, got []string) {
	t.Helper()
	for i := range max(len(want), len(got)) {
		if i >= len(want) || i >= len(got) || want[i] != got[i] {
			next := func(lines []string) string { return strings.Join(lines[i:min(i+4, len(lines))], "\n") }
			t.Fatalf("seed %d: after\n%s\n\nwant\n%s\n\ngot\n%s", seed, strings.Join(want[max(0, i-12):i], "\n"), next(want), next(got))
		}
	}
}

func TestSameAsBare(t *testing.T) {
	intercepted := func(f *fake) *sql.DB {
		return open(poolwatch.Wrap(driverOf(f), quiet, poolwatch.WithInterceptor(sqlmw.NullInterceptor{})))
	}
	connector := func(f *fake) driver.Connector { return must(contextDriver{f, f.seed&2 == 0}.OpenConnector("dsn")) }
	for n, c := range []struct {
		name          string
		bare, wrapped opener
		programs      int
		ignore        *regexp.Regexp
	}{
		{"Wrap", bare, func(f *fake) *sql.DB { return open(poolwatch.Wrap(driverOf(f), quiet)) }, 300, nil},
		{"OpenDB", func(f *fake) *sql.DB { return sql.OpenDB(connector(f)) }, func(f *fake) *sql.DB { return must(poolwatch.OpenDB(connector(f), quiet)) }, 100, nil},
		{"twice", bare, func(f *fake) *sql.DB { return open(poolwatch.Wrap(poolwatch.Wrap(driverOf(f), quiet), quiet)) }, 80, nil},
		// Showing an interceptor the values of rows that scan themselves takes more of these calls.
		{"interceptor", bare, intercepted, 150, regexp.MustCompile(`^driver \S+\.(Columns|ScanColumn) `)},
	} {
		t.Run(c.name, func(t *testing.T) {
			for i := range seeds(c.programs) {
				seed := uint64(n)<<32 + i
				requireSame(t, seed, play(t, fakeOf(seed), c.bare, c.ignore), play(t, fakeOf(seed), c.wrapped, c.ignore))
			}
		})
	}
}

// The comparison is worth only as much as the programs reach.
func TestProgramsReachEverything(t *testing.T) {
	missing := []string{
		".Open ", ".Connect ", "connector.Close", ".Begin ", ".BeginTx ", ".Prepare ", ".PrepareContext ", ".Exec ", ".ExecContext ",
		".Query ", ".QueryContext ", ".Ping ", ".ResetSession ", ".IsValid ", ".CheckNamedValue ", ".ColumnConverter ", ".Commit ", ".Rollback ",
		".NextResultSet ", ".HasNextResultSet ", ".ColumnTypeScanType ", ".ColumnTypeDatabaseTypeName ", ".ColumnTypeLength ",
		".ColumnTypeNullable ", ".ColumnTypePrecisionScale ", ".r1.r1.Close", "driver_test.option", "app Value", "app Tx.Stmt", "app Raw",
		"panic in ", "bad connection", "context canceled", "deadline exceeded", "Named Parameters", "read-only transactions",
		"isolation level", "connection is already closed", "WaitCount:1", "MaxLifetimeClosed:1", "MaxIdleTimeClosed:1",
	}
	for seed := uint64(0); seed < 200 && len(missing) > 0; seed++ {
		log := strings.Join(play(t, fakeOf(seed), bare, nil), "\n")
		missing = slices.DeleteFunc(missing, func(s string) bool { return strings.Contains(log, s) })
	}
	if len(missing) > 0 {
		t.Errorf("no program reached %q", missing)
	}
}

// An unwatched pool has only its own counting to go by.
func TestGaugesFollowEveryStep(t *testing.T) {
	for seed := range seeds(80) {
		play(t, fakeOf(seed), func(f *fake) *sql.DB {
			p, opts := watchtest.New(t)
			db := open(poolwatch.Wrap(driverOf(f), append(opts, quiet)...))
			f.settled = func() {
				s, open := watchtest.Snapshot(p.Name)
				stats := db.Stats()
				if !open || s.ConnsKnown && s.Idle == stats.Idle && s.InUse == stats.InUse && s.Waits <= stats.WaitCount {
					return
				}
				// database/sql counts a dial that panicked as in use for ever.
				if f.settled = nil; f.count("panic in .") == 0 {
					t.Errorf("seed %d: idle %d, in use %d, waits %d after\n%s", seed, s.Idle, s.InUse, s.Waits, strings.Join(f.lines[max(0, len(f.lines)-12):], "\n"))
				}
			}
			return db
		}, nil)
	}
}
