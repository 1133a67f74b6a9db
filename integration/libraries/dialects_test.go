package libraries_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/internal/watchtest"
	"github.com/poolwatch/poolwatch/shape"
)

const marker = "zq7391"

// foreign hides which driver it is.
type foreign struct{ driver.Driver }

// checkNoMarker closes the pool, to flush its log.
func checkNoMarker(t *testing.T, p *watchtest.Pool) {
	t.Helper()
	emitted := []any{p.Snapshot(), p.Findings()}
	must(t, p.Close())
	text, err := json.Marshal(append(emitted, p.Log()))
	must(t, err)
	if i := strings.Index(strings.ToLower(string(text)), marker); i >= 0 {
		t.Errorf("the marker got out: %s", text[max(0, i-80):min(len(text), i+80)])
	}
}

// A valued expression, with § for the marker, and what the server makes of it.
type valued struct{ expr, value string }

// checkHidden has the server confirm where each string and comment ends, and
// runs each often enough that its shape gets into a finding and the log too.
func checkHidden(t *testing.T, d driver.Driver, dsn string, dialect shape.Dialect, cases []valued) {
	for d, dialect := range map[driver.Driver]shape.Dialect{d: dialect, foreign{d}: shape.Unknown} {
		p := watchtest.Unwatched(t, d, dsn)
		for _, c := range cases {
			query := "SELECT " + strings.ReplaceAll(c.expr, "§", marker)
			ctx, end := poolwatch.StartScope(t.Context(), "job")
			for range 8 {
				var got string
				if err := p.QueryRowContext(ctx, query).Scan(&got); err != nil || got != strings.ReplaceAll(c.value, "§", marker) {
					t.Fatalf("%s gives %q, %v", query, got, err)
				}
			}
			end()
		}
		s := p.Snapshot()
		if s.Dialect != dialect || len(s.Shapes) == 0 {
			t.Errorf("dialect %d, want %d; shapes %v", s.Dialect, dialect, s.Shapes)
		}
		for _, total := range s.Shapes {
			if dialect != shape.Unknown && strings.Contains(total.Shape, "…") {
				t.Errorf("valid text was cut short: %s", total.Shape)
			}
		}
		p.Await(poolwatch.RepeatedQuery)
		checkNoMarker(t, p)
	}
}

func TestMariaDBLiteralsAreHidden(t *testing.T) {
	checkHidden(t, &mysql.MySQLDriver{}, testenv.MariaDB(t), shape.MySQL, []valued{
		{`'a\' § \' b'`, `a' § ' b`},
		{`concat('C:\\', ' § ')`, `C:\ § `},
		{`"§"`, "§"},
		{`"a\" § \" b"`, `a" § " b`},
		{`"a"" § '"`, `a" § '`},
		{`'a' "§" '§'`, "a§§"},
		{`"§" = lower("§")`, "1"},
		{`1 FROM dual WHERE "§" IN ("§", 'b') ORDER BY "§"`, "1"},
		{`_utf8mb4'\' § '`, "' § "},
		{"1 # §", "1"},
		{"concat(1, # it's §\n ' § ')", "1 § "},
		{"concat(1, -- \" §\n \" § \")", "1 § "},
		{"concat(1, /* /* § */ '*/ § ')", "1*/ § "},
		{"5--1 # §", "6"},
	})
}

func TestSQLiteLiteralsAreHidden(t *testing.T) {
	checkHidden(t, &sqlite.Driver{}, filepath.Join(t.TempDir(), "shop.db"), shape.SQLite, []valued{
		{`'C:\' || ' § ' || '\'`, `C:\ § \`},
		{`"§"`, "§"},
		{`"a"" § '"`, `a" § '`},
		{`"§" = lower("§")`, "1"},
		{`1 WHERE "§" IN ("§", 'b')`, "1"},
		{"1 -- it's §\n || ' § '", "1 § "},
		{"1 /* /* § */ || '*/ § '", "1*/ § "},
		{"1 /* §", "1"},
		{"[a'] || ' § ' || [b'] FROM (SELECT 1 AS [a'], 2 AS [b'])", "1 § 2"},
	})
}

func TestHiddenNamesTellStatementsApart(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *watchtest.Pool{
		"SQLite": func(t *testing.T) *watchtest.Pool {
			return watchtest.Unwatched(t, &sqlite.Driver{}, filepath.Join(t.TempDir(), "shop.db"))
		},
		"unknown": func(t *testing.T) *watchtest.Pool {
			return watchtest.Unwatched(t, foreign{stdlib.GetDefaultDriver()}, testenv.Postgres(t))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := open(t)
			p.MustExec("CREATE TABLE t AS SELECT 0 AS a, 0 AS b, 0 AS c, 0 AS d, 0 AS e, 0 AS f")
			run := func(format, columns string) {
				ctx, end := poolwatch.StartScope(t.Context(), "job")
				defer end()
				for i, column := range columns {
					must(t, p.QueryRowContext(ctx, fmt.Sprintf(format, column), i).Scan(new(sql.NullInt64)))
				}
			}
			run(`SELECT count(*) FROM t WHERE "%c" = $1`, "abcdef")
			run(`SELECT max("%c") FROM t WHERE a = $1`, "abcdef")
			p.Silent()
			run(`SELECT count(*) FROM t WHERE "%c" = $1`, "aaaaaa")
			if f := p.Await(poolwatch.RepeatedQuery); f.Count != 6 || f.Shape != "SELECT count(*) FROM t WHERE ? = ?" {
				t.Errorf("%d runs of %s", f.Count, f.Shape)
			}
		})
	}
}
