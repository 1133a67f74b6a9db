package poolwatch_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolpage"
	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

const marker = "zqxjmarker"

func get(t *testing.T, h http.Handler, target string) string {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	if w.Code != http.StatusOK {
		t.Fatalf("%s: status %d: %s", target, w.Code, w.Body)
	}
	return w.Body.String()
}

// emitted returns everything that poolwatch has to say, by outlet.
func emitted(t *testing.T) map[string]string {
	page := poolpage.Handler()
	zipped, err := gzip.NewReader(strings.NewReader(get(t, page, "/?format=pprof")))
	if err != nil {
		t.Fatal(err)
	}
	profile, err := io.ReadAll(zipped)
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{"metrics": scrape(t), "page": get(t, page, "/"), "json": get(t, page, "/?format=json"), "profile": string(profile)}
}

// checkOutlets also wants proof that each outlet speaks of what held the marker.
func checkOutlets(t *testing.T, outlets map[string]string, proof string) {
	t.Helper()
	for name, text := range outlets {
		if i := strings.Index(strings.ToLower(text), marker); i >= 0 {
			t.Errorf("%s leaks: %q", name, text[max(0, i-100):min(len(text), i+100)])
		}
		if !strings.Contains(text, proof) && name != "profile" {
			t.Errorf("%s says nothing of %q", name, proof)
		}
	}
}

func TestNoValueGetsOut(t *testing.T) {
	p := watchtest.Postgres(t, poolwatch.WithRepeatThreshold(2), poolwatch.WithOffsetThreshold(1))
	p.MustExec("CREATE TABLE vault (v text UNIQUE)")
	handler := poolwatch.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for _, query := range []string{
			"SELECT v FROM vault WHERE v = '@' /* @ /* @ */ @ */ -- @",
			`SELECT v FROM vault WHERE v IN (E'\'@', $$@$$, $@$ x $@$, U&'@', 'a'` + "\n'@')",
			"INSERT INTO vault VALUES ('@')", // the second time, the server's error quotes it
			"SELECT '@'::int FROM vault",
			"DO $$ BEGIN RAISE '@' USING ERRCODE = 'ZZ001', DETAIL = '@'; END $$",
			"SELECT v FROM vault WHERE v = 'it's @'",
			"SELECT v FROM vault WHERE v = '@",
			"ALTER ROLE nobody_here PASSWORD '@'",
		} {
			for range 3 {
				_, _ = p.ExecContext(r.Context(), strings.ReplaceAll(query, "@", marker)+" ")
			}
		}
		_, _ = p.ExecContext(r.Context(), "SELECT $1::int FROM vault OFFSET $2", marker, 5)
		_, _ = p.ExecContext(r.Context(), "SELECT v FROM vault WHERE v = $1 OFFSET 7", marker)
	}))
	get(t, handler, "/"+marker+"?q="+marker)

	tx, err := p.BeginTx(context.WithValue(context.Background(), t, marker), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	if _, err := tx.Exec("SELECT v FROM vault WHERE v = '"+marker+"' OR v = $1", marker); err != nil {
		t.Fatal(err)
	}
	outlets := emitted(t)
	outlets["findings"] = fmt.Sprintf("%+v", p.Findings())
	_ = p.Close()
	outlets["log"] = fmt.Sprint(p.Log())
	checkOutlets(t, outlets, "FROM vault")
}

func TestNoPasswordGetsOut(t *testing.T) {
	u, err := url.Parse(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	fill := strings.NewReplacer("#S", marker, "#H", u.Hostname(), "#P", u.Port(), "#D", u.Path[1:])
	// Only well-formed DSNs are dialled: the others may name any host.
	for form, dial := range map[string]bool{
		"postgres://app:#S@#H:#P/#D":                     true,
		"postgres://#H:#P/#D?user=app&password=#S":       true,
		"host=#H port=#P dbname=#D password='a #S'":      true,
		"host=#H port=#P dbname=#D sslpassword=#S":       true,
		"postgres://app:a@#S@#H:#P/#D":                   false,
		"postgres://app:12/#S@#H:#P/#D":                  false,
		"postgres://app:a@#S/x@#H:#P/#D":                 false,
		"postgres://app:#S@#H:port/#D":                   false,
		"postgres://app:%zz#S@#H:#P/#D":                  false,
		"postgres:/app:#S@#H:#P/#D":                      false,
		"app:#S@tcp(#H:#P)/#D":                           false,
		"host=#H port=#P dbname= password=#S":            false,
		"host= password=#S":                              false,
		"host=#H;password=#S":                            false,
		"host=#H port=#P dbname=#D,password=#S":          false,
		"host=#H port=#P dbname=#D password='unclosed#S": false,
	} {
		db := sqlOpen(t, poolwatch.DriverName, fill.Replace(form))
		if err := poolwatch.Watch(db); err != nil {
			t.Fatal(err)
		}
		if dial && db.Ping() == nil {
			t.Errorf("%s: a wrong password was accepted", form)
		}
	}
	checkOutlets(t, emitted(t), u.Host+u.Path)
}
