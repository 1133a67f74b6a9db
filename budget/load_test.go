package budget_test

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/poolwatch/poolwatch/budget"
)

var format1 = plan{
	PoolSize: 25, Workers: 50, QueryTimeout: time.Second, RequestBudget: 3500 * time.Millisecond,
	Retries: 2, BatchSize: 5, Concurrency: 4, RetryBackoff: 100 * time.Millisecond, MaxIdle: 24,
	ConnMaxLifetime: 90 * time.Minute, ConnMaxIdleTime: 2 * time.Minute, Instances: 3, Surge: 1,
	ServerLimit: 200, ReservedSlots: 6, ProxyIdleTimeout: 350 * time.Second, Pooler: budget.PoolerSession,
}

func inUTF16(order binary.AppendByteOrder, s string) string {
	var out []byte
	for _, u := range utf16.Encode([]rune(s)) {
		out = order.AppendUint16(out, u)
	}
	return string(out)
}

func fixture(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// A stored file must open in every later release, however it was saved.
func TestStoredFilesOpen(t *testing.T) {
	for _, path := range []string{"testdata/format1.yaml", "testdata/format1.json"} {
		if b, err := budget.Load(path); b != format1 || err != nil || b.Validate() != nil {
			t.Errorf("%s: %+v, %v, %v", path, b, err, b.Validate())
		}
		text := fixture(t, path)
		for name, saved := range map[string]string{
			"CRLF":         strings.ReplaceAll(text, "\n", "\r\n"),
			"BOM":          "\uFEFF" + text,
			"UTF-16LE":     inUTF16(binary.LittleEndian, "\uFEFF"+text),
			"UTF-16BE":     inUTF16(binary.BigEndian, "\uFEFF"+text),
			"tabs":         strings.ReplaceAll(text, "  ", "\t"),
			"markers":      "---\n\n" + text + "\n---\n",
			"capital mode": strings.ReplaceAll(text, "session", "Session"),
			"quoted":       strings.ReplaceAll(text, " 25", ` "25"`),
			"at the limit": text + strings.Repeat("\n", budget.MaxFileSize-len(text)),
		} {
			if b, err := budget.Read(strings.NewReader(saved)); b != format1 || err != nil {
				t.Errorf("%s, %s: %+v, %v", path, name, b, err)
			}
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	doc := fixture(t, "../docs/budget.md")
	for f := range reflect.TypeFor[plan]().Fields() {
		if row := "| `" + f.Tag.Get("key") + "` | `" + f.Name + "`"; !strings.Contains(doc, row) {
			t.Errorf("docs/budget.md lacks %s", row)
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "empty",
		"# nothing\n---\n":                    "empty",
		"pool_sise: 1":                        `line 1: unknown key "pool_sise"`,
		"PoolSize: 1":                         "write it as pool_size",
		"workers: 1\nworkers: 2":              "line 2: duplicate key workers, already set on line 1",
		`{"workers":1,"workers":2}`:           "duplicate key workers",
		"workers: 1\n---\nworkers: 2":         "line 2: a second document",
		"query_timeout: 5":                    "query_timeout must be a duration with a unit",
		`{"query_timeout": 1000}`:             "query_timeout must be a duration with a unit",
		"workers: 2.5":                        "workers must be a whole number",
		"workers: 99999999999999999999":       "workers is out of range",
		"workers:":                            "workers has no value",
		"workers: [1]":                        "workers must be one value",
		"workers: x\nretries: y":              "line 2: retries",
		"- workers: 1":                        "expected keys with values",
		`{"workers": 1`:                       "not YAML or JSON",
		"```yaml\nworkers: 1\n```":            "Markdown fence",
		"workers:\u00a01\nretries: 1":         "no-break space",
		"\t{\"workers\": 1}":                  "starts with a tab",
		"\t\nworkers: 1":                      "starts with a tab",
		"workers: 1\n\uFEFFretries: 1":        `unknown key "\ufeffretries": write it as retries`,
		"workers: 1 # \xe9t\xe9":              "UTF-8",
		"pooler: s3cret":                      "pooler must be none, session or transaction",
		"password: s3cret":                    `unknown key "password"`,
		"password: *s3cret":                   "unknown anchor",
		"postgres://u:s3cret@h/db: 1":         "unknown key (not shown",
		"DATABASE_URL=postgres://u:s3cret@h/": "expected keys with values",

		inUTF16(binary.LittleEndian, "workers: 1"): "byte order mark",
		strings.Repeat("[", 100_000):               "depth",
		strings.Repeat("#", budget.MaxFileSize+1):  "limit of 256 KiB",
	} {
		b, err := budget.Read(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") || b != (plan{}) {
			t.Errorf("%.40q: %v; want %q", text, err, want)
		}
	}
	if _, err := budget.Load("testdata/absent.yaml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent file: %v", err)
	}
}

func TestAliasesAndLeadingZeros(t *testing.T) {
	b, err := budget.Read(strings.NewReader("pool_size: &p 010\nmax_idle: *p"))
	if want := (plan{PoolSize: 10, MaxIdle: 10}); b != want || err != nil {
		t.Errorf("%+v, %v", b, err)
	}
}

func TestEnvironment(t *testing.T) {
	environ := []string{"PATH=/bin", "POOLWATCH_DSN=x"}
	for line := range strings.Lines(fixture(t, "testdata/format1.yaml")) {
		if key, value, ok := strings.Cut(line, ": "); ok && line[0] != '#' {
			environ = append(environ, budget.EnvPrefix+strings.ToUpper(key)+"="+value)
		}
	}
	if b, err := sound().WithEnv(environ); b != format1 || err != nil {
		t.Errorf("%+v, %v", b, err)
	}
	if b, err := format1.WithEnv([]string{"POOLWATCH_BUDGET_WORKERS="}); b != format1 || err != nil {
		t.Errorf("empty variable: %+v, %v", b, err)
	}
	for entry, want := range map[string]string{
		"POOLWATCH_BUDGET_QUERY_TIMEOUT=5": "POOLWATCH_BUDGET_QUERY_TIMEOUT must be a duration with a unit",
		"POOLWATCH_BUDGET_WORKER=5":        `unknown variable "POOLWATCH_BUDGET_WORKER"`,
		"poolwatch_budget_workers=5":       "write it as POOLWATCH_BUDGET_WORKERS",
	} {
		if _, err := format1.WithEnv([]string{entry}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", entry, err, want)
		}
	}
}
