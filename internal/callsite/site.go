package callsite

import (
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

const module = "github.com/poolwatch/poolwatch"

// libraries run queries on the application's behalf, so they are never the site.
var libraries = []string{
	// Drivers.
	"github.com/jackc", "github.com/lib/pq", "github.com/go-sql-driver/mysql", "modernc.org",
	"github.com/mattn/go-sqlite3", "github.com/glebarez", "github.com/microsoft/go-mssqldb",
	// ORMs and query builders.
	"gorm.io", "github.com/jinzhu/gorm", "github.com/jmoiron/sqlx", "github.com/uptrace/bun", "entgo.io", "xorm.io",
	"github.com/Masterminds/squirrel", "github.com/doug-martin/goqu", "github.com/georgysavva/scany",
	"github.com/volatiletech/sqlboiler", "github.com/aarondl/sqlboiler", "github.com/go-jet/jet",
	"github.com/stephenafamo/bob", "github.com/stephenafamo/scan", "github.com/upper/db", "github.com/gocraft/dbr",
	// Wrappers of drivers and of HTTP clients.
	"github.com/XSAM/otelsql", "go.nhat.io/otelsql", "github.com/uptrace/opentelemetry-go-extra",
	"github.com/ngrok/sqlmw", "github.com/DataDog/dd-trace-go", "gopkg.in/DataDog", "go.opentelemetry.io",
	"github.com/go-resty/resty", "resty.dev", "github.com/hashicorp/go-retryablehttp",
	// Helpers that only call back.
	"golang.org/x", "github.com/sethvargo/go-retry",
}

// migrators are libraries too. They repeat statements by design.
var migrators = []string{
	"github.com/pressly/goose", "github.com/golang-migrate/migrate", "github.com/rubenv/sql-migrate", "ariga.io/atlas",
	"gorm.io/gorm/migrator", "entgo.io/ent/dialect/sql/schema", "github.com/uptrace/bun/migrate",
}

// SiteIndex returns the index of the first frame that belongs to the
// application, or -1.
func SiteIndex(frames []Frame) int {
	var ent entFrames
	for i, f := range frames {
		if !ent.skips(f) && !f.isPoolwatch() && !f.IsStandard() && !generated(f) && !isLibrary(f.pkg(), mainModule()) {
			return i
		}
	}
	return -1
}

// isLibrary is false within main, the program's module, whoever publishes that.
func isLibrary(pkg, main string) bool {
	return !within(pkg, main) && (withinAny(pkg, libraries) || withinAny(pkg, migrators))
}

func migrates(f Frame) bool { return withinAny(f.pkg(), migrators) }

func withinAny(pkg string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return within(pkg, root) })
}

// isPoolwatch is false for poolwatch's tests and programs, which are applications.
func (f Frame) isPoolwatch() bool {
	pkg := f.pkg()
	if !within(pkg, module) || strings.HasSuffix(f.File, "_test.go") {
		return false
	}
	return !withinAny(pkg, []string{module + "/examples", module + "/integration", module + "/bench", module + "/grafana"})
}

// generated recognises the output of sqlc and of GORM's generator.
func generated(f Frame) bool {
	base := path.Base(f.File)
	return strings.HasSuffix(base, ".sql.go") ||
		(base == "db.go" || base == "copyfrom.go") && strings.Contains(f.Function, ".(*Queries).") ||
		base == "db.go" && f.Function == f.pkg()+".Prepare" ||
		strings.HasSuffix(base, ".gen.go") && strings.Contains(f.Function, "Do.")
}

// entFrames follows a stack outwards through the code that ent generates.
type entFrames struct {
	seen bool   // a frame of ent itself
	pkg  string // the generated package may have any name; it is the first to call ent
	hook bool   // the last frame was the next step of a hook or an interceptor
}

// skips reports whether f is generated, or a hook that only passes the call on.
func (e *entFrames) skips(f Frame) bool {
	pkg, inHook := f.pkg(), e.hook
	if e.seen = e.seen || within(pkg, "entgo.io"); !e.seen {
		return false
	}
	e.hook = strings.HasSuffix(f.Function, "Func.Mutate") || strings.HasSuffix(f.Function, "Func.Query")
	if e.pkg == "" && entFile(f.File) && !f.IsStandard() && !isLibrary(pkg, mainModule()) {
		e.pkg = pkg
	}
	return inHook || pkg == e.pkg && entFile(f.File) ||
		e.pkg != "" && slices.Contains([]string{e.pkg + "/hook", e.pkg + "/intercept"}, pkg)
}

func entFile(file string) bool {
	base := strings.TrimSuffix(path.Base(file), ".go")
	if i := strings.LastIndexByte(base, '_'); i >= 0 {
		base = base[i:]
	}
	return slices.Contains([]string{"_query", "_create", "_update", "_delete", "client", "tx", "ent", "mutation", "migrate"}, base)
}

// IsStandard reports whether f is in the standard library. A path without a
// dot does not prove it: applications have modules called "shop".
func (f Frame) IsStandard() bool {
	if root := goRoot(); root != "" {
		return strings.HasPrefix(f.File, root)
	}
	pkg := f.pkg()
	first, _, _ := strings.Cut(pkg, "/")
	return !strings.Contains(first, ".") && !withinAny(strings.TrimSuffix(pkg, "_test"), modules())
}

// goRoot is the directory of the standard library's source; empty under -trimpath.
var goRoot = sync.OnceValue(func() string {
	pc := reflect.ValueOf(strings.Map).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return strings.TrimSuffix(file, "strings/strings.go")
})

var mainModule = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Path
	}
	return ""
})

var modules = sync.OnceValue(func() []string {
	paths := []string{"main", "command-line-arguments"}
	if info, ok := debug.ReadBuildInfo(); ok {
		paths = append(paths, info.Main.Path)
		for _, dep := range info.Deps {
			paths = append(paths, dep.Path)
		}
	}
	return paths
})
