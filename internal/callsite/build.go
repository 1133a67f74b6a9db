package callsite

import (
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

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
